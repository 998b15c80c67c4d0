"""The input without its repeated rows, behind one interface for points and for distance matrices.

Distinct rows are numbered in the order in which they first appear, so repeating rows changes nothing.
"""

from collections.abc import Callable
from itertools import product
from typing import Protocol

import numpy as np

from hpcclust.algorithms.duplicates import first_appearances
from hpcclust.algorithms.matrix import DistanceMatrix, matrix_neighbors
from hpcclust.algorithms.metrics import Embedding, Metric
from hpcclust.algorithms.neighbors import NeighborIndex, Neighbors
from hpcclust.arrays import Floats, Ints, Points, read_only
from hpcclust.kernels.triangle import Block, find_nearest_apart
from hpcclust.parallel.exchange import Lookup
from hpcclust.parallel.team import Team


class Distinct(Protocol):
    """Each distinct row has one owner. All methods are collective, and ties go to the lowest index."""

    edges: Ints
    """Rank r owns the positions from `edges[r]` up to `edges[r + 1]`."""
    rows: Ints
    """The numbers of the owned rows."""

    def neighbors(self, k: int) -> Neighbors:
        """For the owned rows, as positions."""

    def nearest(self, queries: Ints, targets: Ints) -> tuple[Floats, Ints]:
        """For any rows, the distance and index of the nearest of a few others, which all ranks name alike."""

    def nearest_apart(self, rows: Ints, groups: Ints) -> tuple[Floats, Ints]:
        """For a few rows that all ranks name alike, the same for the nearest of them in another group."""

    def drop_copies(self, originals: Ints) -> None:
        """Let each owned row count as a repeat of the row given for it, which must be given for itself."""

    def restore(self, values: Ints) -> Ints:
        """From one value for each owned row to one for each row of this rank's input."""


def distinct_rows(team: Team, data: Points | DistanceMatrix, metric: Metric) -> Distinct:
    """Collective."""
    if isinstance(data, DistanceMatrix):
        return _DistinctMatrix(team, data)
    return _DistinctPoints(team, data, metric)


class _Repeats:
    """Which rows of this rank's block are kept, given the global row that each repeats. Collective."""

    def __init__(self, team: Team, originals: Ints) -> None:
        edges = team.block_edges(len(originals))
        self.is_kept = originals == np.arange(edges[team.rank], edges[team.rank + 1])
        repeated, self._places = np.unique(originals[~self.is_kept], return_inverse=True)
        self._of_repeated = Lookup(team, edges, repeated)

    def fill_in(self, values: Ints) -> Ints:
        """From one value for each kept row to one for each row."""
        filled = np.empty(len(self.is_kept), values.dtype)
        filled[self.is_kept] = values
        filled[~self.is_kept] = self._of_repeated.fetch(filled)[self._places]
        return filled


class _DistinctPoints:
    def __init__(self, team: Team, points: Points, metric: Metric) -> None:
        self._points = Embedding(team, metric, points).coordinates(points)
        # Chords give the same neighbours as angles, and unlike the cosine distance they are lengths.
        self._team, self._metric = team, Metric() if metric.name in ("cosine", "haversine") else metric
        self._repeats: list[_Repeats] = []
        self._keep(first_appearances(team, self._points))

    def _keep(self, originals: Ints) -> None:
        self._repeats.append(repeats := _Repeats(self._team, originals))
        if not repeats.is_kept.all():
            self._points = self._points.compress(repeats.is_kept, axis=0)
        self._row_edges = self._team.block_edges(len(self._points))
        self._index = NeighborIndex(self._team, self._points, self._metric, keep_equal_together=False)
        self.edges, self.rows = self._index.edges, self._index.rows

    def neighbors(self, k: int) -> Neighbors:
        return self._index.neighbors(k)

    def nearest(self, queries: Ints, targets: Ints) -> tuple[Floats, Ints]:
        return self._search(self._points_at(queries), self._gather(targets))

    def nearest_apart(self, rows: Ints, groups: Ints) -> tuple[Floats, Ints]:
        points, mine = self._gather(rows), np.array(self._team.share(len(rows)), np.int64)
        distances, found = np.full(len(mine), np.inf), np.full(len(mine), len(rows))
        # Any two groups differ in some bit of their numbers.
        for bit, side in product(range(int(groups.max()).bit_length()), (0, 1)):
            is_target = groups >> bit & 1 == side
            asked, targets = np.flatnonzero(~is_target[mine]), np.flatnonzero(is_target)
            gaps, places = self._search(points[mine[asked]], points[targets])
            nearer = (gaps < distances[asked]) | (gaps == distances[asked]) & (targets[places] < found[asked])
            distances[asked[nearer]], found[asked[nearer]] = gaps[nearer], targets[places[nearer]]
        return self._team.concatenate(distances), self._team.concatenate(found)

    def drop_copies(self, originals: Ints) -> None:
        self._keep(self._index.restore(originals))

    def restore(self, values: Ints) -> Ints:
        values = self._index.restore(values)
        for repeats in reversed(self._repeats):
            values = repeats.fill_in(values)
        return values

    def _points_at(self, rows: Ints) -> Points:
        return Lookup(self._team, self._row_edges, rows).fetch(self._points)

    def _gather(self, rows: Ints) -> Points:
        return self._team.concatenate(self._points_at(rows[self._team.share(len(rows))]))

    def _search(self, queries: Points, targets: Points) -> tuple[Floats, Ints]:
        """Not collective."""
        with Team(n_threads=self._team.threads.count) as alone:
            index = NeighborIndex(alone, targets, self._metric)
            distances, positions = index.query(queries, 1)
            return distances[:, 0], index.rows[positions[:, 0]]


