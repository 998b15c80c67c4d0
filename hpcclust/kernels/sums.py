"""Sums of floats that do not depend on the order of their terms.

A term is cut into integer limbs, each counting one power of two. Integers add exactly, so threads
and ranks may share the terms in any way, and a term can be taken out again. A sum is rounded once,
when it is read, and then equals `math.fsum` of its terms.

Many sums side by side use the few limbs that their terms can reach (`limb_units`, `add_lanes`).
A lone sum has limbs for every size of term (`LONE_UNITS`, `add_terms`).
"""

import math

import numpy as np

from hpcclust.arrays import Array, Floats, Ints, Points
from hpcclust.kernels.jit import inline, kernel, subroutine
from hpcclust.kernels.lanes import (
    Lanes,
    convert,
    highest,
    load,
    lowest,
    magnitude,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from hpcclust.kernels.shuffles import load_first, prefetch, reinterpret, store_first, to_float, total

SPAN = 8
"""Columns that are handled at once. Rows of sums are padded to a multiple of it."""

LARGEST_SUM = 1e280
"""Callers keep sums and their terms below this."""

MOST_TERMS = 1 << 14

_AHEAD = 1024
_LONE_BITS = 27
LONE_UNITS = np.ldexp(1.0, np.arange(-1074, 1024, _LONE_BITS))
N_LONE_LIMBS = len(LONE_UNITS) - 1

_ROUNDER = 1.5 * 2.0**52
"""Adding this many units to a smaller number rounds it to whole units, which the low bits then count."""


def padded(count: int, multiple: int = SPAN) -> int:
    return -(-count // multiple) * multiple


def limb_units(finest: float, largest: float, n_terms: int) -> Floats:
    """What each limb counts, for terms up to `largest` with no bit below `finest`.

    There is one more unit than there are limbs: the last takes the carry when a sum is read.
    """
    width = min(50, 62 - n_terms.bit_length())
    low, high = math.frexp(max(finest, math.ulp(0.0)))[1] - 1, math.frexp(largest)[1]
    n_limbs = max(1, -((low - high) // width))
    return np.ldexp(1.0, low + width * np.arange(n_limbs + 1))


@inline
def add_lanes(limbs: Ints, index: int, stride: int, terms: Lanes, units: Floats) -> None:
    """Add a term to each of `SPAN` sums, whose limbs lie `stride` apart. Its negative undoes that."""
    for limb in range(len(units) - 2, -1, -1):
        rounder = _ROUNDER * units[limb]
        shifted = terms + rounder
        terms -= shifted - rounder
        counts = reinterpret(shifted, np.int64) - reinterpret(rounder, np.int64)
        store(limbs, index + limb * stride, load(limbs, index + limb * stride, SPAN) + counts)


@subroutine
def add_terms(limbs: Ints, terms: Floats, count: int) -> None:
    """Add up to `MOST_TERMS` terms to a lone sum. That uses up `terms`, which needs `SPAN` spare places."""
    store(terms, count, splat(0.0, SPAN))
    rounder = 0.0
    while True:
        # Rounded to the last bit of a much larger number, the terms add exactly. The rests go round again.
        leading, largest = splat(0.0, SPAN), splat(0.0, SPAN)
        for first in range(0, count, SPAN):
            rests = load(terms, first, SPAN)
            rounded = where(rounder > 0, (rests + rounder) - rounder, splat(0.0, SPAN))
            store(terms, first, rests - rounded)
            leading, largest = leading + rounded, maximum(magnitude(rests - rounded), largest)
        _add_term(limbs, total(leading))
        rounder = highest(largest) * (4 * MOST_TERMS)
        if not rounder > 0:
            return


@inline
def _add_term(limbs: Ints, term: float) -> None:
    word = reinterpret(term, np.int64)
    exponent = np.uint64((word >> 52) & 0x7FF)
    mantissa = (word & ((1 << 52) - 1)) | (np.int64(exponent > 0) << 52)
    mantissa = where(word < 0, -mantissa, mantissa)
    place = exponent - np.uint64(exponent > 0)
    limb, shift = place // np.uint64(_LONE_BITS), np.int64(place % np.uint64(_LONE_BITS))
    mask = (1 << _LONE_BITS) - 1
    upper = mantissa >> (_LONE_BITS - shift)
    limbs[limb] += (mantissa << shift) & mask
    limbs[limb + np.uint64(1)] += upper & mask
    limbs[limb + np.uint64(2)] += upper >> _LONE_BITS


@inline
def read_lanes(limbs: Ints, column: int, count: int, units: Floats, parts: Floats) -> tuple[Lanes, Lanes]:
    """The nearest floats to up to `SPAN` sums, and most of what is left over.

    `limbs` has a row for each limb, and the scratch array `parts` has `SPAN` values for each.
    """
    n_limbs, stride = limbs.shape
    width = (reinterpret(units[1] / units[0], np.int64) >> 52) - 1023
    carry = splat(0, SPAN)
    for limb in range(n_limbs):
        counts = load_first(limbs, limb * stride + column, count, SPAN) + carry
        carry = (counts + (1 << (width - 1))) >> width
        store(parts, limb * SPAN, to_float(counts - (carry << width)) * units[limb])
    # The parts do not overlap. Add them from the top until one no longer fits.
    nearest, rest, below = to_float(carry) * units[n_limbs], splat(0.0, SPAN), splat(0.0, SPAN)
    for limb in range(n_limbs - 1, -1, -1):
        part, exact = load(parts, limb * SPAN, SPAN), rest == 0
        below += where(exact, 0, part)
        before, nearest = nearest, where(exact, nearest + part, nearest)
        rest = where(exact, part - (nearest - before), rest)
    # What looked like a tie between two floats is decided by the parts below it.
    other = nearest + 2 * rest
    goes_on = (other - nearest == 2 * rest) & (where(rest > 0, below, 0 - below) > 0)
    return where(goes_on, other, nearest), where(goes_on, below - rest, below + rest)


def read_sums(limbs: Ints, units: Floats) -> Floats:
    """The nearest floats to sums whose limbs run along the first axis."""
    sums = np.empty(limbs.shape[1:])
    _read_sums(limbs.reshape(len(limbs), -1), units, np.empty(len(units) * SPAN), sums.reshape(-1))
    return sums


@kernel
def _read_sums(limbs: Ints, units: Floats, parts: Floats, sums: Floats) -> None:
    for column in range(0, len(sums), SPAN):
        count = len(sums) - column
        store_first(sums, column, count, read_lanes(limbs, column, count, units, parts)[0])


@inline
def load_span(points: Points, row: int, column: int) -> Lanes:
    """`SPAN` values of a row as they are stored, with 0 past its end."""
    n_columns = points.shape[1]
    return load_first(points, row * n_columns + column, n_columns - column, SPAN)


@inline
def stream_span(points: Points, row: int, column: int) -> Lanes:
    """`load_span` in a pass over all rows. The processor does not fetch ahead of a partial load by itself."""
    prefetch(points, row * points.shape[1] + column + _AHEAD)
    return load_span(points, row, column)


@kernel
def magnitude_range(start: int, stop: int, values: Array) -> tuple[float, float]:
    """The smallest magnitude above 0 (or infinity) and the largest, in part of a flat array."""
    largest = convert(splat(0.0, 32), values.dtype)
    smallest = largest + np.inf
    for index in range(start, stop, 32):
        whole = index + 32 <= stop
        sizes = magnitude(load(values, index, 32) if whole else load_first(values, index, stop - index, 32))
        smallest = minimum(where(sizes > 0, sizes, smallest), smallest)
        largest = maximum(sizes, largest)
    return np.float64(lowest(smallest)), np.float64(highest(largest))
