"""The input without its repeated rows, behind one interface for points and for distance matrices.

Distinct rows are numbered in the order in which they first appear, so repeating rows changes nothing.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from hpcclust.algorithms.matrix import DistanceMatrix, matrix_neighbors
from hpcclust.algorithms.metrics import Embedding, Metric
from hpcclust.algorithms.neighbors import NeighborIndex, Neighbors
from hpcclust.arrays import Floats, Ints, Points, read_only
from hpcclust.kernels.chameleon.duplicates import first_equal_rows, hash_rows
from hpcclust.kernels.triangle import Block
from hpcclust.parallel.exchange import Exchange, Lookup
from hpcclust.parallel.team import Team


class Distinct(Protocol):
    """Each distinct row has one owner. All methods are collective."""

    edges: Ints
    """Rank r owns the positions from `edges[r]` up to `edges[r + 1]`."""
    rows: Ints
    """The numbers of the owned rows."""

    def neighbors(self, k: int) -> Neighbors:
        """For the owned rows, as positions."""

    def nearest(self, queries: Ints, targets: Ints) -> tuple[Floats, Ints]:
        """For any rows, the distance and index of the nearest of a few others, which all ranks name alike."""

    def restore(self, values: Ints) -> Ints:
        """From one value for each owned row to one for each row of this rank's input."""


def distinct_rows(team: Team, data: Points | DistanceMatrix, metric: Metric) -> Distinct:
    """Collective."""
    if isinstance(data, DistanceMatrix):
        return _DistinctMatrix(team, data)
    return _DistinctPoints(team, data, metric)


class _DistinctPoints:
    def __init__(self, team: Team, points: Points, metric: Metric) -> None:
        points = Embedding(team, metric, points).coordinates(points)
        # Chords give the same neighbours as angles, and unlike the cosine distance they are lengths.
        self._team, self._metric = team, Metric() if metric.name in ("cosine", "haversine") else metric
        edges = team.block_edges(len(points))
        originals = _first_appearances(team, points, int(edges[team.rank]))
        self._is_first = originals == np.arange(edges[team.rank], edges[team.rank + 1])
        repeated, self._repeats = np.unique(originals[~self._is_first], return_inverse=True)
        self._of_repeated = Lookup(team, edges, repeated)
        self._points = points.compress(self._is_first, axis=0) if len(repeated) else points
        self._row_edges = team.block_edges(len(self._points))
        self._index = NeighborIndex(team, self._points, self._metric, keep_equal_together=False)
        self.edges, self.rows = self._index.edges, self._index.rows

    def neighbors(self, k: int) -> Neighbors:
        return self._index.neighbors(k)

    def nearest(self, queries: Ints, targets: Ints) -> tuple[Floats, Ints]:
        mine = targets[self._team.share(len(targets))]
        points = self._team.concatenate(self._points_at(mine))
        with Team(n_threads=self._team.threads.count) as alone:
            index = NeighborIndex(alone, points, self._metric)
            distances, positions = index.query(self._points_at(queries), 1)
            return distances[:, 0], index.rows[positions[:, 0]]

    def restore(self, values: Ints) -> Ints:
        restored = np.empty(len(self._is_first), values.dtype)
        restored[self._is_first] = self._index.restore(values)
        restored[~self._is_first] = self._of_repeated.fetch(restored)[self._repeats]
        return restored

    def _points_at(self, rows: Ints) -> Points:
        return Lookup(self._team, self._row_edges, rows).fetch(self._points)


def _first_appearances(team: Team, points: Points, first_row: int) -> Ints:
    """For each point, the lowest global row that equals it. Collective."""
    hashes, firsts = _first_equal(team, points)
    if team.size == 1:
        return firsts
    # Only one of a pile travels, or the rank that its hash names would drown.
    picks = np.flatnonzero(firsts == np.arange(len(points)))
    exchange = Exchange(team, (hashes[picks] >> 32) % team.size, picks)
    rows = exchange.send(np.arange(first_row, first_row + len(points)))
    originals = np.empty(len(points), np.int64)
    originals[picks] = exchange.reply(rows[_first_equal(team, exchange.send(points))[1]])
    return originals[firsts]


