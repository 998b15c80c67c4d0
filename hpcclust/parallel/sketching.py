"""Choosing the int16 sketch of points with many columns, for the first screen of their distances."""

import numpy as np

from hpcclust.arrays import Floats
from hpcclust.kernels.spatial.distances import WIDTH, Sketch
from hpcclust.kernels.spatial.sketch import fill_sketch, most_steps
from hpcclust.parallel.threads import Threads

NO_SKETCH = Sketch(np.empty((0, 0), np.int32), np.empty((0, 0)), 1.0)

_FEWEST_COLUMNS = 20
_SAMPLE = 256
_MOST_MIRRORS = 32


def choose_sketch(threads: Threads, columns: Floats, n_points: int) -> Sketch:
    """The grid spans a sample of the points less its extremes, so that outliers do not blur it."""
    if len(columns) < _FEWEST_COLUMNS or n_points < _SAMPLE:
        return NO_SKETCH
    sample = columns[:, : n_points : n_points // _SAMPLE].astype(np.float64) / 2  # No difference overflows.
    low, high = np.sort(sample)[:, [2, -3]].T
    step = 2 * (float((high - low).max()) / most_steps(len(columns)))
    if step < 1e-290:
        return NO_SKETCH
    mirrors = _principal_mirrors((sample.T.clip(low, high) - low) / step)
    return sketch_like(threads, Sketch(NO_SKETCH.pairs, np.vstack([low + high, mirrors]), step), columns)


def _principal_mirrors(sample: Floats) -> Floats:
    """Reflections that turn the directions of widest spread into the first columns.

    A screen then rules out far pairs after few columns. Orthogonal iteration finds them well enough.
    """
    sample = sample - sample.mean(axis=0)
    basis = sample[:: len(sample) // _MOST_MIRRORS][: min(_MOST_MIRRORS, sample.shape[1])].T
    for _ in range(2):
        basis = sample.T @ (sample @ np.linalg.qr(basis)[0])
    packed, scales = np.linalg.qr(basis, mode="raw")
    return (np.triu(packed, 1) + np.eye(*packed.shape)) * np.sqrt(scales)[:, None]


def sketch_like(threads: Threads, model: Sketch, columns: Floats) -> Sketch:
    """Points on the grid of another sketch."""
    if not len(model.frame):
        return NO_SKETCH
    n_pairs, n_places = -(-len(columns) // 2), columns.shape[1]
    sketch = model._replace(pairs=np.zeros((n_pairs, n_places), np.int32))

    def fill_some(first: int, last: int) -> None:
        fill_sketch(first, last, columns, sketch, np.zeros((2 * n_pairs, WIDTH)))

    threads.run(fill_some, n_places // WIDTH, grain=64)
    return sketch
