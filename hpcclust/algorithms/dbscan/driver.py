"""PDBSCAN: each rank clusters its own part of space, and the halo settles what crosses the borders."""

from hpcclust.algorithms.dbscan.cores import find_cores
from hpcclust.algorithms.dbscan.definition import DbscanParams, DbscanResult
from hpcclust.algorithms.dbscan.from_matrix import dbscan_from_matrix
from hpcclust.algorithms.dbscan.labels import label_points
from hpcclust.algorithms.dbscan.merging import merge_across_ranks
from hpcclust.algorithms.dbscan.sets import link_locally
from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.metrics import Embedding
from hpcclust.arrays import Floats, Points
from hpcclust.kernels.spatial.distances import make_ball
from hpcclust.parallel.components import number_in_order
from hpcclust.parallel.region import Region
from hpcclust.parallel.team import Team


def dbscan(
    team: Team, data: Points | DistanceMatrix, params: DbscanParams, weights: Floats | None = None
) -> DbscanResult:
    """Cluster the rows of all ranks. Collective, as is each step but `link_locally`.

    A border point joins its nearest core point, the lowest row on a tie. Clusters are numbered in the
    order of their lowest core rows.
    """
    if isinstance(data, DistanceMatrix):
        return dbscan_from_matrix(team, data, params, weights)
    with team.phase("partition"):
        embedding = Embedding(team, params.metric, data)
        data, columns = embedding.for_region(data)
        region, space = Region(team, data, columns), embedding.space
        del data  # The tree has its own copy, so a caller that kept none gets the memory back.
        ball = make_ball(space, params.metric.to_norm(params.eps), embedding.dtype)
    with team.phase("cores"):
        density = find_cores(region, space, ball, params.min_samples, weights)
    with team.phase("link"):
        sets = link_locally(region, space, ball, density.core_masks)
    with team.phase("merge"):
        clusters = number_in_order(team, merge_across_ranks(region, space, ball, sets))
    with team.phase("label"):
        labels, core = label_points(region, space, ball, density, sets, clusters)
    return DbscanResult(labels, core, int(clusters.edges[-1]))
