"""Exact nearest neighbours across ranks. Ties go to the lowest row."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.matrix import DistanceMatrix, matrix_neighbors
from hpcclust.algorithms.metrics import Embedding, Metric
from hpcclust.arrays import Array, Floats, Ints, Points, read_only
from hpcclust.errors import InputError
from hpcclust.kernels.spatial.distances import WIDTH, Space
from hpcclust.kernels.spatial.nearest import NOT_FOUND, Search, make_lists, search_nearest
from hpcclust.kernels.spatial.tree import Packets, make_stack
from hpcclust.parallel.exchange import Exchange
from hpcclust.parallel.halo import Halo
from hpcclust.parallel.region import Region
from hpcclust.parallel.team import Team
from hpcclust.parallel.tree_building import LEAF_GRAIN, build_tree, pack_runs, pack_visitors

QUERY_VALUES = 1 << 20
"""The coordinates of outside queries that a thread takes on in a round, which bounds the memory."""
_EUCLIDEAN = Metric()
_ROUNDING_MARGIN = 1 + 1e-9
_NO_ROW = np.iinfo(np.int64).max


class Neighbors(NamedTuple):
    distances: Floats
    indices: Ints


def nearest_neighbors(
    team: Team, data: Points | DistanceMatrix, k: int, metric: Metric = _EUCLIDEAN
) -> Neighbors:
    """The k nearest other rows of each of this rank's rows, as global rows. Collective."""
    _check_count(k, (data.n if isinstance(data, DistanceMatrix) else int(team.sum(len(data)))) - 1)
    if isinstance(data, DistanceMatrix):
        return Neighbors(*matrix_neighbors(team, data, k))
    index = NeighborIndex(team, data, metric, keep_equal_together=False)
    distances, positions = index.neighbors(k)
    distances = index.restore(distances)
    return Neighbors(distances, index.restore(index.rows_at(positions)))


