"""Finding equal points."""

import numpy as np

from hpcclust.analysis.verify.claims import Claims
from hpcclust.arrays import Array, Bools, Floats, Ints


def merge_copies(points: Floats, claims: Claims) -> tuple[Floats, Claims]:
    """Let the first of equal points with equal claims stand for all: a tree cannot split a pile."""
    if np.diff(np.sort(fingerprints(points))).all():
        return points, claims
    order, repeats = group_copies(points)
    for values in (claims.labels, claims.core):
        repeats[1:] &= values[order[1:]] == values[order[:-1]]
    starts = np.flatnonzero(~repeats)
    rows = np.minimum.reduceat(claims.rows[order], starts)
    weights = np.add.reduceat(claims.weights[order], starts)
    return points[order[starts]], claims.take(order[starts])._replace(rows=rows, weights=weights)


def group_copies(points: Floats) -> tuple[Ints, Bools]:
    """An order that has equal points side by side, and for each place whether it repeats the one before."""
    order = np.argsort(fingerprints(points))
    repeats = np.zeros(len(points), bool)
    repeats[1:] = True
    for column in points.T:
        values = column[order]
        repeats[1:] &= values[1:] == values[:-1]
    return order, repeats


def fingerprints(points: Floats) -> Array:
    """A 64-bit number for each row, the same for equal rows and all but never for others."""
    prints = np.zeros(len(points), np.uint64)
    for column in points.T:
        prints ^= np.add(column, 0, dtype=np.float64).view(np.uint64)  # Adding 0 turns -0 into 0.
        prints ^= prints >> 32
        prints *= np.uint64(0x9E3779B97F4A7C15)
        prints ^= prints >> 29
    return prints
