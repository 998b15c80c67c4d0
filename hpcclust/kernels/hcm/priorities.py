"""Random priorities that belong to rows, so that a sample does not depend on the ranks."""

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import maximum
from hpcclust.kernels.shuffles import reinterpret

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
