"""Loops over the upper triangle of a distance matrix, a block of rows at a time."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Bools, Floats, Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import minimum
from hpcclust.kernels.union_find import unite


class Block(NamedTuple):
    first_row: int
    values: Floats
    starts: Ints
    """Where in `values` each row's distances to the later rows begin."""


@inline
def _later(block: Block, index: int, n_rows: int) -> tuple[int, Floats]:
    row, start = block.first_row + index, block.starts[index]
    return row, block.values[start : start + n_rows - row - 1]


@kernel
def weigh_neighbors(block: Block, eps: float, weights: Ints, needed: int, totals: Ints) -> None:
    """Add to `totals` the weight of the other rows within eps, up to `needed`."""
    for index in range(len(block.starts)):
        row, distances = _later(block, index, len(totals))
        for offset in range(len(distances)):
            if distances[offset] <= eps:
                other = row + 1 + offset
                totals[row] = minimum(totals[row] + weights[other], needed)
                totals[other] = minimum(totals[other] + weights[row], needed)


@inline
def _offer(distances: Floats, rows: Ints, owner: int, value: float, row: int) -> None:
    """Insert a row in its owner's list. Rows come in ascending order, so the first wins a tie."""
    index = distances.shape[1] - 1
    if value < distances[owner, index]:
        while index and value < distances[owner, index - 1]:
            distances[owner, index], rows[owner, index] = distances[owner, index - 1], rows[owner, index - 1]
            index -= 1
        distances[owner, index], rows[owner, index] = value, row


@kernel
def link_rows(block: Block, eps: float, core: Bools, parents: Ints, distances: Floats, rows: Ints) -> None:
    """Unite core rows within eps, and list for each other row the nearest core row within eps."""
    for index in range(len(block.starts)):
        row, later = _later(block, index, len(core))
        for offset in range(len(later)):
            if later[offset] <= eps:
                other = row + 1 + offset
                if core[row] and core[other]:
                    if parents[row] != parents[other]:
                        unite(parents, row, other)
                elif core[row] or core[other]:
                    border, nearest = (other, row) if core[row] else (row, other)
                    _offer(distances, rows, border, np.float64(later[offset]), nearest)


@kernel
def list_nearest(block: Block, distances: Floats, rows: Ints, limits: Floats) -> None:
    """Offer each pair to the lists of both its rows. `limits` is the lists' last column, kept close."""
    for index in range(len(block.starts)):
        row, later = _later(block, index, len(limits))
        for offset in range(len(later)):
            other, value = unsigned(row + 1 + offset), np.float64(later[offset])
            if value < limits[other] or value < limits[unsigned(row)]:
                for owner, offered in ((row, signed(other)), (signed(other), row)):
                    _offer(distances, rows, owner, value, offered)
                    limits[owner] = distances[owner, -1]
