"""Loops over the upper triangle of a distance matrix, a block of rows at a time."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Bools, Floats, Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import maximum, minimum
from hpcclust.kernels.spatial.nearest import Lists, insert_sorted, make_lists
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
                    if later[offset] < distances[border, 0]:  # Rows come in order, so the lowest wins a tie.
                        distances[border, 0], rows[border, 0] = later[offset], nearest


def make_row_lists(n_rows: int, k: int) -> Lists:
    shape = n_rows, make_lists(k).distances.shape[1]
    return Lists(np.full(shape, np.inf), np.full(shape, -1), *np.zeros((2, n_rows), np.int64))


@kernel
def list_nearest(block: Block, k: int, lists: Lists, limits: Floats) -> None:
    """Offer each pair to the lists of both its rows. `limits` is the lists' k-th column, kept close."""
    for index in range(len(block.starts)):
        row, later = _later(block, index, len(limits))
        for offset in range(len(later)):
            other, value = unsigned(row + 1 + offset), np.float64(later[offset])
            if value < limits[other] or value < limits[unsigned(row)]:
                for owner, offered in ((row, signed(other)), (signed(other), row)):
                    if value < limits[owner]:
                        insert_sorted(lists, owner, value, offered)
                        limits[owner] = lists.distances[owner, k - 1]


@kernel
def find_nearest_apart(block: Block, indices: Ints, groups: Ints, distances: Floats, found: Ints) -> None:
    """For each row, the nearest of another group among those with an index from 0; the lowest on a tie."""
    for index in range(len(block.starts)):
        row, later = _later(block, index, len(groups))
        for offset in range(len(later)):
            other, value = unsigned(row + 1 + offset), np.float64(later[offset])
            if value <= maximum(distances[other], distances[unsigned(row)]) and groups[other] != groups[row]:
                for owner, offered in ((row, indices[other]), (signed(other), indices[row])):
                    if offered >= 0 and (value, offered) < (distances[owner], found[owner]):
                        distances[owner], found[owner] = value, offered
