"""A float32 filter that finds the nearest centre of a tile of points, with bounds that are certain.

Points and centres are first moved to an origin among the data and scaled to about 1. A tile holds
its points column by column, so that vector lanes run over points whatever the dimension.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba import config

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.jit import inline, subroutine
from hpcclust.kernels.lanes import (
    Lanes,
    convert,
    load,
    maximum,
    minimum,
    multiply_add,
    splat,
    square_root,
    where,
)
from hpcclust.kernels.shuffles import join, store_columns
from hpcclust.kernels.sums import SPAN, load_span

TILE = 64 if "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features().flatten()) else 16
"""Points in a tile: their sums for `GROUP` centres fill half of the vector registers."""
GROUP = 4

ROUND_UP = 1 + 2.0**-20
ROUND_DOWN = 1 - 2.0**-20
"""Factors that more than make up for a few float32 roundings."""

_FAR = 1e30
"""A squared distance that stands for anything larger, which could overflow."""
_UNDERFLOW = 1e-30


class Frame(NamedTuple):
    """The filter sees `(value - origin) * scale`. Both have the points' type."""

    origin: Floats
    scale: Any
    """A power of two."""


class Filter(NamedTuple):
    """Centres in the frame, in groups: a squared distance is |x|^2 + x . factors + norm."""

    factors: Floats
    norms: Floats
    reach: Floats
    """One value: no centre that is in range lies farther from the origin."""
    error: float
    """A squared distance is off by at most this times (|x| + |centre|)^2."""


def empty_filter(n_centers: int, n_columns: int) -> Filter:
    n_groups = -(-n_centers // GROUP)
    factors = np.zeros((n_groups, n_columns, GROUP), np.float32)
    norms = np.full(n_groups * GROUP, _FAR, np.float32)
    return Filter(factors, norms, np.zeros(1), 1.05 * np.expm1((n_columns + 8) * 2.0**-24))


@subroutine
def fill_filter(sieve: Filter, frame: Frame, centers: Floats) -> None:
    reach = 0.0
    for center in range(len(centers)):
        factors, norm = sieve.factors[center // GROUP, :, center % GROUP], 0.0
        for column in range(len(factors)):
            value = (centers[center, column] - frame.origin[column]) * frame.scale
            factors[column] = -2 * value
            norm += value * value
        if norm < 100 * _FAR:
            reach = max(reach, norm)
        else:
            norm = _FAR
            for column in range(len(factors)):
                factors[column] = 0
        sieve.norms[center] = norm
    sieve.reach[0] = np.sqrt(reach)


@inline
def _framed_pair(points: Points, rows: Ints, place: int, column: int, frame: Frame) -> Lanes:
    origin = load(frame.origin, column, SPAN)
    pair = join(load_span(points, rows[place], column), load_span(points, rows[place + 1], column))
    return convert((pair - join(origin, origin)) * frame.scale, np.float32)


@inline
def pack(points: Points, rows: Ints, frame: Frame, tile: Floats) -> None:
    """Fill a tile with the first `TILE` of `rows`."""
    for first in range(0, TILE, 16):
        for column in range(0, points.shape[1], SPAN):
            pairs = (
                _framed_pair(points, rows, first, column, frame),
                _framed_pair(points, rows, first + 2, column, frame),
                _framed_pair(points, rows, first + 4, column, frame),
                _framed_pair(points, rows, first + 6, column, frame),
                _framed_pair(points, rows, first + 8, column, frame),
                _framed_pair(points, rows, first + 10, column, frame),
                _framed_pair(points, rows, first + 12, column, frame),
                _framed_pair(points, rows, first + 14, column, frame),
            )
            store_columns(tile, column * TILE + first, TILE, pairs)


@inline
def keep_nearest(
    ranking: tuple[Lanes, Lanes, Lanes], distance: Lanes, center: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Update (nearest centre, its distance, the next distance). A tie goes to the earlier call."""
    label, best, second = ranking
    return (
        where(distance < best, center, label),
        minimum(distance, best),
        minimum(maximum(distance, best), second),
    )


@inline
def scan(tile: Floats, sieve: Filter) -> tuple[Lanes, Lanes]:
    """Each point's likely centre, and its slack: every other centre is farther by at least that.

    A slack that is not above 0, NaN included, marks a close call.
    """
    n_groups, n_columns, _ = sieve.factors.shape
    length = splat(np.float32(0), TILE)
    for column in range(n_columns):
        values = load(tile, column * TILE, TILE)
        length = multiply_add(values, values, length)
    ranking = (splat(np.int32(0), TILE), splat(np.float32(_FAR), TILE), splat(np.float32(_FAR), TILE))
    for group in range(n_groups):
        center = group * GROUP
        first, second = splat(sieve.norms[center], TILE), splat(sieve.norms[center + 1], TILE)
        third, fourth = splat(sieve.norms[center + 2], TILE), splat(sieve.norms[center + 3], TILE)
        for column in range(n_columns):
            values = load(tile, column * TILE, TILE)
            first = multiply_add(values, sieve.factors[group, column, 0], first)
            second = multiply_add(values, sieve.factors[group, column, 1], second)
            third = multiply_add(values, sieve.factors[group, column, 2], third)
            fourth = multiply_add(values, sieve.factors[group, column, 3], fourth)
        ranking = keep_nearest(keep_nearest(ranking, first, center), second, center + 1)
        ranking = keep_nearest(keep_nearest(ranking, third, center + 2), fourth, center + 3)
    return ranking[0], _slack(length, ranking[1] + length, ranking[2] + length, sieve)


@inline
def _slack(length: Lanes, best: Lanes, second: Lanes, sieve: Filter) -> Lanes:
    # Only centres within the second distance matter, and those lie near the origin if the point does.
    radius = square_root(length)
    extent = radius + minimum(radius + square_root(second), sieve.reach[0])
    error = extent * extent * sieve.error + _UNDERFLOW
    slack = square_root(second - error) * ROUND_DOWN - square_root(best + error) * ROUND_UP
    return where(length + best < _FAR / 100, slack, 0)
