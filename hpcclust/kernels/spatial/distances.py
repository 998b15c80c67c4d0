"""The one set of distance functions.

`distance` is the definition: float64 arithmetic in column order. The `screen` functions work on WIDTH
points at once in the data's own precision and leave out the square root. What they give is compared
with an inner and an outer limit, which allow for every rounding; between the two, `distance` decides.

Points with many columns are first compared as int16, which is twice as fast and rules out most pairs.

Points are stored by column, with at least WIDTH spare places after the last.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from hpcclust.arrays import Array, Floats, Ints
from hpcclust.kernels.integers import unsigned
from hpcclust.kernels.jit import inline
from hpcclust.kernels.lanes import (
    Lanes,
    bits,
    convert,
    first_bit,
    load,
    magnitude,
    maximum,
    minimum,
    multiply_add,
    splat,
    where,
)
from hpcclust.kernels.shuffles import dot_add

WIDTH = 32
"""Points in a leaf, lanes in a vector and bits in a mask."""
EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(3)
LONGEST_SKETCH = 46_000
"""In steps. The square of a distance between sketched points must fit int32."""
_COLUMNS_PER_LOOK = 16

Four = tuple[int, int, int, int]


class Space(NamedTuple):
    norm: int
    periods: Floats
    """One for each column, infinite for an open one; empty without a box. No column spans more."""
    relative_error: float
    absolute_error: float
    underflow: float


class Sketch(NamedTuple):
    """The points clipped and turned, which brings none of them farther apart, and rounded to a grid."""

    pairs: Ints
    """Laid out like the columns, with two int16 columns in each int32; no rows if there is no sketch."""
    frame: Floats
    """The grid's origin, and then the mirrors whose reflections turn it, each of squared length 2 or 0."""
    step: float


class Stored(Protocol):
    @property
    def columns(self) -> Floats: ...
    @property
    def sketch(self) -> Sketch: ...


class Ball(NamedTuple):
    radius: float
    exact: float
    """The largest sum over the columns that `distance` turns into the radius or less."""
    inner: float
    outer: float


def make_space(norm: int, periods: Floats, n_columns: int, dtype: np.dtype) -> Space:
    precision = np.finfo(dtype)
    rounding = float(precision.eps)
    # Going round the box subtracts from the period, so the error is in proportion to that.
    wrapping = 2 * rounding * math.fsum(periods[np.isfinite(periods)])
    return Space(norm, periods, (n_columns + 4) * rounding, wrapping, float(precision.tiny))


def make_ball(space: Space, radius: float, dtype: np.dtype) -> Ball:
    inner = max(radius * (1 - space.relative_error) - space.absolute_error, 0.0)
    inner = (inner * inner if space.norm == EUCLIDEAN else inner) - space.underflow
    exact = _largest_square(radius) if space.norm == EUCLIDEAN else radius
    return Ball(radius, exact, min(inner, float(np.finfo(dtype).max) / 2), outer_limit(space, radius))


def _largest_square(radius: float) -> float:
    square = radius * radius
    while math.sqrt(square) > radius:
        square = math.nextafter(square, 0)
    while square < math.inf and math.sqrt(math.nextafter(square, math.inf)) <= radius:
        square = math.nextafter(square, math.inf)
    return square


@inline
def outer_limit(space: Space, radius: float) -> float:
    """Whatever screens above this lies beyond the radius."""
    reach = radius * (1 + space.relative_error) + space.absolute_error
    return (reach * reach if space.norm == EUCLIDEAN else reach) + space.underflow


@inline
def rival_limit(space: Space, screened: float) -> float:
    """Whatever screens above this is farther than a point that screened as given."""
    padded = np.float64(screened) + space.underflow
    length = math.sqrt(padded) if space.norm == EUCLIDEAN else padded
    return outer_limit(space, length * (1 + 2 * space.relative_error) + space.absolute_error)


@inline
def _gap(space: Space, column: int, difference: Lanes) -> Lanes:
    gap = magnitude(difference)
    return minimum(space.periods[column] - gap, gap) if len(space.periods) else gap


@inline
def _add_exactly(space: Space, column: int, total: Lanes, difference: Lanes) -> Lanes:
    gap = _gap(space, column, difference)
    if space.norm == CHEBYSHEV:
        return maximum(total, gap)
    return total + (gap * gap if space.norm == EUCLIDEAN else gap)


@inline
def distance(space: Space, queries: Floats, query: int, targets: Floats, target: int) -> float:
    total = 0.0
    for column in range(len(targets)):
        difference = np.float64(queries[column, unsigned(query)]) - targets[column, unsigned(target)]
        total = _add_exactly(space, column, total, difference)
    return math.sqrt(total) if space.norm == EUCLIDEAN else total


@inline
def _within_exactly(
    space: Space, ball: Ball, queries: Floats, query: int, targets: Floats, start: int
) -> int:
    """The mask of the targets from `start` whose `distance` is within the ball."""
    total = splat(0.0, WIDTH)
    for column in range(len(targets)):
        block = convert(load(targets, column * targets.shape[1] + start, WIDTH), np.float64)
        total = _add_exactly(space, column, total, block - queries[column, unsigned(query)])
    return bits(total <= ball.exact)


@inline
def _is_plain(space: Space) -> bool:
    return space.norm == EUCLIDEAN and len(space.periods) == 0


@inline
def _add_gap(norm: int, total: Lanes, gap: Lanes) -> Lanes:
    if norm == EUCLIDEAN:
        return multiply_add(gap, gap, total)
    return total + gap if norm == MANHATTAN else maximum(total, gap)


@inline
def _add_square(_space: Space, _column: int, total: Lanes, difference: Lanes) -> Lanes:
    return dot_add(difference, difference, total)


