"""First centres, from a few collectives whatever the number of ranks and clusters.

Rows are drawn by priority sampling (Duffield, Lund and Thorup): a row's priority is its importance
over a uniform number that belongs to the row, and the highest priorities are kept.
"""

from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.hcm.assignment import Assignment
from hpcclust.algorithms.hcm.data import Data, frame_around
from hpcclust.algorithms.hcm.types import HcmParams
from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.hcm.seeds import BATCH, N_GRADES, choose_greedily, grade_rows, lowest_priority
from hpcclust.kernels.sums import padded

_ROWS_PER_CLUSTER = 16
_FEWEST_ROWS = 2048
_ROUGH_TRIALS = 4
_TRIALS = 16
_FARTHEST = 1e15
"""In a sample's frame. Larger values would overflow float32 when they are squared."""


class Draw(NamedTuple):
    rows: Ints
    """Local rows, ascending."""
    threshold: float
    """A row's chance was its importance over this, up to 1."""


def first_centers(data: Data, params: HcmParams, run_number: int) -> Floats:
    """Collective."""
    if not isinstance(params.init, str):
        data.check_centers(params.init)
        return params.init.copy()
    random = np.random.default_rng([params.seed, run_number])
    seeding = _random_rows if params.init == "random" else _spread_rows
    return seeding(data, params.n_clusters, random).astype(np.float64)


def _random_rows(data: Data, count: int, random: np.random.Generator) -> Points:
    rows = _draw(data, data.weights, count, int(random.integers(1 << 63))).rows
    return random.permutation(data.team.concatenate(data.points[rows]))[:count]


def _spread_rows(data: Data, count: int, random: np.random.Generator) -> Points:
    """Greedy k-means++ on a sample that stands for all rows, the rare and far ones included."""
    size, key = max(_FEWEST_ROWS, _ROWS_PER_CLUSTER * count), int(random.integers(1 << 63))

    def choose(rows: Ints, chances: Floats, n_trials: int) -> Points:
        sample = data.team.concatenate(data.points[rows])
        weights = data.team.concatenate(_weights(data, rows) / np.minimum(chances, 1))
        return sample[_choose_in_sample(sample, weights, 1 - random.random((count, n_trials)))]

    if data.n_weighty <= 2 * size:
        rows = np.flatnonzero(data.weights) if len(data.weights) else np.arange(len(data.points))
        return choose(rows, np.ones(len(rows)), _TRIALS)
    common = _draw(data, data.weights, size, key)
    rough = choose(common.rows, _weights(data, common.rows) / common.threshold, _ROUGH_TRIALS)
    costs = _costs(data, rough.astype(np.float64))
    costly = _draw(data, costs, size, key)
    # Both draws used the same uniform numbers, so a row's chance is the larger of its two.
    rows = np.union1d(common.rows, costly.rows)
    chances = np.maximum(_weights(data, rows) / common.threshold, costs[rows] / costly.threshold)
    return choose(rows, chances, _TRIALS)


def _weights(data: Data, rows: Ints) -> Floats:
    return data.weights[rows] if len(data.weights) else np.ones(len(rows))


def _costs(data: Data, centers: Floats) -> Floats:
    """Each row's share of the objective."""
    assignment = Assignment(data, len(centers), keep_sums=False)
    assignment.move_to(centers)
    return assignment.costs()


def _draw(data: Data, importance: Floats, count: int, key: int) -> Draw:
    """At least `count` rows over all ranks and seldom 10% more, or all of any importance."""
    grades = np.empty(len(data.points), np.uint16)

    def grade(start: int, stop: int) -> Ints:
        counts = np.zeros(N_GRADES, np.int64)
        grade_rows(start, stop, importance, key, data.first_row, grades, counts)
        return counts

    counts = data.team.sum(sum(data.team.threads.run(grade, len(grades), grain=1 << 17)))
    lowest_grade = max(1, N_GRADES - 1 - int(np.searchsorted(np.cumsum(counts[::-1]), count)))
    return Draw(np.flatnonzero(grades >= lowest_grade), lowest_priority(lowest_grade))


def _choose_in_sample(sample: Points, weights: Floats, uniforms: Floats) -> Ints:
    (size, n_columns), frame = sample.shape, frame_around(sample)
    batches = np.zeros((padded(size, BATCH) // BATCH, n_columns, BATCH), np.float32)
    rows = np.zeros((padded(size, BATCH), n_columns), np.float32)
    with np.errstate(over="ignore"):
        rows[:size] = (sample - frame.origin[:n_columns]) * frame.scale
    batches[:] = rows.clip(-_FARTHEST, _FARTHEST, out=rows).reshape(-1, BATCH, n_columns).transpose(0, 2, 1)
    shares = np.zeros(len(rows), np.float32)
    shares[:size] = weights / weights.max()
    chosen = np.empty(len(uniforms), np.int64)
    choose_greedily(batches, shares, uniforms, chosen)
    return chosen
