"""Proposing DBSCAN's eps: try a ladder of values, and take the one whose clusters are most worth having."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from hpcclust.algorithms.dbscan import DbscanParams, dbscan
from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.metrics import EARTH_RADIUS_KM, Embedding, Metric
from hpcclust.algorithms.neighbors import nearest_neighbors
from hpcclust.analysis.agreement import entropy
from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.matrix_reading import submatrix
from hpcclust.analysis.sampling import cluster_sizes, sample_rows
from hpcclust.arrays import Floats, Ints
from hpcclust.errors import InputError
from hpcclust.parallel.team import Team

_ROWS_BY_COLUMNS = {3: 300_000, 8: 50_000, 16: 10_000}
_FEWEST_ROWS = 5_000
"""A ladder on so many rows of so many columns takes seconds."""
_FEWEST_NEIGHBORS, _MOST_NEIGHBORS = 5, 100
_MOST_RUNGS = 40
_AS_GOOD = 0.99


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
    if is_matrix and size > 2 * _FEWEST_ROWS:  # Such a sample might not fit in memory, but the file streams.
        size, in_sample = n_rows, min_samples
    picks = sample_rows(team, n_local, size, seed)
    if is_matrix:
        rows = team.concatenate(picks + team.sum_before(n_local))
        sample: Any = DistanceMatrix(data if size == n_rows else submatrix(data, rows, rows))
    else:
        Embedding(team, metric, data).coordinates(data)  # Names a row that the metric cannot take.
        sample, weights = data[picks], None if weights is None else weights[picks]

    k = min(max(2, round(in_sample / mean_weight) - 1), size - 1)
    reaches, dimension = _survey(team, sample, metric, k, size)
    if np.isinf(reaches[len(reaches) // 2]):
        raise InputError("the distances between the points overflow; scale or standardise the columns")
    lowest = float(np.quantile(reaches, 0.2)) or _spacing(team, data, n_local, metric) / 2
    if not lowest:
        return None
    unit = EARTH_RADIUS_KM if metric.name == "haversine" else 1.0
    # Each rung widens a neighbourhood's volume by about a quarter.
    values = (lowest * unit * 2 ** (rung / (3 * dimension)) for rung in range(_MOST_RUNGS))
    ladder = _climb(
        team,
        dict.fromkeys(float(f"{value:.3g}") for value in values),
        lambda eps: dbscan(team, sample, DbscanParams(eps / unit, in_sample, metric), weights).labels,
    )
    return EpsChoice(min_samples, _best(ladder), ladder, reaches * unit, size < n_rows)


def _climb(team: Team, values: Iterable[float], cluster: Callable[[float], Ints]) -> list[Rung]:
    """Try rising values until one cluster holds nearly all. Collective."""
    ladder: list[Rung] = []
    clustered = np.empty(0, bool)
    report = team.on_progress
    for eps in values:
        # The rungs say more about the wait than each run's phases do.
        team.on_progress = lambda *_: report("try --eps", len(ladder), _MOST_RUNGS)
        labels = cluster(eps)
        team.on_progress = report
        sizes, n_noise = cluster_sizes(team, labels)
        if ladder:
            loss = ladder[-1].entropy - entropy(cluster_sizes(team, labels[clustered])[0])
            ladder[-1] = ladder[-1]._replace(loss=max(0, loss))
        n_rows, clustered = int(sizes.sum()) + n_noise, labels >= 0
        ladder.append(
            Rung(eps, len(sizes), n_noise / n_rows, int(sizes.max(initial=0)) / n_rows, entropy(sizes))
        )
        if ladder[-1].largest > 0.99:
            break
    return ladder


def _best(ladder: list[Rung]) -> Rung:
    """The middle of the rungs that are about as good as the best: the ends of a plateau are fragile."""
    top = max(ladder, key=lambda rung: (rung.merit, -rung.noise))
    if not top.merit:
        return top
    plateau = [rung for rung in ladder if rung.merit >= _AS_GOOD * top.merit]
    return plateau[len(plateau) // 2]


def _survey(team: Team, sample: Any, metric: Metric, k: int, size: int) -> tuple[Floats, float]:
    """Sorted distances to the k-th neighbour, and the dimension in which neighbourhoods seem to grow."""
    if k > _MOST_NEIGHBORS and not isinstance(sample, DistanceMatrix):
        size = max(size * _MOST_NEIGHBORS // k, _MOST_NEIGHBORS + 1)
        sample, k = sample[sample_rows(team, len(sample), size)], _MOST_NEIGHBORS
    distances = nearest_neighbors(team, sample, k, metric).distances[:, [k // 2 - 1, k - 1]]
    inner, outer = team.concatenate(distances[sample_rows(team, len(distances), 50_000)]).T
    telling = (inner > 0) & np.isfinite(outer)
    growth = np.log(outer[telling] / inner[telling]).mean() if telling.any() else 1
    return np.sort(outer), float(np.clip(math.log(k / (k // 2)) / max(growth, 1e-9), 2, 30))


def _spacing(team: Team, data: Any, n_local: int, metric: Metric) -> float:
    """The usual distance from a pile of equal points to the next one; 0 if there is one pile. Collective."""
    picks = sample_rows(team, n_local, 1000)
    if metric.name == "precomputed":
        rows = team.concatenate(picks + team.sum_before(n_local))
        distances = submatrix(data, rows, rows)
    else:
        geometry = Geometry(data.shape[1], metric.name, metric.period)
        some = geometry.embed(team.concatenate(data[picks]))
        distances = geometry.distances(geometry.table(some, some))
    nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
    return float(np.median(nearest)) if np.isfinite(nearest).all() else 0.0