@inline
def _add_any(space: Space, column: int, total: Lanes, difference: Lanes) -> Lanes:
    return _add_gap(space.norm, total, _gap(space, column, difference))


def _summing(add: Callable[[Space, int, Lanes, Lanes], Lanes]) -> Callable[..., Lanes]:
    @inline
    def sum_four(space: Space, queries: Array, at: Four, targets: Array, start: int, limit: float) -> Lanes:
        first = second = third = fourth = splat(targets.dtype.type(0), WIDTH)
        column = 0
        while True:
            stop = minimum(column + _COLUMNS_PER_LOOK, len(targets))
            while column < stop:
                block, row = load(targets, column * targets.shape[1] + start, WIDTH), unsigned(column)
                first = add(space, column, first, block - queries[row, unsigned(at[0])])
                second = add(space, column, second, block - queries[row, unsigned(at[1])])
                third = add(space, column, third, block - queries[row, unsigned(at[2])])
                fourth = add(space, column, fourth, block - queries[row, unsigned(at[3])])
                column += 1
            if column == len(targets) or _all_above((first, second, third, fourth), limit):
                return first, second, third, fourth

    return sum_four


_sum_squares, _sum_any = _summing(_add_square), _summing(_add_any)


@inline
def _all_above(sums: Lanes, limit: float) -> bool:
    return not bits(minimum(minimum(sums[0], sums[1]), minimum(sums[2], sums[3])) <= limit)


@inline
def _sketch_rules_out(
    space: Space, queries: Sketch, at: Four, targets: Sketch, start: int, limit: float
) -> bool:
    # Rounding moves a difference by up to one step, and a borrow between the halves of a pair by another.
    reach, blur = math.sqrt(limit) / targets.step, 2.01 * math.sqrt(2 * len(targets.pairs))
    if not blur < reach < LONGEST_SKETCH - blur:
        return False
    steps = (reach + blur) ** 2
    return _all_above(_sum_squares(space, queries.pairs, at, targets.pairs, start, steps), steps)


@inline
def screen_four(space: Space, queries: Stored, at: Four, targets: Stored, start: int, limit: float) -> Lanes:
    """Four queries against the WIDTH targets from `start`. Four share each load and fill the pipeline.

    Where all of them are above the limit, the values mean no more than that.
    """
    if not _is_plain(space):
        return _sum_any(space, queries.columns, at, targets.columns, start, limit)
    if len(targets.sketch.pairs) and _sketch_rules_out(
        space, queries.sketch, at, targets.sketch, start, limit
    ):
        far = splat(targets.columns.dtype.type(np.inf), WIDTH)
        return far, far, far, far
    return _sum_squares(space, queries.columns, at, targets.columns, start, limit)


@inline
def take_four(start: int, lanes: int) -> tuple[Four, int]:
    """The places of a mask's four lowest bits, and the other bits.

    The first place stands in for a bit that does not exist.
    """
    second = lanes & (lanes - 1)
    third = second & (second - 1)
    fourth = third & (third - 1)
    places = (
        start + first_bit(lanes),
        start + first_bit(where(second != 0, second, lanes)),
        start + first_bit(where(third != 0, third, lanes)),
        start + first_bit(where(fourth != 0, fourth, lanes)),
    )
    return places, fourth & (fourth - 1)


@inline
def _below(screened: Lanes, limit: float, wanted: int) -> Four:
    return (
        bits(screened[0] <= limit) & wanted,
        bits(screened[1] <= limit) & wanted,
        bits(screened[2] <= limit) & wanted,
        bits(screened[3] <= limit) & wanted,
    )


@inline
def within_four(
    space: Space, ball: Ball, queries: Stored, at: Four, targets: Stored, start: int, wanted: int
) -> Four:
    """For four queries, the masks of the wanted targets from `start` that lie within the ball. Exact."""
    screened = screen_four(space, queries, at, targets, start, ball.outer)
    hits = _below(screened, ball.outer, wanted)
    sure = _below(screened, ball.inner, wanted)
    if hits[0] + hits[1] + hits[2] + hits[3] == sure[0] + sure[1] + sure[2] + sure[3]:
        return hits
    for slot in range(4):
        settled = hits[0] & _within_exactly(space, ball, queries.columns, at[slot], targets.columns, start)
        hits = (hits[1], hits[2], hits[3], settled)
    return hits


@inline
def _screen_box(
    space: Space, plain: bool, farthest: bool, queries: Floats, start: int, boxes: Floats, node: int
) -> Lanes:
    total = splat(queries.dtype.type(0), WIDTH)
    for column in range(len(queries)):
        block = load(queries, column * queries.shape[1] + start, WIDTH)
        low, high = boxes[unsigned(node), column, 0], boxes[unsigned(node), column, 1]
        difference = block - minimum(maximum(block, low), high)
        if plain:
            total = multiply_add(difference, difference, total)
            continue
        near, far = magnitude(difference), maximum(block - low, high - block)
        if len(space.periods):
            period = space.periods[column]
            near, far = minimum(period - far, near), minimum(period - near, far)
        total = _add_gap(space.norm, total, far if farthest else near)
    return total


@inline
def screen_box(space: Space, queries: Floats, start: int, boxes: Floats, node: int) -> Lanes:
    """The WIDTH queries from `start` against the nearest place in a node's box."""
    if _is_plain(space):
        return _screen_box(space, True, False, queries, start, boxes, node)
    return _screen_box(space, False, False, queries, start, boxes, node)


@inline
def screen_far_corner(space: Space, queries: Floats, start: int, boxes: Floats, node: int) -> Lanes:
    """As `screen_box`, against the farthest place."""
    return _screen_box(space, False, True, queries, start, boxes, node)
