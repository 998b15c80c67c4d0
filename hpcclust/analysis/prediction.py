"""Labels for new points, from the nearest of the points that were clustered."""

import numpy as np

from hpcclust.algorithms.checks import tiles
from hpcclust.algorithms.metrics import Metric
from hpcclust.algorithms.neighbors import NeighborIndex
from hpcclust.arrays import Floats, Ints, Points
from hpcclust.errors import RowError
from hpcclust.parallel.team import Team


def label_by_nearest(
    team: Team, known: Points, labels: Ints, queries: Points, metric: Metric, reach: float = np.inf
) -> Ints:
    """The label of the nearest known point, the lowest row on a tie; -1 beyond `reach`. Collective."""
    found = np.full(len(queries), -1, labels.dtype)
    if not team.any(len(known) > 0):
        return found
    dtype = np.result_type(known, queries)
    with team.phase("index"):
        index = NeighborIndex(team, known.astype(dtype, copy=False), metric)
    with team.phase("search"):
        distances, positions = index.query(queries.astype(dtype, copy=False), 1, reach)
        near = np.flatnonzero((positions[:, 0] >= 0) & (distances[:, 0] <= reach))
        found[near] = index.values_at(index.distribute(labels), positions[near, 0])
    return found


def label_by_distances(team: Team, distances: Floats, labels: Ints, reach: float = np.inf) -> Ints:
    """The same from each query's distances to all clustered rows, of which those labelled -1 do not count."""
    first_row = int(team.sum_before(len(distances)))
    known, found = np.flatnonzero(labels >= 0), np.full(len(distances), -1)
    with team.agreement():
        for tile in tiles(distances):
            if len(negative := np.flatnonzero(distances[tile].min(axis=1) < 0)):
                raise RowError(first_row + tile.start + int(negative[0]), "has a negative distance")
            if len(known):
                table = distances[tile].take(known, axis=1)
                found[tile] = np.where(
                    table.min(axis=1) <= np.float64(reach), labels[known[table.argmin(axis=1)]], -1
                )
    return found
