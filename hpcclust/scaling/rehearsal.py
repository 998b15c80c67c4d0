"""Compiling the kernels ahead of a job, by running every algorithm on a few points."""

from itertools import product

import numpy as np

from hpcclust.algorithms.chameleon import ChameleonParams, chameleon
from hpcclust.algorithms.dbscan import DbscanParams, dbscan
from hpcclust.algorithms.hcm import HcmParams, assign, hcm
from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.neighbors import NeighborIndex
from hpcclust.algorithms.standardize import fit_scaling
from hpcclust.arrays import Points
from hpcclust.io.generators import generate
from hpcclust.parallel.team import Team

_POINTS_PER_RANK = 20_000
_MATRIX_ROWS = 200
_WIDE_ROWS = 10_000
_N_CLUSTERS = 3


def rehearse(team: Team) -> None:
    """Collective. One process alone does not reach the kernels that only move points between ranks."""
    n_points = _POINTS_PER_RANK * team.size
    points, _ = generate("blobs", n_points, 2, rows=team.share(n_points))
    few, _ = generate("blobs", _MATRIX_ROWS, 2)
    few[::2] += 1000  # Islands take a kernel of their own.
    distances = np.linalg.norm(few[:, None] - few, axis=2)
    for dtype, step in product(
        (np.float64, np.float32), (_rehearse_hcm, _rehearse_dbscan, _rehearse_chameleon)
    ):
        step(team, points.astype(dtype), DistanceMatrix(distances.astype(dtype)))


def _rehearse_hcm(team: Team, points: Points, _matrix: DistanceMatrix) -> None:
    points = fit_scaling(team, points).apply(points)
    # Equal centres leave clusters empty, which takes kernels of its own.
    for init in ("k-means++", np.zeros((_N_CLUSTERS, 2))):
        result = hcm(team, points, HcmParams(_N_CLUSTERS, init, max_iter=3), np.ones(len(points)))
    hcm(team, points + 1e15, HcmParams(1, max_iter=1), np.ones(len(points)))  # Here a last bit counts.
    assign(team, points, result.centers)


def _rehearse_dbscan(team: Team, points: Points, matrix: DistanceMatrix) -> None:
    for data in (points, matrix):
        dbscan(team, data, DbscanParams(eps=0.3, min_samples=5))
    # Many columns take a kernel of their own, as does a halo that is crowded.
    dbscan(team, np.tile(points[:_WIDE_ROWS], 16), DbscanParams(eps=1000, min_samples=5))
    NeighborIndex(team, points).query(points[:10], 1)


def _rehearse_chameleon(team: Team, points: Points, matrix: DistanceMatrix) -> None:
    for data in (np.vstack([points, points[:1]]), matrix):  # Equal rows take a kernel of their own.
        chameleon(team, data, ChameleonParams(_N_CLUSTERS))
