"""Synthetic points with their true labels. A row's values do not depend on who generates it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from hpcclust.arrays import Floats, Ints
from hpcclust.errors import InputError

Sampler = Callable[[Generator, int], tuple[Floats, Ints]]
"""Draws so many points and their labels."""

_TILE = 2**16
"""Values that come from one random stream."""


def generate(
    kind: str, n: int, d: int, seed: int = 0, rows: range | None = None, **shape: Any
) -> tuple[Floats, Ints]:
    """Some consecutive rows (by default all) of an n x d data set, and their labels, with -1 for noise.

    `shape` holds `n_clusters` and `spread` for blobs, and `side` for uniform and walks.
    """
    sample = _sampler(kind, n, d, seed, **shape)
    rows = range(n) if rows is None else rows
    points, truth = np.empty((len(rows), d)), np.empty(len(rows), np.int32)
    step = max(1, _TILE // d)
    for start in range(rows.start - rows.start % step, rows.stop, step):
        drawn, labels = sample(_stream(seed, 1 + start // step), step)
        first, last = max(start, rows.start), min(start + step, rows.stop)
        points[first - rows.start : last - rows.start] = drawn[first - start : last - start]
        truth[first - rows.start : last - rows.start] = labels[first - start : last - start]
    return points, truth


@lru_cache(maxsize=1)
def _sampler(kind: str, n: int, d: int, seed: int, **shape: Any) -> Sampler:
    return KINDS[kind](_stream(seed, 0), n, d, **shape)


def _stream(seed: int, number: int) -> Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number,)))


def _blobs(layout: Generator, n: int, d: int, n_clusters: int = 8, spread: float = 10.0) -> Sampler:
    centers = layout.normal(0, spread, (n_clusters, d))

    def sample(random: Generator, count: int) -> tuple[Floats, Ints]:
        labels = random.integers(n_clusters, size=count)
        return random.standard_normal((count, d)) + centers.take(labels, axis=0), labels

    return sample


def _uniform(layout: Generator, n: int, d: int, side: float = 1.0) -> Sampler:
    return lambda random, count: (random.random((count, d)) * side, np.zeros(count, np.int32))


def _walks(layout: Generator, n: int, d: int, side: float = 1e5) -> Sampler:
    n_walks, n_steps = 10, max(1, round(n * 0.99 / 1000))  # That puts 100 points at a step, on average.
    scales = layout.choice([1.0, 2.0, 4.0], n_walks)
    starts = layout.uniform(0, side, (n_walks, 1, d))
    free = starts + 25 * scales[:, None, None] * layout.standard_normal((n_walks, n_steps, d)).cumsum(axis=1)
    stops = (side - np.abs(free % (2 * side) - side)).reshape(-1, d)  # Walks bounce off the cube's walls.

    def sample(random: Generator, count: int) -> tuple[Floats, Ints]:
        picks = random.integers(len(stops), size=count)
        labels = picks // n_steps
        points = stops.take(picks, axis=0) + random.standard_normal((count, d)) * (50 * scales[labels, None])
        return _with_noise(random, points, labels, 0.01, side)

    return sample


_CURVES: list[tuple[Callable[[Floats], Any], float]] = [
    (lambda t: 22 + 72j + 17 * np.exp(2j * np.pi * t), 2.2),  # A ring,
    (lambda t: 22 + 72j + 0 * t, 7.5),  # the disc inside it,
    (lambda t: 63 + 70j + 16 * np.exp(1j * np.pi * t), 2.2),  # two arcs that hook into each other,
    (lambda t: 79 + 76j - 16 * np.exp(1j * np.pi * t), 2.2),
    (lambda t: 6 + 42 * t + 1j * (36 + 7 * np.sin(3 * np.pi * t)), 2.2),  # a wave,
    (lambda t: 8 + 38 * t + 11j, 4.0),  # a bar
    (
        lambda t: 75 + 27j + 20 * np.sqrt(0.04 + t) * np.exp(3.4j * np.pi * np.sqrt(0.04 + t)),
        2.0,
    ),  # and a spiral.
]
"""Paths in a square of side 100, as complex numbers for t from 0 to 1, and the radius of their strokes."""
_CURVE_SHARES = np.array([0.19, 0.08, 0.10, 0.10, 0.13, 0.15, 0.25])


def _shapes(layout: Generator, n: int, d: int) -> Sampler:
    if d < 2:
        raise InputError("shapes need at least 2 columns")

    def sample(random: Generator, count: int) -> tuple[Floats, Ints]:
        labels = random.choice(len(_CURVES), count, p=_CURVE_SHARES)
        along, area, turn = random.random((3, count))
        plane = np.sqrt(area) * np.exp(2j * np.pi * turn)
        for label, (path, radius) in enumerate(_CURVES):
            members = labels == label
            plane[members] = path(along[members]) + radius * plane[members]
        flat, truth = _with_noise(random, np.column_stack([plane.real, plane.imag]), labels, 0.03, 100)
        return np.hstack([flat, random.random((count, d - 2))]), truth

    return sample


def _with_noise(
    random: Generator, points: Floats, labels: Ints, share: float, side: float
) -> tuple[Floats, Ints]:
    noise = np.flatnonzero(random.random(len(points)) < share)
    points[noise], labels[noise] = random.uniform(0, side, (len(noise), points.shape[1])), -1
    return points, labels


KINDS: dict[str, Callable[..., Sampler]] = {
    "blobs": _blobs,
    "uniform": _uniform,
    "walks": _walks,
    "shapes": _shapes,
}