class NeighborIndex:
    """The points of all ranks, moved to the owners of their parts of space. All of it is collective.

    Searches give positions: a rank's points have those from `edges[rank]`, in tree order.
    """

    def __init__(
        self, team: Team, points: Points, metric: Metric = _EUCLIDEAN, keep_equal_together: bool = True
    ) -> None:
        self._team, self._metric = team, metric
        self._embedding = Embedding(team, metric, points)
        self._region = Region(team, *self._embedding.for_region(points), keep_equal_together)
        self.edges = self._region.edges
        self.distribute, self.restore = self._region.distribute, self._region.restore
        self._given = points

    @cached_property
    def points(self) -> Points:
        """The owned points in tree order, as they were given."""
        return self.distribute(self._given)

    @cached_property
    def rows(self) -> Ints:
        """The global rows of the owned points. Not collective."""
        return self._region.rows_at(slice(None))

    def rows_at(self, positions: Ints) -> Ints:
        return self.values_at(self.rows, positions)

    def values_at(self, values: Array, positions: Ints) -> Array:
        """Look up any positions, given `values` for the owned points in tree order."""
        return self._region.read(values.take, positions)

    def neighbors(self, k: int) -> Neighbors:
        """The k nearest other points of each owned point."""
        _check_count(k, int(self.edges[-1]) - 1)
        tree = self._region.tree
        sizes = np.diff(tree.leaf_edges)
        packets = pack_runs(tree.columns, tree.sketch, sizes, np.arange(0, 2 * len(sizes), 2))
        found = search(self._region, self._embedding.space, packets, k, np.inf, skips_self=True)
        return Neighbors(self._metric.from_norm(found.distances), found.indices)

    def query(self, queries: Points, k: int, reach: float = np.inf) -> Neighbors:
        """The k nearest points of any queries of this rank, which take the type of the indexed points.

        Points well beyond `reach` are not looked for; a place that stays empty has the position NOT_FOUND.
        """
        _check_count(k, int(self.edges[-1]))
        region, coordinates = self._region, self._embedding.coordinates(queries)
        radius = self._metric.to_norm(reach) * _ROUNDING_MARGIN
        if self._team.size == 1:
            distances, positions = self._search_for(coordinates, k, radius)
        else:
            # A rank without points has no place in the tree of parts to start from.
            with_points = region.ranks_with_points
            hosts = with_points.take(np.searchsorted(with_points, region.owners(coordinates)), mode="clip")
            exchange = Exchange(self._team, hosts)
            distances, positions = map(
                exchange.reply, self._search_for(exchange.send(coordinates), k, radius)
            )
        return Neighbors(self._metric.from_norm(distances), positions)

    def _search_for(self, coordinates: Points, k: int, radius: float) -> Neighbors:
        team, tree, n_queries = self._team, self._region.tree, len(coordinates)
        # In random order, each query would miss the cache at each level of the tree.
        nearby = build_tree(team.threads, read_only(coordinates)).order[:n_queries]
        distances, positions = np.empty((n_queries, k)), np.empty((n_queries, k), np.int64)
        n_rounds = int(team.max(coordinates.size // (QUERY_VALUES * team.threads.count) + 1))
        for rows in np.array_split(nearby, n_rounds):
            packets, order = pack_visitors(team.threads, tree, team.threads.take(coordinates, rows))
            found, places = search(self._region, self._embedding.space, packets, k, radius), rows[order]
            distances[places], positions[places] = found
        return Neighbors(distances, positions)


def search(
    region: Region,
    space: Space,
    packets: Packets,
    k: int,
    radius: float,
    eligible: Ints | None = None,
    skips_self: bool = False,
) -> Neighbors:
    """The positions of each query's k nearest eligible points within a radius, on any rank. Collective."""
    tree, first_position = region.tree, int(region.edges[region.team.rank])
    masks = np.full(len(tree.links), -1) if eligible is None else eligible

    def search_here(queries: Packets, radii: Floats, skips_self: bool) -> Search:
        answers = np.empty((len(radii), k)), np.empty((len(radii), k), np.int64)
        limits = np.zeros(len(radii) + WIDTH, tree.columns.dtype)
        asked = Search(radii, masks, skips_self, first_position, *answers, limits)

        def search_some(first: int, last: int) -> None:
            search_nearest(first, last, queries, tree, space, asked, make_lists(k), make_stack(tree))

        region.team.threads.run(search_some, len(queries.starts), grain=LEAF_GRAIN)
        return asked

    def rows_of(positions: Ints) -> Ints:
        found, rows = positions != NOT_FOUND, np.full(positions.shape, _NO_ROW)
        rows[found] = region.rows_at(positions[found] - first_position)
        return rows

    mine = search_here(packets, np.full(np.bitwise_count(packets.lanes).sum(), radius), skips_self)
    for visit in Halo(region, space, packets, mine.limits):
        radii = visit.bring(mine.distances[visit.places, -1])[: visit.n_visitors]
        theirs = search_here(visit.visitors, radii, False)
        lists = theirs.distances, rows_of(theirs.positions), theirs.positions
        lengths, offers = visit.answer_lists(theirs.positions != NOT_FOUND, *lists)
        asked = np.unique(visit.places[lengths > 0])
        best = [mine.distances[asked], rows_of(mine.positions[asked]), mine.positions[asked]]
        starts = lengths.cumsum(dtype=np.int64) - lengths
        for run in visit.by_host():
            if len(run := run[lengths[run] > 0]):
                from_host = [values[starts[run[0]] :] for values in offers]
                _merge(best, asked.searchsorted(visit.places[run]), lengths[run], from_host)
        mine.distances[asked], _, mine.positions[asked] = best
    return Neighbors(mine.distances, mine.positions)


def _merge(best: list[Array], slots: Ints, lengths: Ints, offers: list[Array]) -> None:
    """Keep in some slots the nearest of their lists and of offered ones, as distances, rows and positions."""
    present = np.arange(lengths.max()) < lengths[:, None]
    both = []
    for mine, theirs, filler in zip(best, offers, (np.inf, _NO_ROW, NOT_FOUND), strict=True):
        offered = np.full(present.shape, filler)
        offered[present] = theirs[: lengths.sum()]
        both.append(np.hstack([mine[slots], offered]))
    nearest = np.lexsort((both[1], both[0]))[:, : best[0].shape[1]]
    for kept, joined in zip(best, both, strict=True):
        kept[slots] = np.take_along_axis(joined, nearest, axis=1)


def _check_count(k: int, n_candidates: int) -> None:
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"the number of neighbours must be a whole number from 1, not {k!r}")
    if k > n_candidates:
        raise InputError(
            f"{k} neighbours were asked for, but there are only {max(n_candidates, 0)} other rows"
        )