def _first_equal(team: Team, points: Points) -> tuple[Ints, Ints]:
    points = read_only(points)
    hashes, firsts = np.empty(len(points), np.int64), np.arange(len(points))
    team.threads.run(hash_rows, len(points), points, hashes)
    ordered = np.sort(hashes)  # Several times quicker than the table at showing that all rows differ.
    if (ordered[1:] == ordered[:-1]).any():
        first_equal_rows(points, hashes, np.full(2 << len(points).bit_length(), -1, np.int32), firsts)
    return hashes, firsts


class _DistinctMatrix(DistanceMatrix):
    """Rows at distance 0 are repeats. Its own rows and columns are those of the distinct rows."""

    def __init__(self, team: Team, whole: DistanceMatrix) -> None:
        self._team, self._whole = team, whole
        distances, nearest = (team.concatenate(part)[:, 0] for part in matrix_neighbors(team, whole, 1))
        originals = np.arange(whole.n)
        np.minimum(originals, nearest, out=originals, where=distances == 0)
        while (originals != (earlier := originals[originals])).any():
            originals = earlier
        self._kept, self._numbers = np.unique(originals, return_inverse=True)
        self.n, self._row_edges = len(self._kept), None
        self.edges = self.row_edges(team)
        self.rows: Ints = np.array(team.share(self.n), np.int64)

    def scan(self, team: Team, visit: Callable[[Block], None]) -> None:
        def visit_kept(block: Block) -> None:
            first, last = np.searchsorted(self._kept, block.first_row + np.array([0, len(block.starts)]))
            later = [self._later(block, row, slice(row + 1, None)) for row in range(first, last)]
            if later:
                values = read_only(np.concatenate(later))
                visit(Block(int(first), values, np.cumsum([0, *map(len, later[:-1])])))

        self._whole.scan(team, visit if self.n == self._whole.n else visit_kept)

    def neighbors(self, k: int) -> Neighbors:
        return Neighbors(*matrix_neighbors(self._team, self, k))

    def nearest(self, queries: Ints, targets: Ints) -> tuple[Floats, Ints]:
        asked = np.sort(self._team.concatenate(queries))
        is_asked, is_target = np.isin(np.arange(self.n), asked), np.isin(np.arange(self.n), targets)
        ordered = np.sort(targets)
        distances, found = np.full(self.n, np.inf), np.zeros(self.n, np.int64)

        def visit(block: Block) -> None:
            for row in range(
                *np.searchsorted(self._kept, block.first_row + np.array([0, len(block.starts)]))
            ):
                if is_target[row]:
                    later = asked[np.searchsorted(asked, row) :]
                    values = self._later(block, row, later)
                    nearer = values < distances[later]
                    distances[later[nearer]], found[later[nearer]] = values[nearer], row
                if is_asked[row] and len(later := ordered[np.searchsorted(ordered, row) :]):
                    values = self._later(block, row, later)
                    if values.min() < distances[row]:
                        distances[row], found[row] = values.min(), later[values.argmin()]

        self._whole.scan(self._team, visit)
        least = self._team.min(distances)
        found = self._team.min(np.where(distances == least, found, self.n))
        return least[queries], np.argsort(targets)[np.searchsorted(ordered, found[queries])]

    def restore(self, values: Ints) -> Ints:
        start, stop = self._whole.row_edges(self._team)[self._team.rank :][:2]
        return self._team.concatenate(values)[self._numbers[start:stop]]

    def _later(self, block: Block, row: int, others: Ints | slice) -> Floats:
        """The distances from a distinct row in a block of the whole matrix to some later distinct rows."""
        original = self._kept[row]
        return block.values[block.starts[original - block.first_row] + self._kept[others] - original - 1]
