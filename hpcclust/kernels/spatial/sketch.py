"""Making the int16 sketch of points with many columns."""

import math

import numpy as np

from hpcclust.arrays import Floats
from hpcclust.kernels.integers import signed
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import convert, load, maximum, minimum, multiply_add, splat, store
from hpcclust.kernels.spatial.distances import LONGEST_SKETCH, WIDTH, Sketch

_LARGEST = 16_000.0
"""The difference of two values must fit int16."""


@inline
def most_steps(n_columns: int) -> int:
    """From the origin along one column, before the points are turned."""
    return int(LONGEST_SKETCH / math.sqrt(n_columns + 1) / 2) - 1


@inline
def _reflect(block: Floats, mirror: Floats) -> None:
    along = splat(0.0, WIDTH)
    for column in range(len(mirror)):
        along = multiply_add(load(block, column * WIDTH, WIDTH), mirror[column], along)
    for column in range(len(mirror)):
        store(block, column * WIDTH, multiply_add(along, -mirror[column], load(block, column * WIDTH, WIDTH)))


@inline
def _rounded(value: float) -> int:
    return signed(np.rint(minimum(maximum(value, -_LARGEST), _LARGEST)))


@kernel
def fill_sketch(first: int, last: int, columns: Floats, sketch: Sketch, block: Floats) -> None:
    """Sketch some blocks of WIDTH places. `block` is zeroed scratch, with two rows for each pair."""
    most = float(most_steps(len(columns)))
    for start in range(first * WIDTH, last * WIDTH, WIDTH):
        for column in range(len(columns)):
            values = convert(load(columns, column * columns.shape[1] + start, WIDTH), np.float64)
            steps = (values - sketch.frame[0, column]) / sketch.step
            store(block, column * WIDTH, minimum(maximum(steps, -most), most))
        for mirror in range(1, len(sketch.frame)):
            _reflect(block, sketch.frame[mirror])
        for pair in range(len(sketch.pairs)):
            for lane in range(WIDTH):
                low, high = _rounded(block[2 * pair, lane]), _rounded(block[2 * pair + 1, lane])
                sketch.pairs[pair, start + lane] = high << 16 | low & 0xFFFF
