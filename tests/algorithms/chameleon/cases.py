"""Small inputs, and the graph as a dense matrix."""

import numpy as np

from hpcclust.algorithms.chameleon import ChameleonParams, chameleon
from hpcclust.algorithms.chameleon.coarsening import coarsen
from hpcclust.algorithms.chameleon.distinct import distinct_rows
from hpcclust.algorithms.metrics import Metric
from hpcclust.parallel.team import Team

ALONE = Team(n_threads=1)


def fit(data, n_clusters=None, **options):
    return chameleon(ALONE, data, ChameleonParams(n_clusters, **options))


def blobs(centers, sizes, deviation=1.0, seed=0):
    random = np.random.default_rng(seed)
    truth = random.permutation(np.repeat(np.arange(len(centers)), sizes))
    means = np.array(centers, float)[truth]
    return means + deviation * random.normal(size=means.shape), truth


def cells_of(points, k, mutual, n_cells=None):
    """The distinct rows, their cells, and each row's cell."""
    data = distinct_rows(ALONE, points, Metric())
    cells = coarsen(ALONE, data, data.neighbors(k), n_cells or len(points), mutual, np.random.default_rng(0))
    return data, cells, data.restore(cells.of_owned)


def dense(graph, values):
    """A symmetric matrix with one value for each link."""
    matrix = np.zeros((len(graph.sizes),) * 2)
    matrix[graph.links["first"], graph.links["second"]] = values
    matrix[graph.links["second"], graph.links["first"]] = values
    return matrix


def same_partition(one, other):
    return len(set(one)) == len(set(other)) == len(set(zip(one, other, strict=True)))
