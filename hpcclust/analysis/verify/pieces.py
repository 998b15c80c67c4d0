"""The connected pieces of the core points, found without listing every pair in a dense region."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hpcclust.analysis.verify.search import Pairs, PointSpace, search_until
from hpcclust.arrays import Bools, Ints

_FEW_POINTS = 48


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
        linked = self._core[left] & self._core[right]
        if not pairs.certain.all():
            linked &= pairs.certain | (self._labels[left] == self._labels[right])
        self.link(left[linked], right[linked])
        return np.bincount(pairs.slots[linked], minlength=len(pairs.queries)) > 0

    def link(self, left: Ints, right: Ints) -> None:
        first, second = self._piece[left], self._piece[right]
        new = first != second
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
        while len(joined := self._join_across(space, crowded, self.numbers()[crowded])):
            nearest = space.among(np.unique(joined))(crowded, 1)
            near = [(pairs.queries[pairs.slots], pairs.queries[pairs.cut_short]) for pairs in nearest]
            crowded = np.unique(np.concatenate([points for both in near for points in both]))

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


def components(n_nodes: int, left: Ints, right: Ints) -> Ints:
    graph = coo_array((np.ones(len(left), bool), (left, right)), (n_nodes, n_nodes))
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
