"""Ranges and sums of the columns of a block of points. Arrays over columns are padded to `SPAN`."""

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.jit import kernel
from hpcclust.kernels.lanes import convert, load, maximum, minimum, store
from hpcclust.kernels.sums import SPAN, add_lanes, stream_span


@kernel
def widen_ranges(points: Points, lows: Floats, highs: Floats) -> None:
    for row in range(len(points)):
        for column in range(0, points.shape[1], SPAN):
            values = convert(stream_span(points, row, column), np.float64)
            store(lows, column, minimum(values, load(lows, column, SPAN)))
            store(highs, column, maximum(values, load(highs, column, SPAN)))


@kernel
def add_powers(
    points: Points, scales: Floats, shifts: Floats, power: int, units: Floats, limbs: Ints
) -> None:
    """Add `(value * scale - shift) ** power` to each column's sum, for a power of 1 or 2."""
    for row in range(len(points)):
        for column in range(0, points.shape[1], SPAN):
            values = convert(stream_span(points, row, column), np.float64)
            terms = values * load(scales, column, SPAN) - load(shifts, column, SPAN)
            add_lanes(limbs, column, len(scales), terms * terms if power == 2 else terms, units)


@kernel
def shift_and_divide(points: Points, shifts: Floats, divisors: Floats, out: Points) -> None:
    for row in range(len(points)):
        for column in range(points.shape[1]):
            # Halving is exact, and keeps the difference of two huge values finite.
            out[row, column] = (0.5 * points[row, column] - 0.5 * shifts[column]) / divisors[column] * 2
