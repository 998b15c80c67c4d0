"""Greedy k-means++ on a sample: each centre is the better of two random trials.

Trials are drawn by weight times squared distance. One pass over the sample measures the
trials for several centres.
"""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.hcm.coarse import Frame
from hpcclust.kernels.hcm.fine import FAR
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import Lanes, load, maximum, minimum, multiply_add, splat, store
from hpcclust.kernels.shuffles import total
from hpcclust.kernels.sums import padded

BATCH = 32
"""Points side by side in a sample."""
POOL = 16
_TRIALS = 2


class Greedy(NamedTuple):
    """All floats but `running` are float32, in the frame."""

    batches: Floats
    """The sample, with the shape (batches, columns, `BATCH`)."""
    weights: Floats
    nearest: Floats
    """Each point's squared distance to the centres so far."""
    running: Floats
    """The objective up to the end of each batch."""
    trials: Ints
    positions: Floats
    distances: Floats
    """From each trial to each point."""


def start_greedy(points: Points, weights: Floats, frame: Frame) -> Greedy:
    size, n_columns = padded(len(points), BATCH), points.shape[1]
    batches, shares = np.zeros((size // BATCH, n_columns, BATCH), np.float32), np.zeros(size, np.float32)
    _fill_batches(points, frame, batches)
    shares[: len(points)] = weights / weights.max()
    return Greedy(
        batches,
        shares,
        nearest=np.ones(size, np.float32),
        running=np.empty(len(batches)),
        trials=np.empty(POOL, np.int64),
        positions=np.empty((POOL, n_columns), np.float32),
        distances=np.empty((POOL, size), np.float32),
    )


@kernel
def _fill_batches(points: Points, frame: Frame, batches: Floats) -> None:
    for row in range(len(points)):
        for column in range(points.shape[1]):
            value = (points[row, column] - frame.origin[column]) * frame.scale
            batches[row // BATCH, column, row % BATCH] = max(-FAR, min(value, FAR))


@kernel
def draw_trials(greedy: Greedy, uniforms: Floats, n_chosen: int) -> int:
    """Returns how many were drawn: few at first, when a centre changes the chances most."""
    n_trials = min(POOL, 4 * (1 + n_chosen // 4))
    _run_up(greedy.weights, greedy.nearest, greedy.running)
    for trial in range(n_trials):
        point = greedy.trials[trial] = _draw(greedy.weights, greedy.nearest, greedy.running, uniforms[trial])
        for column in range(greedy.batches.shape[1]):
            greedy.positions[trial, column] = greedy.batches[point // BATCH, column, point % BATCH]
    return n_trials


@kernel
def measure_trials(start: int, stop: int, greedy: Greedy, n_trials: int) -> None:
    """Fill in the distances of some batches."""
    n_columns, positions = greedy.batches.shape[1], greedy.positions
    for batch in range(start, stop):
        for trial in range(0, n_trials, 4):
            first = second = third = fourth = splat(np.float32(0), BATCH)
            for column in range(n_columns):
                values = load(greedy.batches, (batch * n_columns + column) * BATCH, BATCH)
                first = _add_square(first, values - positions[trial, column])
                second = _add_square(second, values - positions[trial + 1, column])
                third = _add_square(third, values - positions[trial + 2, column])
                fourth = _add_square(fourth, values - positions[trial + 3, column])
            for offset, found in enumerate((first, second, third, fourth)):
                store(greedy.distances[trial + offset], batch * BATCH, found)


@kernel
def choose_trials(greedy: Greedy, n_trials: int, chosen: Ints, n_chosen: int) -> int:
    """Add at least one centre to `chosen`, and return how many it then has."""
    nearest, distances, least_gain = greedy.nearest, greedy.distances, 0.0
    for first in range(0, n_trials if n_chosen else 1, _TRIALS):
        best, gain = _best_trial(greedy.weights, nearest, distances, first, _TRIALS if n_chosen else 1)
        # These trials were drawn before the latest centres, which may have taken their ground.
        if gain < least_gain or n_chosen == len(chosen):
            continue
        least_gain = max(least_gain, gain / 4)
        for start in range(0, len(nearest), BATCH):
            found = load(distances[best], start, BATCH)
            store(nearest, start, minimum(found, load(nearest, start, BATCH)) if n_chosen else found)
        chosen[n_chosen] = greedy.trials[best]
        n_chosen += 1
    return n_chosen


@inline
def _best_trial(
    weights: Floats, nearest: Floats, distances: Floats, first: int, count: int
) -> tuple[int, float]:
    """Which trial would lower the sample's objective most, and by how much."""
    best, best_gain = first, 0.0
    for trial in range(first, first + count):
        gains = splat(np.float32(0), BATCH)
        for start in range(0, len(nearest), BATCH):
            saved = maximum(load(nearest, start, BATCH) - load(distances[trial], start, BATCH), 0)
            gains += saved * load(weights, start, BATCH)
        if total(gains) > best_gain:
            best, best_gain = trial, total(gains)
    return best, best_gain


@inline
def _run_up(weights: Floats, nearest: Floats, running: Floats) -> None:
    so_far = 0.0
    for batch in range(len(running)):
        so_far += total(load(weights, batch * BATCH, BATCH) * load(nearest, batch * BATCH, BATCH))
        running[batch] = so_far


@inline
def _draw(weights: Floats, nearest: Floats, running: Floats, uniform: float) -> int:
    target = uniform * running[-1]
    low, high = 0, len(running) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if running[middle] >= target else (middle + 1, high)
    target -= running[low - 1] if low else 0.0
    drawn = 0
    for point in range(low * BATCH, (low + 1) * BATCH):
        share = weights[point] * nearest[point]
        if share > 0:
            drawn, target = point, target - share
            if target < 0:
                break
    return drawn


@inline
def _add_square(sums: Lanes, gaps: Lanes) -> Lanes:
    return multiply_add(gaps, gaps, sums)
