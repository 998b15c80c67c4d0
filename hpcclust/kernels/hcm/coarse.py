"""The first filter: points and centres rounded to int16, where distances are exact and cheap.

Rounding moves a point by a known amount at most, so the triangle inequality gives certain bounds.
"""

from typing import Any, NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.hcm.tiles import GROUP, TILE, rank_centers, squared_lengths
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import Lanes, convert, load, maximum, minimum, splat, square_root, where
from hpcclust.kernels.shuffles import (
    gather,
    join,
    prefetch,
    store_columns,
    store_first,
    to_float,
    to_pairs,
    total,
)
from hpcclust.kernels.sums import SPAN, stream_span

RADIUS = 31_000
"""The filter serves points this near to the frame's origin."""
_RIM = 32_000
"""Nothing is stored much farther out, so half of any squared distance fits an int32."""
_SERVED = (RADIUS + _RIM) // 2
_WORST = 3 * (_RIM + 500) ** 2 // 2
_FLOAT_ROUNDING = 0.05


class Frame(NamedTuple):
    """The filters see `(value - origin) * scale`. Both have the points' type."""

    origin: Floats
    scale: Any


class CoarseCenters(NamedTuple):
    """Half of a squared distance is |x|^2 / 2 + x . factors + offset."""

    factors: Ints
    offsets: Ints
    errors: Floats
    """How far rounding moved each centre."""
    lengths: Floats
    """Each centre's distance from the origin."""
    margins: Floats
    """By label, what a slack loses to the rounding of centres. It is infinite for one beyond the rim."""
    diameter: Floats
    """One value: no two centres are farther apart."""


def empty_coarse(n_centers: int, n_columns: int) -> CoarseCenters:
    n_groups = -(-n_centers // GROUP)
    factors = np.zeros((n_groups, (n_columns + 1) // 2, GROUP), np.int32)
    offsets = np.full(n_groups * GROUP, _WORST, np.int32)
    errors, lengths = np.zeros((2, n_centers))
    return CoarseCenters(factors, offsets, errors, lengths, np.zeros(n_centers, np.float32), np.zeros(1))


@inline
def set_coarse(coarse: CoarseCenters, center: int, framed: Floats, length: float) -> None:
    """A centre beyond the rim is pulled in to it, which brings it nearer to every point that is served."""
    pull = _RIM / max(length, _RIM)
    norm, error = 0.0, 0.0
    for pair in range(coarse.factors.shape[1]):
        first, second = framed[2 * pair] * pull, framed[2 * pair + 1] * pull
        low, high = np.rint(first), np.rint(second)
        coarse.factors[center // GROUP, pair, center % GROUP] = (int(-low) & 0xFFFF) | (int(-high) << 16)
        norm += low * low + high * high
        error += (low - first) ** 2 + (high - second) ** 2
    coarse.offsets[center] = int(norm) // 2
    coarse.errors[center], coarse.lengths[center] = np.sqrt(error), length


@inline
def set_margins(coarse: CoarseCenters) -> None:
    largest, longest = 0.0, 0.0
    for center in range(len(coarse.errors)):
        largest, longest = max(largest, coarse.errors[center]), max(longest, coarse.lengths[center])
    for center in range(len(coarse.errors)):
        is_within = coarse.lengths[center] <= _RIM
        coarse.margins[center] = largest + coarse.errors[center] + _FLOAT_ROUNDING if is_within else np.inf
    coarse.diameter[0] = 2 * (min(longest, _RIM) + largest) + 1


@kernel
def round_points(start: int, stop: int, points: Points, frame: Frame, pairs: Ints) -> None:
    """A point that the filter does not serve is stored as one on the rim."""
    n_pairs = pairs.shape[1]
    for row in range(start, stop):
        squares = splat(np.float32(0), SPAN)
        for column in range(0, points.shape[1], SPAN):
            values = (stream_span(points, row, column) - load(frame.origin, column, SPAN)) * frame.scale
            clipped = maximum(minimum(convert(values, np.float32), _RIM), -_RIM)
            squares += clipped * clipped
            store_first(pairs, row * n_pairs + column // 2, n_pairs - column // 2, to_pairs(clipped))
        if total(squares) > RADIUS**2:
            for pair in range(n_pairs):
                pairs[row, pair] = 0 if pair else _RIM


@inline
def _two_rows(pairs: Ints, rows: Ints, place: int, column: int) -> Lanes:
    width = pairs.shape[1]
    if width > 2:
        prefetch(pairs, rows[place + TILE] * width + column)
        prefetch(pairs, rows[place + TILE + 1] * width + column)
    return join(
        load(pairs, rows[place] * width + column, 8), load(pairs, rows[place + 1] * width + column, 8)
    )


@inline
def scan_coarse(pairs: Ints, rows: Ints, coarse: CoarseCenters, tile: Ints) -> tuple[Lanes, Lanes]:
    """The likely centres of the first `TILE` of `rows`, and their slacks. It reads past the end of a row."""
    for first in range(0, TILE, 16):
        for column in range(0, pairs.shape[1], 8):
            vectors = (
                _two_rows(pairs, rows, first, column),
                _two_rows(pairs, rows, first + 2, column),
                _two_rows(pairs, rows, first + 4, column),
                _two_rows(pairs, rows, first + 6, column),
                _two_rows(pairs, rows, first + 8, column),
                _two_rows(pairs, rows, first + 10, column),
                _two_rows(pairs, rows, first + 12, column),
                _two_rows(pairs, rows, first + 14, column),
            )
            store_columns(tile, column * TILE + first, TILE, vectors)
    lengths = squared_lengths(tile, pairs.shape[1])
    labels, best, second = rank_centers(tile, coarse.factors, coarse.offsets, np.int32(_WORST))
    # Both halves were rounded down.
    upper = square_root(to_float(best + (lengths >> 1) + 1) * 2)
    lower = square_root(to_float(maximum(second + (lengths >> 1), 0)) * 2)
    # Rounding moved the point by half of `diagonal` at most. That changes both distances, but their
    # difference less so if the centres are near each other (the Dunkl-Williams inequality).
    diagonal, diameter = np.sqrt(2 * pairs.shape[1]), coarse.diameter[0]
    margins = diagonal * diameter / maximum(lower + upper - (diagonal + 2), diameter) + gather(
        coarse.margins, labels
    )
    return labels, where(lengths < _SERVED**2, lower - upper - margins, 0)
