"""Proposing HCM's number of clusters: the one with the highest silhouette."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from hpcclust.algorithms.hcm import HcmParams, hcm
from hpcclust.analysis.sampling import sample_rows
from hpcclust.analysis.silhouette import widths
from hpcclust.arrays import Floats, Points
from hpcclust.parallel.team import Team

_ROWS, _CELLS, _SCORED_ROWS = 10_000, 500_000, 2_000
_MOST_TRIED = 40
_SEEDINGS = 3


class Trial(NamedTuple):
    k: int
    objective: float
    """Of the sample, scaled to all rows."""
    silhouette: float


class KChoice(NamedTuple):
    best: Trial
    trials: list[Trial]
    n_sampled: int


def choose_k(
    team: Team, points: Points, most: int, weights: Floats | None = None, seed: int = 0
) -> KChoice | None:
    """Try from 2 to `most` clusters on a sample. None if it has too few distinct rows. Collective."""
    n_rows = int(team.sum(len(points)))
    picks = sample_rows(
        team, len(points), max(min(_ROWS, _CELLS // points.shape[1]), _SCORED_ROWS, 20 * most), seed
    )
    sample = team.concatenate(points[picks])
    weights = None if weights is None else team.concatenate(weights[picks])
    counting = sample if weights is None else sample[weights > 0]
    most = min(most, len(counting) // 3, len(np.unique(counting + 0.0, axis=0)))
    if most < 2:
        return None
    counts = np.arange(2, most + 1) if most <= _MOST_TRIED else np.geomspace(2, most, _MOST_TRIED).round()
    counts = np.unique(counts).astype(int)
    scored = np.random.default_rng(seed).permutation(len(sample))[: max(_SCORED_ROWS, min(5 * most, 5000))]
    distances = cdist(sample[scored], sample[scored])

    def attempt(k: int) -> Trial:
        with Team(None, 1) as alone:
            result = hcm(alone, sample, HcmParams(k, n_init=_SEEDINGS, tol=1e-4, seed=seed), weights)
        own = result.labels[scored, None] == np.unique(result.labels[scored])
        silhouette = widths(distances @ own, own.sum(axis=0), own, True).mean() if own.shape[1] > 1 else 0
        return Trial(k, result.objective * n_rows / len(sample), round(float(silhouette), 9))

    mine = team.threads.map(attempt, counts[team.rank :: team.size].tolist())
    trials = sorted(trial for theirs in team.gather_all(mine) for trial in theirs)
    return KChoice(max(trials, key=lambda trial: trial.silhouette), trials, len(sample))
