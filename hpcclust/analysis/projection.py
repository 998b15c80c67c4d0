"""From many rows of many columns to what a picture can show."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.checks import tiles
from hpcclust.analysis.sampling import lottery, sample_rows
from hpcclust.arrays import Floats, Ints
from hpcclust.parallel.team import Team

_SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 2_000_000
_FAR = 25
"""A view leaves out points that lie this many times the width of the bulk away from it."""
_LABEL_BITS = 40


class Raster(NamedTuple):
    labels: Ints
    """For each pixel, by (y, x), the label of a random one of its points. Clusters cover noise."""
    counts: Ints


def principal_plane(team: Team, points: Floats) -> tuple[Callable[[Floats], Floats], Floats]:
    """A projection on the two principal axes of a sample, and their shares of its variance. Collective."""
    size = np.clip(_SAMPLE_CELLS // points.shape[1], 200, _SAMPLE_ROWS)
    sample = team.concatenate(points[sample_rows(team, len(points), size)]).astype(np.float64)
    # One fill value, such as 1e36, would take an axis for itself and round all other points to one.
    radii = np.abs(sample - np.quantile(sample, 0.5, axis=0, method="lower")).max(axis=1)
    sample = sample[radii / _FAR <= (np.quantile(radii, 0.98, method="lower") or np.inf)]
    mean = sample.mean(axis=0)
    _, spreads, axes = np.linalg.svd(np.vstack([sample - mean, 0 * mean]), full_matrices=False)
    # The sign of an axis is arbitrary, so it is fixed here, and by one rank for all.
    axes = team.broadcast(axes[:2] * np.sign(axes[[0, 1], np.abs(axes[:2]).argmax(axis=1)])[:, None])
    variances = np.square(spreads / (spreads[0] or 1))

    @np.errstate(over="ignore", invalid="ignore")
    def project(rows: Floats) -> Floats:
        plane = np.empty((len(rows), 2))
        for tile in tiles(rows):
            np.matmul(rows[tile] - mean, axes.T, out=plane[tile])
        return plane

    return project, variances[:2] / (variances.sum() or 1)


def landmark_plane(among: Floats, to_landmarks: Floats) -> Floats:
    """Place points in a plane from their distances to a few landmarks, and those among the landmarks.

    This is classical scaling of the landmarks, extended linearly to the other points.
    """
    squared = np.square(among, dtype=np.float64)
    means = squared.mean(axis=0)
    values, vectors = np.linalg.eigh((means + means[:, None] - squared - means.mean()) / 2)
    axes = np.zeros((len(among), 2))
    for axis, (value, vector) in enumerate(zip(values[::-1][:2], vectors.T[::-1], strict=False)):
        if value > 1e-12 * values[-1]:
            axes[:, axis] = vector * np.sign(vector[np.abs(vector).argmax()]) / np.sqrt(value)
    return (means - np.square(to_landmarks, dtype=np.float64)) @ axes / 2


def find_view(team: Team, plane: Floats) -> tuple[Floats, int]:
    """The (low, high) of x and of y to show, and the number of far points outside them. Collective."""
    sample = team.concatenate(plane[sample_rows(team, len(plane), _SAMPLE_ROWS)]).astype(np.float64)
    view, inside = np.empty((2, 2)), np.ones(len(plane), bool)
    for axis, values in enumerate(plane.T):
        low = np.quantile(sample[:, axis], 0.005, method="higher")
        high = np.quantile(sample[:, axis], 0.995, method="lower")
        reach = _FAR * (high - low) if high > low else np.inf
        near = (low - reach <= values) & (values <= high + reach)
        inside &= near
        least = float(team.min(float(values.min(initial=np.inf, where=near))))
        most = float(team.max(float(values.max(initial=-np.inf, where=near))))
        margin = 0.02 * (most - least) or 0.5 * max(1, abs(least))
        view[axis] = least - margin, most + margin
    return view, int(team.sum(len(plane) - np.count_nonzero(inside)))


@np.errstate(over="ignore", invalid="ignore")
def rasterize(team: Team, plane: Floats, labels: Ints, view: Floats, shape: tuple[int, int]) -> Raster:
    """Gather all ranks' points into pixels, of `shape` (height, width). Collective."""
    height, width = shape
    draws = lottery(team, len(plane))
    top, counts = np.zeros(height * width + 1, np.int64), np.zeros(height * width + 1, np.int64)
    for rows in tiles(plane):
        x, y = ((plane[rows, axis] - low) / (high - low) for axis, (low, high) in enumerate(view))
        inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        pixels = np.where(inside, np.floor(y * height) * width + np.floor(x * width), -1).astype(np.intp)
        priority = (draws[rows] * (1 << 22)).astype(np.int64) * (labels[rows] >= 0)
        np.maximum.at(top, pixels, priority << _LABEL_BITS | labels[rows] + np.int64(1))
        np.add.at(counts, pixels, 1)
    shown = (team.max(top[:-1]) & (1 << _LABEL_BITS) - 1) - 1
    return Raster(shown.reshape(shape), team.sum(counts[:-1]).reshape(shape))
