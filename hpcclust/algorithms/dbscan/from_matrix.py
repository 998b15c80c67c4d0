"""DBSCAN on a distance matrix, in two passes over each rank's blocks of it."""

import numpy as np

from hpcclust.algorithms.dbscan.definition import NOISE, DbscanParams, DbscanResult, count_weights
from hpcclust.algorithms.matrix import DistanceMatrix, combine_lists
from hpcclust.arrays import Floats
from hpcclust.kernels.triangle import link_rows, weigh_neighbors
from hpcclust.parallel.components import connect
from hpcclust.parallel.team import Team


def dbscan_from_matrix(
    team: Team, matrix: DistanceMatrix, params: DbscanParams, given_weights: Floats | None
) -> DbscanResult:
    """Collective. Every rank holds a few numbers for each row, which is little beside its n^2 / P entries."""
    n, mine = matrix.n, slice(*matrix.row_edges(team)[team.rank : team.rank + 2])
    team.meter.hold(mine.stop - mine.start)
    with team.phase("cores"):
        weights, needed = count_weights(given_weights, params.min_samples)
        weights = np.ones(n, np.int64) if given_weights is None else team.concatenate(weights)
        totals = weights * (team.rank == 0)
        matrix.scan(team, lambda block: weigh_neighbors(block, params.eps, weights, needed, totals))
        # In two halves, since the sum over ranks could overflow.
        high, low = team.sum(np.divmod(totals, 1 << 32)).astype(object)
        core = (high << 32) + low >= needed
    with team.phase("link"):
        parents, lists = np.arange(n, dtype=np.uint32), (np.full((n, 1), np.inf), np.full((n, 1), -1))
        matrix.scan(team, lambda block: link_rows(block, params.eps, core, parents, *lists))
    with team.phase("merge"):
        lowest_rows = connect(team, np.arange(n), parents.astype(np.int64))[1]
    with team.phase("label"):
        is_lowest = core & (lowest_rows == np.arange(n))
        clusters = (np.cumsum(is_lowest) - 1)[lowest_rows]
        nearest_core = combine_lists(team, matrix, *lists)[1][:, 0]
        labels = np.where(
            core[mine], clusters[mine], np.where(nearest_core < 0, NOISE, clusters[nearest_core])
        )
        return DbscanResult(labels, core[mine], int(is_lowest.sum()))
