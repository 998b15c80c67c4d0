"""Rounding points with many columns to int16, for the first screen of their distances."""

import math

import numpy as np

from hpcclust.arrays import Floats
from hpcclust.kernels.spatial.distances import LONGEST_SKETCH, Sketch
from hpcclust.parallel.threads import Threads

NO_SKETCH = Sketch(np.empty((0, 0), np.int32), np.empty(0), 1.0)

_FEWEST_COLUMNS = 20
_SAMPLE = 256


def choose_sketch(threads: Threads, columns: Floats, n_points: int) -> Sketch:
    """The grid spans a sample of the points less its extremes, so that outliers do not blur it."""
    if len(columns) < _FEWEST_COLUMNS or n_points < _SAMPLE:
        return NO_SKETCH
    sample = np.sort(columns[:, : n_points : n_points // _SAMPLE].astype(np.float64))
    low, high = sample[:, 2] / 2, sample[:, -3] / 2
    step = 2 * (float((high - low).max()) / _most_steps(len(columns)))
    return _sketch(threads, low + high, step, columns) if step > 1e-290 else NO_SKETCH


def sketch_like(threads: Threads, sketch: Sketch, columns: Floats) -> Sketch:
    """Other points on the same grid."""
    return _sketch(threads, sketch.origin, sketch.step, columns) if len(sketch.pairs) else NO_SKETCH


def _sketch(threads: Threads, origin: Floats, step: float, columns: Floats) -> Sketch:
    halves = np.zeros((-(-len(columns) // 2), columns.shape[1], 2), np.int16)
    most = _most_steps(len(columns))

    def round_pair(pair: int) -> None:
        for column in range(2 * pair, min(2 * pair + 2, len(columns))):
            with np.errstate(over="ignore"):
                steps = (columns[column] - origin[column]) / step
            halves[pair, :, column % 2] = np.rint(steps.clip(-most, most))

    threads.map(round_pair, range(len(halves)))
    return Sketch(halves.view(np.int32)[:, :, 0], origin, step)


def _most_steps(n_columns: int) -> int:
    """From the origin along one column."""
    return int(LONGEST_SKETCH / math.sqrt(n_columns + 1) / 2) - 1
