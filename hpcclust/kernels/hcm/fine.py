"""The second filter: float32 products in the frame, with a bound on their rounding."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.hcm.coarse import Frame
from hpcclust.kernels.hcm.tiles import GROUP, TILE, rank_centers, squared_lengths
from hpcclust.kernels.jit import inline
from hpcclust.kernels.lanes import Lanes, convert, load, minimum, square_root, where
from hpcclust.kernels.shuffles import join, store_columns
from hpcclust.kernels.sums import SPAN, load_span

ROUND_UP = 1 + 2.0**-20
ROUND_DOWN = 1 - 2.0**-20
"""Factors that more than make up for a few float32 roundings."""

FAR = 1e15
"""A distance that stands for anything larger, whose square could overflow."""
_UNDERFLOW = 1e-25


class FineCenters(NamedTuple):
    """A squared distance is |x|^2 + x . factors + offset."""

    factors: Floats
    offsets: Floats
    reach: Floats
    """One value: no centre lies farther from the origin."""
    error: float
    """A squared distance is off by at most this times (|x| + |centre|)^2."""


def empty_fine(n_centers: int, n_columns: int) -> FineCenters:
    n_groups = -(-n_centers // GROUP)
    factors = np.zeros((n_groups, n_columns, GROUP), np.float32)
    offsets = np.full(n_groups * GROUP, FAR**2, np.float32)
    return FineCenters(factors, offsets, np.zeros(1), 1.05 * np.expm1((n_columns + 10) * 2.0**-24))


@inline
def set_fine(fine: FineCenters, center: int, framed: Floats, length: float) -> None:
    is_near = length < 10 * FAR
    for column in range(fine.factors.shape[1]):
        fine.factors[center // GROUP, column, center % GROUP] = -2 * framed[column] if is_near else 0
    fine.offsets[center] = length**2 if is_near else FAR**2


@inline
def set_reach(fine: FineCenters, n_centers: int) -> None:
    largest = 0.0
    for center in range(n_centers):
        largest = max(largest, fine.offsets[center])
    fine.reach[0] = np.sqrt(largest)


@inline
def _two_rows(points: Points, rows: Ints, place: int, column: int, frame: Frame) -> Lanes:
    origin = load(frame.origin, column, SPAN)
    values = join(load_span(points, rows[place], column), load_span(points, rows[place + 1], column))
    return convert((values - join(origin, origin)) * frame.scale, np.float32)


@inline
def scan_fine(
    points: Points, rows: Ints, frame: Frame, fine: FineCenters, tile: Floats
) -> tuple[Lanes, Lanes]:
    """The likely centres of the first `TILE` of `rows`, and their slacks, which may be NaN."""
    for first in range(0, TILE, 16):
        for column in range(0, points.shape[1], SPAN):
            vectors = (
                _two_rows(points, rows, first, column, frame),
                _two_rows(points, rows, first + 2, column, frame),
                _two_rows(points, rows, first + 4, column, frame),
                _two_rows(points, rows, first + 6, column, frame),
                _two_rows(points, rows, first + 8, column, frame),
                _two_rows(points, rows, first + 10, column, frame),
                _two_rows(points, rows, first + 12, column, frame),
                _two_rows(points, rows, first + 14, column, frame),
            )
            store_columns(tile, column * TILE + first, TILE, vectors)
    lengths = squared_lengths(tile, points.shape[1])
    labels, best, second = rank_centers(tile, fine.factors, fine.offsets, np.float32(FAR**2))
    best, second = best + lengths, second + lengths
    # Only centres within the second distance matter, and those lie near the origin if the point does.
    radius = square_root(lengths)
    extent = radius + minimum(radius + square_root(second), fine.reach[0])
    error = extent * extent * fine.error + _UNDERFLOW
    slacks = square_root(second - error) * ROUND_DOWN - square_root(best + error) * ROUND_UP
    return labels, where(lengths + best < (FAR / 10) ** 2, slacks, 0)
