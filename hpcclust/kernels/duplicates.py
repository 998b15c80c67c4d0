"""Finding equal rows by hashing."""

import numpy as np

from hpcclust.arrays import Ints, Points
from hpcclust.kernels.jit import kernel
from hpcclust.kernels.shuffles import prefetch, reinterpret

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOOK_AHEAD = 16


@kernel
def hash_rows(start: int, stop: int, points: Points, hashes: Ints) -> None:
    for row in range(start, stop):
        mixed = np.uint64(0)
        for column in range(points.shape[1]):
            mixed ^= reinterpret(np.float64(points[row, column]) + 0.0, np.uint64)  # Adding turns -0 to 0.
            mixed = (mixed ^ (mixed >> _HALF)) * _MULTIPLIER
            mixed = (mixed ^ (mixed >> _HALF)) * _MULTIPLIER
        hashes[row] = mixed >> np.uint64(1)


@kernel
def first_equal_rows(points: Points, hashes: Ints, table: Ints, firsts: Ints) -> None:
    """For each row the first that equals it. `table` is longer, by a power of two, and comes in as -1."""
    mask = len(table) - 1
    for row in range(len(points)):
        prefetch(table, hashes[min(row + _LOOK_AHEAD, len(points) - 1)] & mask)
        slot, column = hashes[row] & mask, 0
        while table[slot] >= 0 and column < points.shape[1]:
            if points[table[slot], column] == points[row, column]:
                column += 1
            else:
                slot, column = (slot + 1) & mask, 0
        if table[slot] < 0:
            table[slot] = row
        firsts[row] = table[slot]
