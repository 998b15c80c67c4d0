"""Proposing DBSCAN's eps: try a ladder of values, and take the one whose clusters are most worth having."""

import math
from typing import Any, NamedTuple

import numpy as np

from hpcclust.algorithms.dbscan import DbscanParams, dbscan
from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.metrics import EARTH_RADIUS_KM, Metric
from hpcclust.algorithms.neighbors import nearest_neighbors
from hpcclust.analysis.agreement import entropy
from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.matrix_reading import submatrix
from hpcclust.analysis.sampling import cluster_sizes, sample_rows
from hpcclust.arrays import Floats
from hpcclust.parallel.team import Team

_ROWS_BY_COLUMNS = {3: 300_000, 8: 50_000, 16: 10_000}
_FEWEST_ROWS = 5_000
"""A ladder on so many rows of so many columns takes seconds."""
_FEWEST_NEIGHBORS, _MOST_NEIGHBORS = 5, 100
_MOST_RUNGS = 40


class Rung(NamedTuple):
    eps: float
    """In km for haversine."""
    n_clusters: int
    noise: float
    largest: float
    """Shares of the rows: the noise, and the largest cluster."""
    entropy: float
    """Of the clusters' sizes."""
    loss: float = 0.0
    """The entropy that merges take from these clusters on the way to the next rung."""

    @property
    def firmness(self) -> float:
        """1 if every point is in a cluster and no clusters are about to merge."""
        return (1 - self.noise) * math.exp(-self.loss)

    @property
    def merit(self) -> float:
        """One cluster of everything is firm too, but tells nothing."""
        return self.firmness * self.entropy**0.25


class EpsChoice(NamedTuple):
    min_samples: int
    best: Rung
    ladder: list[Rung]
    reaches: Floats
    """The k-distances, ascending: the eps at which each sampled row of average weight is a core point."""
    is_sampled: bool


def choose_eps(
    team: Team,
    data: Any,
    n_local: int,
    metric: Metric,
    weights: Floats | None = None,
    min_samples: int | None = None,
    seed: int = 0,
) -> EpsChoice | None:
    """`data` is this rank's points or the whole matrix. None if all points are equal. Collective.

    In a sample of one row in f, an eps with min_samples / f asks for the same density.
    """
    n_rows, is_matrix = int(team.sum(n_local)), metric.name == "precomputed"
    mean_weight = 1.0 if weights is None else float(team.sum(weights.sum())) / n_rows or 1.0
    fitting = (
        rows for columns, rows in _ROWS_BY_COLUMNS.items() if not is_matrix and data.shape[1] <= columns
    )
    size = min(n_rows, next(fitting, _FEWEST_ROWS))
    usual = max(_FEWEST_NEIGHBORS, round(math.log(size)))
    min_samples = min_samples or max(1, round(float(f"{usual * mean_weight * n_rows / size:.2g}")))
    in_sample = min(min_samples, math.ceil(max(min_samples * size / n_rows, _FEWEST_NEIGHBORS * mean_weight)))
    size = round(n_rows * in_sample / min_samples)
    picks = sample_rows(team, n_local, size, seed)
    if is_matrix:
        rows = team.concatenate(picks + team.sum_before(n_local))
        table = submatrix(data, rows, rows)
        sample: Any = DistanceMatrix(table)
    else:
        sample, weights = data[picks], None if weights is None else weights[picks]

    unit = EARTH_RADIUS_KM if metric.name == "haversine" else 1.0
    k = min(max(2, round(in_sample / mean_weight) - 1), size - 1)
    reaches, dimension = _survey(team, sample, metric, k, size)
    eps = float(np.quantile(reaches, 0.2))
    if not eps:
        eps = _spacing(table[:1000, :1000] if is_matrix else _some_distances(team, sample, metric)) / 2
    if not eps:
        return None
    # Each rung widens a neighbourhood's volume by about a quarter.
    values = (eps * unit * 2 ** (rung / (3 * dimension)) for rung in range(_MOST_RUNGS))
    ladder: list[Rung] = []
    before = np.empty(0, bool)
    for eps in dict.fromkeys(float(f"{value:.3g}") for value in values):
        labels = dbscan(team, sample, DbscanParams(eps / unit, in_sample, metric), weights).labels
        sizes, n_noise = cluster_sizes(team, labels)
        if ladder:
            loss = ladder[-1].entropy - entropy(cluster_sizes(team, labels[before])[0])
            ladder[-1] = ladder[-1]._replace(loss=max(0, loss))
        ladder.append(Rung(eps, len(sizes), n_noise / size, int(sizes.max(initial=0)) / size, entropy(sizes)))
        before = labels >= 0
        if ladder[-1].largest > 0.99:
            break
    best = max(ladder, key=lambda rung: (rung.merit, -rung.noise))
    return EpsChoice(min_samples, best, ladder, reaches * unit, size < n_rows)


def _survey(team: Team, sample: Any, metric: Metric, k: int, size: int) -> tuple[Floats, float]:
    """Sorted distances to the k-th neighbour, and the dimension in which neighbourhoods seem to grow."""
    if k > _MOST_NEIGHBORS and not isinstance(sample, DistanceMatrix):
        size = max(size * _MOST_NEIGHBORS // k, _MOST_NEIGHBORS + 1)
        sample, k = sample[sample_rows(team, len(sample), size)], _MOST_NEIGHBORS
    distances = nearest_neighbors(team, sample, k, metric).distances[:, [k // 2 - 1, k - 1]]
    inner, outer = team.concatenate(distances[sample_rows(team, len(distances), 50_000)]).T
    growth = np.log(outer[inner > 0] / inner[inner > 0]).mean() if inner.any() else 1
    return np.sort(outer), float(np.clip(math.log(k / (k // 2)) / max(growth, 1e-9), 2, 30))


def _some_distances(team: Team, points: Floats, metric: Metric) -> Floats:
    geometry = Geometry(points.shape[1], metric.name, metric.period)
    some = geometry.embed(team.concatenate(points[sample_rows(team, len(points), 1000)]))
    return geometry.distances(geometry.table(some, some))


def _spacing(distances: Floats) -> float:
    """The usual distance from a pile of equal points to the next one; 0 if there is one pile."""
    nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
    return float(np.median(nearest)) if np.isfinite(nearest).all() else 0.0
