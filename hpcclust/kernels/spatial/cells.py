"""Sorting points into the order of a kd-tree with midpoint cuts.

One round halves a range's box several times over, always along its widest side, and moves the points to
the resulting cells by one counting sort. Cells with more than WIDTH points get a round of their own, in
their own tight box, unless their points are all equal. Equal points keep their order.

Midpoint cuts leave a third of the leaves' lanes empty, and with many columns most of them. So for the last
few leaves of a range, and throughout with many columns, a round sorts along the widest side alone and makes
one cut, which it moves to fill the leaves.

The outcome is `levels`: at each place where a leaf starts, the depth of the cut before it; elsewhere 0.
"""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Array, Floats, Ints
from hpcclust.kernels.integers import unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import (
    Lanes,
    first_bit,
    from_bits,
    highest,
    load,
    lowest,
    maximum,
    minimum,
    splat,
    where,
)
from hpcclust.kernels.spatial.distances import WIDTH

_MOST_CUTS = 10
_MOST_NARROW_COLUMNS = 8
_FILLED = 4 * WIDTH
_TILE = 2048
_LARGEST_FLOAT = float(np.finfo(np.float64).max)


class Grid(NamedTuple):
    """The cells of one round."""

    box: Floats
    """(n_columns, 2): lowest and highest values."""
    halvings: Ints
    """How often each column is halved. A cell's number is its places along the columns, bit after bit."""
    cuts: Ints
    """The bit of a cell's number that each cut decides, first cut first."""
    cells: Ints
    """The cells' numbers in tree order."""
    edges: Ints
    """Where each of `cells` starts."""


def make_grid(n_columns: int) -> Grid:
    sizes = (n_columns, _MOST_CUTS, 1 << _MOST_CUTS, (1 << _MOST_CUTS) + 1)
    return Grid(np.empty((n_columns, 2)), *(np.empty(size, np.int64) for size in sizes))


@inline
def widen(low: Lanes, high: Lanes, block: Lanes, lanes: int) -> tuple[Lanes, Lanes]:
    inside = from_bits(lanes, WIDTH)
    return where(inside, minimum(low, block), low), where(inside, maximum(high, block), high)


@inline
def measure_box(columns: Floats, start: int, stop: int, box: Floats) -> None:
    for column in range(len(columns)):
        low = high = splat(columns[column, start], WIDTH)
        for place in range(start, stop, WIDTH):
            block = load(columns, column * columns.shape[1] + place, WIDTH)
            low, high = widen(low, high, block, (1 << minimum(stop - place, WIDTH)) - 1)
        box[column, 0], box[column, 1] = lowest(low), highest(high)


@inline
def _width(box: Floats, column: int) -> float:
    return minimum(box[column, 1] - box[column, 0], _LARGEST_FLOAT)


@inline
def _fills_leaves(grid: Grid, n_points: int) -> bool:
    return len(grid.box) > _MOST_NARROW_COLUMNS or n_points <= _FILLED


