"""Random numbers that belong to rows, and greedy k-means++ on a sample."""

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.hcm.coarse import Frame
from hpcclust.kernels.hcm.fine import FAR
from hpcclust.kernels.jit import allocating_kernel, inline, kernel
from hpcclust.kernels.lanes import Lanes, load, maximum, minimum, multiply_add, splat, store
from hpcclust.kernels.shuffles import reinterpret, total

BATCH = 32
"""Points side by side in a sample."""
POOL = 16
_TRIALS = 2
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
    """Choose each centre as the better of two trials, drawn by weight times squared distance.

    `sample` is float32 of shape (batches, columns, `BATCH`). One pass over it measures the trials for
    several centres. `uniforms` has `POOL` numbers for each pass, and enough for one pass a centre.
    """
    nearest = np.ones(len(weights), np.float32)
    trials = np.empty(POOL, np.int64)
    positions = np.empty((POOL, sample.shape[1]), np.float32)
    distances = np.empty((POOL, len(weights)), np.float32)
    running = np.empty(len(sample))
    n_chosen = 0
    for numbers in uniforms:
        n_trials = min(POOL, 4 * (1 + n_chosen // 4))
        _run_up(weights, nearest, running)
        for trial in range(n_trials):
            point = trials[trial] = _draw(weights, nearest, running, numbers[trial])
            for column in range(sample.shape[1]):
                positions[trial, column] = sample[point // BATCH, column, point % BATCH]
        _measure(sample, positions[:n_trials], distances)
        least_gain = 0.0
        for first in range(0, n_trials if n_chosen else 1, _TRIALS):
            best, gain = _best_trial(weights, nearest, distances, first, _TRIALS if n_chosen else 1)
            # These trials were drawn before the latest centres, which may have taken their ground.
            if gain < least_gain:
                continue
            least_gain = max(least_gain, gain / 4)
            for start in range(0, len(nearest), BATCH):
                found = load(distances[best], start, BATCH)
                store(nearest, start, minimum(found, load(nearest, start, BATCH)) if n_chosen else found)
            chosen[n_chosen] = trials[best]
            n_chosen += 1
            if n_chosen == len(chosen):
                return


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
def _measure(sample: Floats, positions: Floats, distances: Floats) -> None:
    n_batches, n_columns, _ = sample.shape
    for batch in range(n_batches):
        for trial in range(0, len(positions), 4):
            first = second = third = fourth = splat(np.float32(0), BATCH)
            for column in range(n_columns):
                values = load(sample, (batch * n_columns + column) * BATCH, BATCH)
                first = _add_square(first, values - positions[trial, column])
                second = _add_square(second, values - positions[trial + 1, column])
                third = _add_square(third, values - positions[trial + 2, column])
                fourth = _add_square(fourth, values - positions[trial + 3, column])
            for offset, found in enumerate((first, second, third, fourth)):
                store(distances[trial + offset], batch * BATCH, found)


@inline
def _add_square(sums: Lanes, gaps: Lanes) -> Lanes:
    return multiply_add(gaps, gaps, sums)
