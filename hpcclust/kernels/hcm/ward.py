"""Joining cells by Ward's rule: always the two whose union adds least to the objective."""

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import load, lowest, minimum, splat, where

WIDTH = 32
"""Cells are padded to a multiple of this with masses of 0."""

_PLACES = np.arange(WIDTH)


@kernel
def join_cells(columns: Floats, masses: Floats, costs: Floats, n_joins: int) -> None:
    """Join cells in place; a cell that is gone has mass 0. `columns` holds a cell's mean in each column.

    `costs` starts as zeros and holds a lower bound on each cell's cheapest join. A bound stays true,
    because a union is never cheaper to join than the cheaper of its two parts was.
    """
    while n_joins > 0:
        cell = _cheapest(costs, masses)
        partner, cost = _best_partner(columns, masses, cell)
        if cost > costs[cell]:
            costs[cell] = cost
            if _cheapest(costs, masses) != cell:
                continue
        mass = masses[cell] + masses[partner]
        for column in range(len(columns)):
            columns[column, cell] += (columns[column, partner] - columns[column, cell]) * (
                masses[partner] / mass
            )
        masses[cell], masses[partner] = mass, 0
        n_joins -= 1


@inline
def _cheapest(costs: Floats, masses: Floats) -> int:
    best = (load(_PLACES, 0, WIDTH), splat(np.inf, WIDTH))
    for first in range(0, len(masses), WIDTH):
        best = _keep_lower(
            best, where(load(masses, first, WIDTH) > 0, load(costs, first, WIDTH), np.inf), first
        )
    return _first_lowest(best)[0]


@inline
def _best_partner(columns: Floats, masses: Floats, cell: int) -> tuple[int, float]:
    best = (load(_PLACES, 0, WIDTH), splat(np.inf, WIDTH))
    for first in range(0, len(masses), WIDTH):
        distances, others = splat(0.0, WIDTH), load(masses, first, WIDTH)
        for column in range(len(columns)):
            gaps = load(columns, column * len(masses) + first, WIDTH) - columns[column, cell]
            distances += gaps * gaps
        costs = distances * (others * masses[cell] / (others + masses[cell]))
        is_other = (others > 0) & (load(_PLACES, 0, WIDTH) != cell - first)
        best = _keep_lower(best, where(is_other, costs, np.inf), first)
    return _first_lowest(best)


@inline
def _keep_lower(best: tuple[Ints, Floats], values: Floats, first: int) -> tuple[Ints, Floats]:
    return where(values < best[1], load(_PLACES, 0, WIDTH) + first, best[0]), minimum(values, best[1])


@inline
def _first_lowest(best: tuple[Ints, Floats]) -> tuple[int, float]:
    value = lowest(best[1])
    return lowest(where(best[1] == value, best[0], 1 << 62)), value
