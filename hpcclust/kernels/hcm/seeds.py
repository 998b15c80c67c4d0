"""Random numbers that belong to rows, and greedy k-means++ on a sample."""

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.hcm.coarse import Frame
from hpcclust.kernels.hcm.fine import FAR
from hpcclust.kernels.jit import allocating_kernel, inline, kernel
from hpcclust.kernels.lanes import load, maximum, minimum, splat, store
from hpcclust.kernels.shuffles import reinterpret, total

BATCH = 32
"""Points side by side in a sample. It is the same on every processor, and so is every rounding."""
N_GRADES = 1 << 15
_GRADE_SHIFT = 48


@inline
def _scramble(key: int, counter: np.int64) -> np.uint64:
    """Output number `counter` of the SplitMix64 generator that starts at `key`."""
    word = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def grade_rows(
    start: int, stop: int, importance: Floats, key: int, first_row: int, grades: Ints, counts: Ints
) -> None:
    """Divide each row's importance by its uniform number, and keep and count the result's leading bits.

    `importance` is empty if it is 1 for all rows. Grade 0 is for rows of no importance.
    """
    for row in range(np.uint64(start), np.uint64(stop)):
        uniform = (np.int64(_scramble(key, first_row + np.int64(row)) >> np.uint64(11)) + 1) * 2.0**-53
        priority = (importance[row] if len(importance) else 1.0) / uniform
        grades[row] = maximum(reinterpret(priority, np.int64) >> _GRADE_SHIFT, np.int64(priority > 0))
    for row in range(np.uint64(start), np.uint64(stop)):
        counts[grades[row]] += 1


def lowest_priority(grade: int) -> float:
    return float(np.int64(grade << _GRADE_SHIFT).view(np.float64))


@kernel
def fill_batches(points: Points, frame: Frame, batches: Floats) -> None:
    for row in range(len(points)):
        for column in range(points.shape[1]):
            value = (points[row, column] - frame.origin[column]) * frame.scale
            batches[row // BATCH, column, row % BATCH] = max(-FAR, min(value, FAR))


@allocating_kernel
def choose_greedily(sample: Floats, weights: Floats, uniforms: Floats, chosen: Ints) -> None:
    """Choose each centre as the best of several trials, drawn by weight times squared distance.

    `sample` is float32 of shape (batches, columns, `BATCH`). `uniforms` has a row for each centre
    and a column for each trial, in fours.
    """
    n_trials, size = uniforms.shape[1], len(weights)
    nearest = np.empty(size, np.float32)
    trials = np.empty(n_trials, np.int64)
    positions = np.empty((n_trials, sample.shape[1]), np.float32)
    distances = np.empty((n_trials, size), np.float32)
    gains = np.empty(n_trials)
    running = np.empty(len(sample))
    for point in range(size):
        nearest[point] = 1
    for step in range(len(chosen)):
        _run_up(weights, nearest, running)
        for trial in range(n_trials):
            point = trials[trial] = _draw(weights, nearest, running, uniforms[step, trial])
            for column in range(sample.shape[1]):
                positions[trial, column] = sample[point // BATCH, column, point % BATCH]
        _try_positions(sample, weights, nearest, positions, distances, gains)
        best = 0
        for trial in range(n_trials if step else 0):
            if gains[trial] > gains[best]:
                best = trial
        chosen[step] = trials[best]
        for first in range(0, size, BATCH):
            found = load(distances, best * size + first, BATCH)
            store(nearest, first, minimum(found, load(nearest, first, BATCH)) if step else found)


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
def _try_positions(
    sample: Floats, weights: Floats, nearest: Floats, positions: Floats, distances: Floats, gains: Floats
) -> None:
    n_batches, n_columns, _ = sample.shape
    for trial in range(len(gains)):
        gains[trial] = 0
    for batch in range(n_batches):
        start = batch * BATCH
        for trial in range(0, len(positions), 4):
            first = second = third = fourth = splat(np.float32(0), BATCH)
            for column in range(n_columns):
                values = load(sample, (batch * n_columns + column) * BATCH, BATCH)
                first += _square(values - positions[trial, column])
                second += _square(values - positions[trial + 1, column])
                third += _square(values - positions[trial + 2, column])
                fourth += _square(values - positions[trial + 3, column])
            for offset, found in enumerate((first, second, third, fourth)):
                store(distances, (trial + offset) * len(weights) + start, found)
                saved = maximum(load(nearest, start, BATCH) - found, 0)
                gains[trial + offset] += total(saved * load(weights, start, BATCH))


@inline
def _square(values: Floats) -> Floats:
    return values * values
