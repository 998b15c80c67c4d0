"""The connected pieces of the core points, found without listing every pair in a dense region."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hpcclust.analysis.verify.claims import Claims
from hpcclust.analysis.verify.search import Pairs, PointSpace, search_until
from hpcclust.arrays import Bools, Ints

_FEW_POINTS = 48
_DEPUTY_NEIGHBORS = 8


class Pieces:
    """Joins core points that are within eps. Where rounding could decide, the labels do."""

    def __init__(self, labels: Ints, core: Bools) -> None:
        self._labels, self._core = labels, core
        self._piece: Ints = np.arange(len(labels), dtype=np.int32 if len(labels) < 2**31 else np.int64)
        self._links: list[Ints] = []
        self._n_links = 0

    def join(self, pairs: Pairs) -> Bools:
        """Take in the pairs. Says for each query whether it has a link, old or new."""
        left, right = pairs.queries[pairs.slots], pairs.neighbors
        is_link = self._core[left] & self._core[right]
        if not pairs.certain.all():
            is_link &= pairs.certain | (self._labels[left] == self._labels[right])
        links = np.flatnonzero(is_link)
        self.link(left[links], right[links])
        return np.bincount(pairs.slots[links], minlength=len(pairs.queries)) > 0

    def link(self, left: Ints, right: Ints) -> None:
        first, second = self._piece[left], self._piece[right]
        new = np.flatnonzero(first != second)
        self._links.append(np.stack([first[new], second[new]]))
        self._n_links += self._links[-1].shape[1]
        if self._n_links > len(self._piece):
            self.numbers()

    def numbers(self) -> Ints:
        """A number for each point, the same within a piece."""
        if self._n_links:
            self._piece = components(len(self._piece), *np.hstack(self._links))[self._piece]
        self._links, self._n_links = [], 0
        return self._piece

    def join_crowded(self, space: PointSpace, crowded: Ints) -> None:
        """Find the links between core points that both had more neighbours than were listed.

        A round gives each point at most one link to each of a few groups of other pieces. Any link
        that it misses starts at a point that got one, so the next round looks only around those.
        """
        self._join_by_deputies(space, crowded)
        while len(joined := self._join_across(space, crowded, self.numbers()[crowded])):
            nearest = space.among(np.unique(joined))(crowded, 1)
            near = [(pairs.queries[pairs.slots], pairs.queries[pairs.cut_short]) for pairs in nearest]
            crowded = np.unique(np.concatenate([points for both in near for points in both]))

    def _join_by_deputies(self, space: PointSpace, points: Ints) -> None:
        """Search among one point of each piece, for as long as that finds many links so cheaply."""
        n_before = np.inf
        while (
            1
            < len(deputies := points[np.unique(self.numbers()[points], return_index=True)[1]])
            < n_before / 2
        ):
            n_before = len(deputies)
            for pairs in space.among(deputies)(deputies, _DEPUTY_NEIGHBORS):
                self.join(pairs)

    def _join_across(self, space: PointSpace, points: Ints, pieces: Ints) -> Ints:
        """Halve the pieces again and again, and link across each cut. Returns the points that got a link."""
        joined = [points[:0]]

        def visit(pairs: Pairs) -> Bools:
            linked = self.join(pairs)
            joined.append(pairs.queries[linked])
            return linked

        groups = [(points, pieces)]
        while groups:
            points, pieces = groups.pop()
            if not len(points) or (pieces == pieces[0]).all():
                continue
            if len(points) <= _FEW_POINTS:
                for pairs in space.among(points)(points, len(points)):
                    self.join(pairs)
                continue
            in_first = _halve(pieces)
            groups += [(points[side], pieces[side]) for side in (in_first, ~in_first)]
            few, many = sorted([points[in_first], points[~in_first]], key=len)
            few = _near_box(space, few, many)
            if len(few) and len(many := _near_box(space, many, few)):
                search_until(space.among(many), few, 1, visit)
        return np.concatenate(joined)


class Outline(NamedTuple):
    """What is kept of the pieces of some points. A piece is named by its lowest global row."""

    parts: Ints
    """(n, 3): a piece, a label that occurs in it, and the lowest row that has both."""
    seams: Ints
    """(n, 3): a row that is also seen elsewhere, its piece, and 1 if another rank sees it."""


def outline(claims: Claims, pieces: Ints) -> Outline:
    core = np.flatnonzero(claims.core)
    rows, pieces = claims.rows[core], _lowest_in_group(claims.rows[core], pieces[core])
    seams = np.flatnonzero(claims.on_seam[core])
    return Outline(
        _distinct_parts(pieces, claims.labels[core], rows),
        np.column_stack([rows[seams], pieces[seams], claims.shared[core[seams]]]),
    )


def weld(outlines: Iterable[Outline]) -> Outline:
    """Make one of the pieces that hold the same row. Only the seams between ranks remain."""
    parts, seams = map(np.concatenate, zip(*outlines, strict=True))
    names, pieces = np.unique(parts[:, 0], return_inverse=True)
    seams[:, 1] = np.searchsorted(names, seams[:, 1])
    rows, holders, is_shared = seams[np.argsort(seams[:, 0])].T
    repeats = np.diff(rows, prepend=-1) == 0
    links = holders[np.flatnonzero(repeats) - 1], holders[repeats]
    names = _lowest_in_group(names, components(len(names), *links))
    return Outline(
        _distinct_parts(names[pieces], parts[:, 1], parts[:, 2]),
        np.column_stack([rows, names[holders], is_shared])[(is_shared == 1) & ~repeats],
    )


def _lowest_in_group(values: Ints, groups: Ints) -> Ints:
    lowest = np.full(groups.max(initial=0) + 1, values.max(initial=0))
    np.minimum.at(lowest, groups, values)
    return lowest[groups]


def _distinct_parts(pieces: Ints, labels: Ints, rows: Ints) -> Ints:
    order = np.lexsort([labels, pieces])
    pieces, labels = pieces[order], labels[order]
    starts = np.flatnonzero((np.diff(pieces, prepend=-1) != 0) | (np.diff(labels, prepend=0) != 0))
    return np.column_stack([pieces[starts], labels[starts], np.minimum.reduceat(rows[order], starts)])


def components(n_nodes: int, left: Ints, right: Ints) -> Ints:
    graph = coo_array((np.ones(len(left)), (left, right)), (n_nodes, n_nodes))
    graph.has_canonical_format = True  # Or SciPy sorts the links to drop repeated ones, which do no harm.
    return connected_components(graph, directed=False)[1]


def _halve(pieces: Ints) -> Bools:
    """Divide two or more pieces evenly by points. Pieces are numbered in the order of space."""
    numbers, counts = np.unique(pieces, return_counts=True)
    if 3 * counts.max() > len(pieces):
        return pieces == numbers[counts.argmax()]
    return pieces <= numbers[np.searchsorted(np.cumsum(counts), len(pieces) / 2)]


def _near_box(space: PointSpace, points: Ints, others: Ints) -> Ints:
    """Those of `points` within reach of the bounding box of `others`."""
    for index in np.flatnonzero(space.geometry.box == 0):
        column = space.points[:, index]
        mine, theirs = column[points], column[others]
        points = points[(theirs.min() - mine <= space.reach) & (mine - theirs.max() <= space.reach)]
    return points