class _DistinctMatrix(DistanceMatrix):
    """Rows at distance 0 are repeats. Its own rows and columns are those of the distinct rows."""

    def __init__(self, team: Team, whole: DistanceMatrix) -> None:
        self._team, self._whole = team, whole
        distances, nearest = (team.concatenate(part)[:, 0] for part in matrix_neighbors(team, whole, 1))
        originals = np.arange(whole.n)
        np.minimum(originals, nearest, out=originals, where=distances == 0)
        while (originals != (earlier := originals[originals])).any():
            originals = earlier
        self._kept = self._numbers = np.arange(whole.n)
        self._keep(originals)

    def _keep(self, originals: Ints) -> None:
        kept, numbers = np.unique(originals, return_inverse=True)
        self._kept, self._numbers = self._kept[kept], numbers[self._numbers]
        self.n, self._row_edges = len(kept), None
        self.edges = self.row_edges(self._team)
        self.rows: Ints = np.array(self._team.share(self.n), np.int64)

    def scan(self, team: Team, visit: Callable[[Block], None]) -> None:
        def visit_kept(block: Block) -> None:
            first, last = np.searchsorted(self._kept, [block.first_row, block.first_row + len(block.starts)])
            later = [
                block.values[block.starts[row - block.first_row] + self._kept[place + 1 :] - row - 1]
                for place, row in enumerate(self._kept[first:last], first)
            ]
            if later:
                values = read_only(np.concatenate(later))
                visit(Block(int(first), values, np.cumsum([0, *map(len, later[:-1])])))

        self._whole.scan(team, visit if self.n == self._whole.n else visit_kept)

    def neighbors(self, k: int) -> Neighbors:
        return Neighbors(*matrix_neighbors(self._team, self, k))

    def nearest(self, queries: Ints, targets: Ints) -> tuple[Floats, Ints]:
        distances, found = self._search(targets, np.zeros_like(targets))
        return distances[queries], found[queries]

    def nearest_apart(self, rows: Ints, groups: Ints) -> tuple[Floats, Ints]:
        distances, found = self._search(rows, groups)
        return distances[rows], found[rows]

    def drop_copies(self, originals: Ints) -> None:
        self._keep(self._team.concatenate(originals))

    def restore(self, values: Ints) -> Ints:
        start, stop = self._whole.row_edges(self._team)[self._team.rank :][:2]
        return self._team.concatenate(values)[self._numbers[start:stop]]

    def _search(self, targets: Ints, target_groups: Ints) -> tuple[Floats, Ints]:
        """For every row, the nearest target outside its group. The other rows are in none."""
        indices, groups = np.full((2, self.n), -1)
        indices[targets], groups[targets] = np.arange(len(targets)), target_groups
        distances, found = np.full(self.n, np.inf), np.full(self.n, self.n)
        self.scan(self._team, lambda block: find_nearest_apart(block, indices, groups, distances, found))
        least = self._team.min(distances)
        return least, self._team.min(np.where(distances == least, found, self.n))