@kernel
def plan_cells(grid: Grid, n_points: int) -> int:
    """Lay cells over `grid.box` and return their number, which is 1 if the box is a point."""
    n_columns = len(grid.box)
    for column in range(n_columns):
        grid.halvings[column] = 0
    n_cuts = 0
    fills = _fills_leaves(grid, n_points)
    per_cell = 4 if fills else _FILLED // 4
    while n_cuts < _MOST_CUTS and n_points >> n_cuts > per_cell:
        axis, widest = 0, 0.0
        for column in range(n_columns):
            side = _width(grid.box, column)
            if not fills:
                side /= 1 << grid.halvings[column]
            axis, widest = where(side > widest, column, axis), maximum(side, widest)
        if widest == 0:
            break
        grid.cuts[n_cuts] = axis * _MOST_CUTS + grid.halvings[axis]
        grid.halvings[axis] += 1
        n_cuts += 1
    grid.cells[0] = 0
    for cut in range(n_cuts - 1, -1, -1):
        bit = -1 - grid.cuts[cut] % _MOST_CUTS
        for column in range(grid.cuts[cut] // _MOST_CUTS, n_columns):
            bit += grid.halvings[column]
        known = 1 << (n_cuts - 1 - cut)
        for index in range(known):
            grid.cells[known + index] = grid.cells[index] | 1 << bit
    return 1 << n_cuts


@kernel
def count_cells(start: int, stop: int, columns: Floats, grid: Grid, keys: Ints, counts: Ints) -> None:
    """Write each point's cell to `keys`, and count it. A point outside the box takes the nearest cell."""
    for tile in range(start, stop, _TILE):
        first, last = unsigned(tile), unsigned(minimum(tile + _TILE, stop))
        for place in range(first, last):
            keys[place] = 0
        for column in range(len(columns)):
            halvings = grid.halvings[column]
            if halvings:
                low, width, n_steps = grid.box[column, 0], _width(grid.box, column), float(1 << halvings)
                for place in range(first, last):
                    step = minimum(
                        maximum((columns[column, place] - low) / width * n_steps, 0.0), n_steps - 1
                    )
                    keys[place] = keys[place] << halvings | np.int32(step)
        for place in range(first, last):
            counts[keys[place]] += 1


@kernel
def place_cells(grid: Grid, n_cells: int, start: int, counts: Ints) -> None:
    """Turn counts, one row for each run of points, into the places where those points go."""
    for index in range(n_cells):
        grid.edges[index] = start
        cell = unsigned(grid.cells[index])
        for run in range(len(counts)):
            start, counts[run, cell] = start + counts[run, cell], start
    grid.edges[n_cells] = start


@inline
def _keys_to_places(first: int, last: int, keys: Ints, places: Ints) -> None:
    for index in range(first, last):
        cell = keys[index]
        keys[index] = places[cell]
        places[cell] += 1


@kernel
def scatter_rows(
    start: int, stop: int, points: Floats, keys: Ints, places: Ints, columns: Floats, order: Ints
) -> None:
    """The first round's move, from the caller's rows to the tree's columns."""
    for tile in range(start, stop, _TILE):
        first, last = unsigned(tile), unsigned(minimum(tile + _TILE, stop))
        _keys_to_places(first, last, keys, places)
        for column in range(len(columns)):
            for row in range(first, last):
                columns[column, keys[row]] = points[row, column]
        for row in range(first, last):
            order[keys[row]] = row


@inline
def _permute(values: Array, first: int, last: int, places: Ints, spare: Array) -> None:
    for index in range(first, last):
        spare[index - first] = values[index]
    for index in range(first, last):
        values[places[index]] = spare[index - first]


@inline
def _add_if_crowded(pending: Ints, n_pending: int, start: int, stop: int, depth: int) -> int:
    if stop - start <= WIDTH:
        return n_pending
    pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2] = start, stop, depth
    return n_pending + 1


@inline
def _filling_cut(start: int, middle: int, stop: int) -> int:
    """A cut near the middle cell that leaves a quarter on either side, and whole leaves before it."""
    count = stop - start
    before = minimum(maximum(middle - start, count // 4), count - count // 4)
    # High in the tree a gap between clusters is worth more than the few lanes that it wastes.
    if count > 32 * WIDTH:
        return start + before
    return start + WIDTH * minimum(maximum((before + WIDTH // 2) // WIDTH, 1), (count - 1) // WIDTH)


@kernel
def mark_cuts(grid: Grid, n_cells: int, depth: int, levels: Ints, pending: Ints, n_pending: int) -> int:
    """Note the cuts between cells, and add to `pending` the (start, stop, depth) of each crowded cell."""
    start, stop = grid.edges[0], grid.edges[n_cells]
    if _fills_leaves(grid, stop - start) and n_cells > 1 and stop - start > WIDTH:
        cut = _filling_cut(start, grid.edges[n_cells // 2], stop)
        levels[cut] = depth + 1
        n_pending = _add_if_crowded(pending, n_pending, cut, stop, depth + 1)
        return _add_if_crowded(pending, n_pending, start, cut, depth + 1)
    index = 0
    while index < n_cells:
        # The largest subtree that starts at this cell, narrowed from the right until it is a few leaves.
        span = n_cells if index == 0 else index & -index
        start = grid.edges[index]
        if grid.edges[0] < start < grid.edges[index + span] and levels[start] == 0:
            levels[start] = depth + first_bit(n_cells) - first_bit(span)
        while span > 1 and grid.edges[index + span] - start > _FILLED:
            span >>= 1
        index += span
        n_pending = _add_if_crowded(pending, n_pending, start, grid.edges[index], depth + first_bit(n_cells))
    return n_pending


@kernel
def refine_cells(
    pending: Ints,
    n_pending: int,
    columns: Floats,
    order: Ints,
    levels: Ints,
    keys: Ints,
    grid: Grid,
    counts: Ints,
    spare: Floats,
    spare_order: Ints,
) -> None:
    """Give rounds to the pending ranges until none is left."""
    while n_pending:
        n_pending -= 1
        start, stop, depth = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2]
        measure_box(columns, start, stop, grid.box)
        n_cells = plan_cells(grid, stop - start)
        if n_cells == 1:
            continue
        for cell in range(n_cells):
            counts[0, cell] = 0
        count_cells(start, stop, columns, grid, keys, counts[0])
        place_cells(grid, n_cells, start, counts)
        first, last = unsigned(start), unsigned(stop)
        _keys_to_places(first, last, keys, counts[0])
        for column in range(len(columns)):
            _permute(columns[column], first, last, keys, spare)
        _permute(order, first, last, keys, spare_order)
        n_pending = mark_cuts(grid, n_cells, depth, levels, pending, n_pending)
