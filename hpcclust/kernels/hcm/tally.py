"""The sums of the clusters and the objective, which follow the labels exactly."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import convert, load, splat, where
from hpcclust.kernels.shuffles import fused_multiply_add, prefetch, total
from hpcclust.kernels.sums import SPAN, add_lanes, add_terms, load_span

_PLACES = np.arange(SPAN)


class Block(NamedTuple):
    """A rank's points and what is known of them. A label equal to the number of centres means none."""

    points: Points
    weights: Floats
    """Empty if every weight is 1."""
    pairs: Ints
    """The points as the coarse filter sees them."""
    labels: Ints
    slacks: Floats
    """Every other centre is farther than a point's own by at least this much, in the frame."""


@inline
def weight_of(block: Block, row: int) -> float:
    return block.weights[np.uint64(row)] if len(block.weights) else 1.0


@inline
def prefetch_row(points: Points, row: int) -> None:
    n_columns = points.shape[1]
    for column in range(0, n_columns, 64 // points.itemsize):
        prefetch(points, row * n_columns + column)
    # A partial load waits for the memory under its unused lanes too.
    prefetch(points, row * n_columns + (n_columns | (SPAN - 1)))


@inline
def squared_distance(points: Points, row: int, centers: Floats, center: int) -> float:
    squares = splat(0.0, SPAN)
    for column in range(0, points.shape[1], SPAN):
        values = convert(load_span(points, row, column), np.float64)
        gaps = values - load(centers, center * centers.shape[1] + column, SPAN)
        squares += gaps * gaps
    return total(squares)


@inline
def streamed_distance(block: Block, row: int, centers: Floats) -> float:
    """A row's squared distance to its centre, in a pass over all rows."""
    prefetch_row(block.points, row + (128 if block.points.shape[1] < 32 else 8))
    return squared_distance(block.points, row, centers, block.labels[np.uint64(row)])


@inline
def add_point(points: Points, row: int, weight: float, sums: Ints, units: Floats, label: int) -> None:
    """`sums` holds limbs by (cluster, limb, column), and the weight after the last column."""
    _, n_limbs, width = sums.shape
    for column in range(0, width, SPAN):
        values = convert(load_span(points, row, column), np.float64)
        values = where(load(_PLACES, 0, SPAN) == points.shape[1] - column, 1.0, values)
        add_lanes(sums, label * n_limbs * width + column, width, values * weight, units)


@kernel
def add_roundings(block: Block, sums: Ints, units: Floats) -> None:
    """Add what each weight times a value lost to rounding in `add_point`."""
    _, n_limbs, width = sums.shape
    for row in range(len(block.points)):
        for column in range(0, block.points.shape[1], SPAN):
            values, weight = convert(load_span(block.points, row, column), np.float64), block.weights[row]
            lost = fused_multiply_add(values, weight, values * -weight)
            add_lanes(sums, block.labels[row] * n_limbs * width + column, width, lost, units)


@kernel
def find_costs(start: int, stop: int, block: Block, centers: Floats, costs: Floats) -> None:
    """Each row's weight times its squared distance, from `costs[0]` on."""
    for row in range(start, stop):
        costs[np.uint64(row - start)] = weight_of(block, row) * streamed_distance(block, row, centers)


@kernel
def add_costs(objective: Ints, costs: Floats, count: int) -> None:
    add_terms(objective, costs, count)
