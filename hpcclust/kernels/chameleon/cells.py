"""Coarsening one rank's part of the neighbour graph into cells.

Points are numbered owned first, ghosts after.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Array, Floats, Ints
from hpcclust.kernels.jit import inline, kernel

FULL_STRENGTH = 16
LOG_STEPS = 4096
"""Strengths and logarithms are whole numbers in these units, so their sums are exact in any order."""

_LEAST_RATIO = 1e-250
_GREATEST_RATIO = 1e30


class Neighborhoods(NamedTuple):
    neighbors: Ints
    """(n_owned, k), nearest first."""
    distances: Floats
    rows: Ints
    """Of the owned points. The rest cover the ghosts too."""
    spacing: Floats
    """The mean distance to the neighbours."""
    radius: Floats
    """The distance to the last neighbour."""
    last_row: Ints
    """That neighbour's row, which settles a tie at the radius."""


@kernel
def nearest_cells(
    start: int, stop: int, waiting: Ints, neighbors: Ints, reach: int, cells: Ints, found: Ints
) -> None:
    """For each waiting point, the cell of the first of its `reach` nearest neighbours to have one, or -1."""
    for index in range(start, stop):
        point, cell = np.uintp(waiting[index]), -1
        for place in range(reach):
            cell = cells[np.uintp(neighbors[point, place])]
            if cell >= 0:
                break
        found[index] = cell


@kernel
def group_members(cells: Ints, cursors: Ints, members: Ints) -> None:
    """A counting sort of the points by cell. `cursors` comes in as each cell's start."""
    for point in range(len(cells)):
        members[cursors[cells[point]]] = point
        cursors[cells[point]] += 1


@inline
def log_steps(length: float, unit: float) -> float:
    return np.rint(math.log(min(max(length / unit, _LEAST_RATIO), _GREATEST_RATIO)) * LOG_STEPS)


@kernel
def log_lengths(start: int, stop: int, lengths: Floats, unit: float, logarithms: Floats) -> None:
    for index in range(start, stop):
        logarithms[index] = log_steps(lengths[index], unit)


@kernel
def tally_links(
    members: Ints,
    cells: Ints,
    graph: Neighborhoods,
    one_way_strength: int,
    unit: float,
    slots: Ints,
    links: Array,
) -> int:
    """Sum the edges that leave `members`, which are grouped by cell, into links; return their number.

    Each end of a mutual edge brings half of it. `slots`, one for each cell, comes in as -1.
    """
    count, first_of_cell, current = 0, 0, -1
    for member in members:
        point = np.uintp(member)
        if cells[point] != current:
            current, first_of_cell = cells[point], count
        for place in range(graph.neighbors.shape[1]):
            other, distance = np.uintp(graph.neighbors[point, place]), graph.distances[point, place]
            mutual = distance <= graph.radius[other]
            mutual &= (distance < graph.radius[other]) | (graph.rows[point] <= graph.last_row[other])
            strength = FULL_STRENGTH // 2 if mutual else one_way_strength
            length = log_steps(distance + max(graph.spacing[point], graph.spacing[other]), unit)
            cell = np.uintp(cells[other])
            if slots[cell] < first_of_cell:
                slots[cell] = count
                link = links[count]
                link["first"], link["second"] = current, cell
                link["strength"] = link["length"] = link["gap"] = 0
                count += 1
            link = links[np.uintp(slots[cell])]
            link["strength"] += strength
            link["length"] += strength * length
    return count


@kernel
def describe_neighborhoods(
    start: int,
    stop: int,
    distances: Floats,
    neighbors: Ints,
    rows: Ints,
    spacing: Floats,
    radius: Floats,
    last_row: Ints,
) -> None:
    k = distances.shape[1]
    for point in range(start, stop):
        total = 0.0
        for place in range(k):
            total += distances[point, place]
        spacing[point], radius[point] = total / k, distances[point, k - 1]
        last_row[point] = rows[neighbors[point, k - 1]]


@kernel
def settle(waiting: Ints, found: Ints, cells: Ints) -> int:
    """Store the cells found, move the points that still wait to the front, and return their number."""
    count = 0
    for index in range(len(waiting)):
        cells[waiting[index]], waiting[count] = found[index], waiting[index]
        count += found[index] < 0
    return count
