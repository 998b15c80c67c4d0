"""Checks of hpcclust's answer in a benchmark run. Each returns a remark or raises WrongAnswer."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from experiments.bench.workloads import Workload
from hpcclust.arrays import Array, Floats, Ints

_SAMPLE = 100


class WrongAnswer(Exception):
    pass


def check(workload: Workload, points: Floats, ours: Array, peers: Array) -> str:
    if workload.job in ("hcm", "hcm-fit"):
        ratio = _objective(points, ours) / _objective(points, peers)
        _require(ratio < (1.01 if workload.job == "hcm" else 1.05), f"the objective is {ratio} of the peer's")
        return f"objective {ratio:.4f} of the peer's"
    if workload.job == "dbscan":
        _check_dbscan(points, ours, **workload.params)
        return f"ARI {adjusted_rand_score(peers, ours):.4f} with the peer"
    if workload.job == "neighbors":
        rows = _sample(points)
        expected = [np.partition(_distances(points, row), k := workload.params["k"])[k] for row in rows]
        _require(np.allclose(ours[rows], expected, rtol=1e-12, atol=0), "a distance differs from brute force")
        return "equals brute force on a sample"
    _require(len(np.unique(ours)) == workload.params["k"], "the number of clusters is wrong")
    return f"{workload.params['k']} clusters"


def _check_dbscan(points: Floats, labels: Ints, eps: float, min_samples: int) -> None:
    """Brute force on a sample: each row has the label of its nearest core point within eps, if any."""
    for row in _sample(points):
        distances = _distances(points, row)
        close = points[distances <= 2.001 * eps]
        within = np.flatnonzero(distances <= eps)
        within = within[np.argsort(distances[within], kind="stable")][: 5 * min_samples]
        cores = within[(cdist(points[within], close) <= eps).sum(axis=1) >= min_samples]
        _require(labels[row] == (labels[cores[0]] if len(cores) else -1), f"row {row} has a wrong label")
        _require(row not in cores or len(set(labels[cores])) == 1, f"row {row} is cut off from a core point")


def _objective(points: Floats, labels: Ints) -> float:
    counts = np.maximum(np.bincount(labels), 1)
    return sum(((column - (np.bincount(labels, column) / counts)[labels]) ** 2).sum() for column in points.T)


def _sample(points: Floats) -> Ints:
    return np.random.default_rng(0).integers(len(points), size=_SAMPLE)


def _distances(points: Floats, row: int) -> Floats:
    return cdist(points[row : row + 1], points)[0]


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise WrongAnswer(problem)
