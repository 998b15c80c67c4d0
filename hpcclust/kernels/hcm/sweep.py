"""Assignment: give each point its nearest centre, and keep the sums of the clusters up to date.

Each point keeps a slack (Hamerly's two bounds as one number), which shrinks as the centres move.
Only a point whose slack is used up goes through the filter, and only the filter's close calls are
measured in float64. Only a point that changes cluster touches the sums.
"""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.hcm.tiles import ROUND_DOWN, ROUND_UP, TILE, Filter, Frame, keep_nearest, pack, scan
from hpcclust.kernels.jit import inline, kernel, subroutine
from hpcclust.kernels.lanes import bits, convert, first_bit, load, lowest, splat, store, where
from hpcclust.kernels.shuffles import gather, take_ticket, total
from hpcclust.kernels.sums import SPAN, add_lanes, add_term, load_span

STRIDE = 64
"""Points whose slack is tested at once. Labels and slacks are padded to a multiple of it."""
ABREAST = 16
"""Centres that are measured at once in a close call."""

_PLACES = np.arange(ABREAST)


class Block(NamedTuple):
    """A rank's points and what is known of them. A label equal to the number of centres means none."""

    points: Points
    weights: Floats
    """Empty if every weight is 1."""
    frame: Frame
    labels: Ints
    slacks: Floats


class Centers(NamedTuple):
    rows: Floats
    """Padded with zeros to a multiple of `SPAN` columns."""
    columns: Floats
    """The transpose, padded with infinitely far centres to a multiple of `ABREAST`."""
    sieve: Filter
    shrink: Floats
    """For each label, the most slack that its points lost in the last move."""


class Worker(NamedTuple):
    """What one thread writes."""

    sums: Ints
    """Limbs by (cluster, limb, column). The weight follows the last column."""
    units: Floats
    change: Ints
    """A lone sum: what the objective gained as points changed cluster."""
    queue: Ints
    tile: Floats
    found_labels: Ints
    found_slacks: Floats


@kernel
def sweep(block: Block, centers: Centers, worker: Worker, tickets: Ints) -> int:
    """Take pieces of the block until none is left. Returns how many labels changed."""
    piece, n_changed = len(worker.queue) - TILE, 0
    while True:
        start = take_ticket(tickets) * piece
        if start >= len(block.points):
            return n_changed
        n_queued = _queue_doubtful(
            block, centers.shrink, start, min(start + piece, len(block.labels)), worker.queue
        )
        for first in range(0, n_queued, TILE):
            n_changed += _assign_tile(
                block, centers, worker, worker.queue[first:], min(TILE, n_queued - first)
            )


@inline
def _queue_doubtful(block: Block, shrink: Floats, start: int, stop: int, queue: Ints) -> int:
    n_queued = np.uint64(0)
    for first in range(start, stop, STRIDE):
        lost = gather(shrink, load(block.labels, first, STRIDE))
        slacks = (load(block.slacks, first, STRIDE) - lost) * ROUND_DOWN
        store(block.slacks, first, slacks)
        doubtful = ~bits(slacks > 0)
        while doubtful:
            queue[n_queued] = first + first_bit(doubtful)
            n_queued += np.uint64(1)
            doubtful &= doubtful - 1
    count = np.int64(n_queued)
    while count > 0 and queue[count - 1] >= len(block.points):
        count -= 1
    store(queue, count, splat(start, TILE))  # Any row will do to fill the last tile.
    return count


@inline
def _assign_tile(block: Block, centers: Centers, worker: Worker, rows: Ints, count: int) -> int:
    pack(block.points, rows, block.frame, worker.tile)
    labels, slacks = scan(worker.tile, centers.sieve)
    store(worker.found_labels, 0, labels)
    store(worker.found_slacks, 0, slacks)
    changed = 0
    for place in range(count):
        row = rows[place]
        if not worker.found_slacks[place] > 0:
            label, nearest, second = _settle(block.points[row], centers.columns)
            worker.found_labels[place] = label
            worker.found_slacks[place] = min(
                (second * ROUND_DOWN - nearest * ROUND_UP) * block.frame.scale, 1e15
            )
        block.slacks[row] = worker.found_slacks[place]
        changed |= np.int64(worker.found_labels[place] != block.labels[row]) << place
    n_changed = 0
    while changed:
        place = first_bit(changed)
        _relabel(block, centers.rows, worker, rows[place], worker.found_labels[place])
        changed &= changed - 1
        n_changed += 1
    return n_changed


@subroutine
def _settle(point: Floats, columns: Floats) -> tuple[int, float, float]:
    """The nearest centre by the definition, its distance and the next."""
    places = load(_PLACES, 0, ABREAST)
    ranking = (places, splat(np.inf, ABREAST), splat(np.inf, ABREAST))
    for first in range(0, columns.shape[1], ABREAST):
        distances = splat(0.0, ABREAST)
        for column in range(len(point)):
            gaps = load(columns, column * columns.shape[1] + first, ABREAST) - point[column]
            distances += gaps * gaps
        ranking = keep_nearest(ranking, distances, places + first)
    labels, best, second = ranking
    label = lowest(where(best == lowest(best), labels, columns.shape[1]))
    return label, np.sqrt(lowest(best)), np.sqrt(lowest(where(labels == label, second, best)))


@inline
def _relabel(block: Block, centers: Floats, worker: Worker, row: int, label: int) -> None:
    weight, old = weight_of(block, row), block.labels[row]
    block.labels[row] = label
    change = weight * squared_distance(block.points, row, centers, label)
    _add_point(block.points, row, weight, worker, label)
    if old < len(centers):
        change -= weight * squared_distance(block.points, row, centers, old)
        _add_point(block.points, row, -weight, worker, old)
    add_term(worker.change, change)


@inline
def _add_point(points: Points, row: int, weight: float, worker: Worker, label: int) -> None:
    _, n_limbs, width = worker.sums.shape
    for column in range(0, width, SPAN):
        values = convert(load_span(points, row, column), np.float64)
        values = where(load(_PLACES, 0, SPAN) == points.shape[1] - column, 1.0, values)
        add_lanes(worker.sums, label * n_limbs * width + column, width, values * weight, worker.units)


@inline
def weight_of(block: Block, row: int) -> float:
    return block.weights[row] if len(block.weights) else 1.0


@inline
def squared_distance(points: Points, row: int, centers: Floats, center: int) -> float:
    squares = splat(0.0, SPAN)
    for column in range(0, points.shape[1], SPAN):
        values = convert(load_span(points, row, column), np.float64)
        gaps = values - load(centers, center * centers.shape[1] + column, SPAN)
        squares += gaps * gaps
    return total(squares)


@kernel
def measure(start: int, stop: int, block: Block, centers: Floats, objective: Ints, distances: Floats) -> None:
    """Add rows to the objective, a lone sum, and store their squared distances unless that array is empty."""
    for row in range(start, stop):
        distance = squared_distance(block.points, row, centers, block.labels[row])
        add_term(objective, weight_of(block, row) * distance)
        if len(distances):
            distances[row] = distance
