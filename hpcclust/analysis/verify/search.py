"""Finding the pairs of points within eps, a bounded number at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hpcclust.analysis.geometry import LARGEST_VALUE, Geometry
from hpcclust.arrays import Bools, Floats, Ints

_MOST_PAIRS = 1 << 17
_MOST_CELLS = 1 << 22
_TREE_ROUNDING = 1e-9
_PROBES = 256


class Pairs(NamedTuple):
    queries: Ints
    cut_short: Bools
    """For each query: it may have more neighbours than are listed, but none nearer."""
    slots: Ints
    """For each pair: the place of its query in `queries`."""
    neighbors: Ints
    certain: Bools
    """For each pair: it is within eps however the metric is rounded."""
    central: Bools
    """For each pair: all the query's listed neighbours are certainly within eps of this one too."""

    @staticmethod
    def whole(queries: Ints, slots: Ints, neighbors: Ints, certain: Bools) -> "Pairs":
        return Pairs(queries, np.zeros(len(queries), bool), slots, neighbors, certain, np.zeros_like(certain))


Search = Callable[[Ints, int], Iterator[Pairs]]
"""Takes the points to search around, and a number of neighbours that would be enough for each."""


class PointSpace:
    """Embedded points. A library proposes the pairs, and the definition settles the close calls."""

    def __init__(self, points: Floats, geometry: Geometry, eps: float, n_threads: int) -> None:
        self.points, self.geometry, self._n_threads = points, geometry, n_threads
        self._radius = geometry.gap(eps)
        self.rounding = geometry.rounding(self._radius)
        self.reach = search_reach(geometry, eps)
        self._safe = (self._radius - self.rounding) * (1 - _TREE_ROUNDING)

    @property
    def search(self) -> Search:
        if self.geometry.suits_tree:
            return self.among(np.arange(len(self.points)))
        return self._multiply if self.geometry.suits_products else self._tabulate

    def all_pairs(self, most_neighbors: float) -> Pairs | None:
        """Every pair, in one of its two orders. None if points have more neighbours than this on average."""
        # This search of SciPy's refuses points whose squares could overflow.
        if not self.geometry.suits_tree or np.abs(self.points).max(initial=0) > LARGEST_VALUE:
            return None
        tree, norm = self._plant(self.points), self.geometry.norm
        # Spread evenly through the tree, the probes miss no large crowd.
        probes = self.points[tree.indices[:: len(self.points) // _PROBES + 1]]
        n_found = tree.query_ball_point(probes, self.reach, norm, return_length=True).sum()
        if n_found > most_neighbors * len(probes):
            return None
        found = tree.query_pairs(self.reach, norm, output_type="ndarray")
        left, right = np.ascontiguousarray(found.T)
        gaps = self.gaps(left, right)
        return self._settle(Pairs.whole(np.arange(len(self.points)), left, right, gaps < self._safe))

    def _plant(self, points: Floats) -> KDTree:
        box = self.geometry.box if len(self.geometry.wrapped) else None
        return KDTree(points, leafsize=32, balanced_tree=False, boxsize=box)

    def gaps(self, left: Ints, right: Ints) -> Floats:
        gaps, step = np.empty(len(left)), _MOST_PAIRS // (4 * self.points.shape[1]) + 1
        for some in (slice(start, start + step) for start in range(0, len(left), step)):
            gaps[some] = self.geometry.gaps(*(self.points.take(side[some], axis=0) for side in (left, right)))
        return gaps

    def among(self, members: Ints) -> Search:
        """A search that finds only `members`, nearest first."""
        tree = self._plant(self.points.take(members, axis=0))
        options = {"p": self.geometry.norm, "distance_upper_bound": self.reach}
        safe = self._safe

        def search(queries: Ints, enough: int) -> Iterator[Pairs]:
            k = min(enough, len(members))
            for batch in _batches(queries, _MOST_PAIRS // max(k, 1)):
                workers = self._n_threads if len(batch) > 500 else 1
                gaps, found = tree.query(self.points[batch], range(1, k + 1), workers=workers, **options)
                hit = found < len(members)
                slots = np.repeat(np.arange(len(batch)), hit.sum(axis=1))
                cut_short = hit[:, -1] & (k < len(members))
                gaps, farthest = gaps[hit], gaps[:, -1].take(slots)
                pairs = Pairs(
                    batch, cut_short, slots, members[found[hit]], gaps < safe, gaps + farthest < safe
                )
                yield self._settle(pairs)

        return search

    def _tabulate(self, queries: Ints, _enough: int) -> Iterator[Pairs]:
        """Try all pairs, which in many columns is quicker than a tree."""
        for batch in _batches(queries, _MOST_CELLS // 8 // (len(self.points) + 1)):
            gaps = self.geometry.table(self.points[batch], self.points)
            slots, neighbors = np.divmod(np.flatnonzero(gaps < self.reach), len(self.points))
            yield self._settle(Pairs.whole(batch, slots, neighbors, gaps[slots, neighbors] < self._safe))

    def _multiply(self, queries: Ints, _enough: int) -> Iterator[Pairs]:
        """Try all pairs by matrix products, whose entries are (1 - squared gap) / 2 and a margin."""
        if not len(queries):
            return
        scaled = (self.points - np.median(self.points[:: 1 + len(self.points) // 256], axis=0)) / self.reach
        halves = np.einsum("ij,ij->i", scaled, scaled) / 2
        n_roundings = 4 * (scaled.shape[1] + 4)
        dtype = np.float32 if halves.max() * n_roundings * np.finfo(np.float32).eps < 0.05 else np.float64
        margins = n_roundings * np.finfo(dtype).eps * (halves + 1)
        right: Floats = np.column_stack([scaled, np.ones(len(scaled)), margins - halves]).astype(dtype)
        doubt = (1 - (max(0, self._radius - self.rounding) / self.reach) ** 2) / 2
        for batch in _batches(queries, max(32, 2 * _MOST_CELLS // len(right))):
            left = right[batch]
            left[:, -2], left[:, -1] = 0.5 + left[:, -1], 1
            products = (left @ right.T).ravel()
            hits = np.flatnonzero(~(products < 0))  # An overflow leaves the pair to the definition.
            slots, neighbors = np.divmod(hits, len(right))
            certain = products[hits] > doubt + 2 * (margins[batch][slots] + margins[neighbors])
            yield self._settle(Pairs.whole(batch, slots, neighbors, certain))

    def _settle(self, pairs: Pairs) -> Pairs:
        close = np.flatnonzero(~pairs.certain)
        if not len(close):
            return pairs
        gaps = self.gaps(pairs.queries[pairs.slots[close]], pairs.neighbors[close])
        pairs.certain[close] = (gaps <= self._radius - self.rounding) | (gaps == 0)
        kept = np.ones(len(pairs.slots), bool)
        kept[close] = gaps <= self._radius + self.rounding
        return Pairs._make([pairs.queries, pairs.cut_short, *(values[kept] for values in pairs[2:])])


def space_order(points: Floats) -> Ints:
    """An order that has near points side by side, in which a tree is searched fastest."""
    return KDTree(points, leafsize=256, balanced_tree=False, compact_nodes=False).indices


def search_reach(geometry: Geometry, eps: float) -> float:
    """A gap that no pair within eps attains, however it is rounded."""
    radius = geometry.gap(eps)
    return max((radius + geometry.rounding(radius)) * (1 + _TREE_ROUNDING), 1e-150)


def search_until(search: Search, queries: Ints, enough: int, visit: Callable[[Pairs], Bools]) -> None:
    """Show `visit` ever more neighbours of each query, until it is content or there are no more."""
    while len(queries):
        again = [pairs.queries[~visit(pairs) & pairs.cut_short] for pairs in search(queries, enough)]
        queries, enough = np.concatenate(again), 4 * enough


def _batches(items: Ints, size: int) -> Iterator[Ints]:
    return (items[start : start + max(1, size)] for start in range(0, len(items), max(1, size)))
