"""Assignment: give each point its nearest centre, and keep the sums of the clusters up to date.

Each point keeps a slack (Hamerly's two bounds as one number), which shrinks as the centres move. A
point whose slack is used up is queued for three tests, each of which passes on only its close calls:
int16, float32, and the definition in float64. Only a point that changes cluster touches the sums.
"""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.hcm.coarse import CoarseCenters, Frame, scan_coarse
from hpcclust.kernels.hcm.fine import FAR, ROUND_DOWN, ROUND_UP, FineCenters, scan_fine
from hpcclust.kernels.hcm.tally import Block, add_point, prefetch_row, squared_distance, weight_of
from hpcclust.kernels.hcm.tiles import TILE, keep_best
from hpcclust.kernels.jit import inline, kernel, subroutine
from hpcclust.kernels.lanes import Lanes, bits, count_bits, first_bit, load, lowest, splat, store, where
from hpcclust.kernels.shuffles import gather, take_ticket
from hpcclust.kernels.sums import add_terms

ABREAST = 16
"""Centres that are measured at once in float64."""

_PLACES = np.arange(ABREAST)
_SET_BITS = np.argsort(
    1 - np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, bitorder="little"), kind="stable"
).astype(np.uint32)
"""For each byte, the places of its set bits come first."""


class Centers(NamedTuple):
    rows: Floats
    """Padded with zeros to a multiple of `SPAN` columns."""
    columns: Floats
    """The transpose, padded with infinitely far centres to a multiple of `ABREAST`."""
    frame: Frame
    coarse: CoarseCenters
    fine: FineCenters
    shrink: Floats
    """For each label, the most slack that its points lost in the last move."""


class Worker(NamedTuple):
    """What one thread writes. Its lists have room for a piece of the block and two tiles."""

    sums: Ints
    """Empty if only labels are wanted."""
    units: Floats
    change: Ints
    """A lone sum: what the objective gained as points changed cluster."""
    queue: Ints
    moved_rows: Ints
    moved_labels: Ints
    moved_costs: Floats
    pair_tile: Ints
    float_tile: Floats
    found_labels: Ints
    found_slacks: Floats


@kernel
def sweep(block: Block, centers: Centers, worker: Worker, tickets: Ints) -> int:
    """Take pieces of the block until none is left. Returns how many labels changed."""
    size, n_changed = len(worker.queue) - 2 * TILE, 0
    while True:
        start = take_ticket(tickets) * size
        if start >= len(block.points):
            return n_changed
        piece = _piece_of(block, slice(start, start + size))
        n_queued = _queue_doubtful(piece, centers.shrink, worker.queue)
        n_queued, n_moved = _sift_coarsely(piece, centers, worker, n_queued)
        n_queued, n_moved = _sift_finely(piece, centers, worker, n_queued, n_moved)
        n_moved = _settle(piece, centers, worker, n_queued, n_moved)
        if worker.sums.size:
            _tally_moves(piece, centers.rows, worker, n_moved)
        for move in range(n_moved):
            piece.labels[worker.moved_rows[move]] = worker.moved_labels[move]
        n_changed += n_moved


@inline
def _piece_of(block: Block, rows: slice) -> Block:
    return Block(
        block.points[rows], block.weights[rows], block.pairs[rows], block.labels[rows], block.slacks[rows]
    )


@subroutine
def _queue_doubtful(piece: Block, shrink: Floats, queue: Ints) -> int:
    count = 0
    for first in range(0, len(piece.points), TILE):
        lost = gather(shrink, load(piece.labels, first, TILE))
        slacks = (load(piece.slacks, first, TILE) - lost) * ROUND_DOWN
        store(piece.slacks, first, slacks)
        doubtful = ~bits(slacks > 0) & _first_bits(len(piece.points) - first)
        for shift in range(0, TILE, 8):
            byte = (doubtful >> shift) & 0xFF
            store(queue, count, load(_SET_BITS, 8 * byte, 8) + (first + shift))
            count += count_bits(byte)
    return count


@subroutine
def _sift_coarsely(piece: Block, centers: Centers, worker: Worker, n_queued: int) -> tuple[int, int]:
    counts = (0, 0)
    _fill_last_tile(worker.queue, n_queued)
    for first in range(0, n_queued, TILE):
        found = scan_coarse(piece.pairs, worker.queue[first:], centers.coarse, worker.pair_tile)
        counts = _record(piece, worker, first, n_queued, found, counts)
    return counts


@subroutine
def _sift_finely(
    piece: Block, centers: Centers, worker: Worker, n_queued: int, n_moved: int
) -> tuple[int, int]:
    counts = (0, n_moved)
    _fill_last_tile(worker.queue, n_queued)
    for first in range(0, n_queued, TILE):
        for place in range(first, first + TILE):
            prefetch_row(piece.points, worker.queue[place])
        found = scan_fine(piece.points, worker.queue[first:], centers.frame, centers.fine, worker.float_tile)
        counts = _record(piece, worker, first, n_queued, found, counts)
    return counts


@inline
def _fill_last_tile(queue: Ints, count: int) -> None:
    store(queue, count, splat(queue[max(count - 1, 0)], TILE))


@inline
def _first_bits(count: int) -> np.int64:
    return np.int64(~np.uint64(0) >> np.uint64(64 - min(count, TILE)))


@inline
def _record(
    piece: Block,
    worker: Worker,
    first: int,
    n_queued: int,
    found: tuple[Lanes, Lanes],
    counts: tuple[int, int],
) -> tuple[int, int]:
    """Keep a tile's slacks, list its moves, and put its close calls back at the front of the queue."""
    (labels, slacks), (n_close, n_moved), rows = found, counts, worker.queue[first:]
    store(worker.found_labels, 0, labels)
    store(worker.found_slacks, 0, slacks)
    for place in range(TILE):
        piece.slacks[rows[place]] = worker.found_slacks[place]
    sure, real = bits(slacks > 0), _first_bits(n_queued - first)
    moved = bits(labels != gather(piece.labels, load(rows, 0, TILE))) & sure & real
    while moved:
        worker.moved_rows[np.uint64(n_moved)] = rows[np.uint64(first_bit(moved))]
        worker.moved_labels[np.uint64(n_moved)] = worker.found_labels[np.uint64(first_bit(moved))]
        n_moved, moved = n_moved + 1, moved & (moved - 1)
    close = ~sure & real
    while close:
        worker.queue[n_close] = rows[first_bit(close)]
        n_close, close = n_close + 1, close & (close - 1)
    return n_close, n_moved


@subroutine
def _settle(piece: Block, centers: Centers, worker: Worker, n_queued: int, n_moved: int) -> int:
    n_columns, width = centers.columns.shape
    places = load(_PLACES, 0, ABREAST)
    for row in worker.queue[:n_queued]:
        ranking = (places, splat(np.inf, ABREAST), splat(np.inf, ABREAST))
        for first in range(0, width, ABREAST):
            distances = splat(0.0, ABREAST)
            for column in range(n_columns):
                gaps = load(centers.columns, column * width + first, ABREAST) - piece.points[row, column]
                distances += gaps * gaps
            ranking = keep_best(ranking, distances, places + first)
        labels, best, second = ranking
        label = lowest(where(best == lowest(best), labels, width))
        nearest, next_nearest = np.sqrt(lowest(best)), np.sqrt(lowest(where(labels == label, second, best)))
        piece.slacks[row] = min((next_nearest * ROUND_DOWN - nearest * ROUND_UP) * centers.frame.scale, FAR)
        worker.moved_rows[n_moved], worker.moved_labels[n_moved] = row, label
        n_moved += label != piece.labels[row]
    return n_moved


@subroutine
def _tally_moves(piece: Block, centers: Floats, worker: Worker, n_moved: int) -> None:
    ahead = 3 + 32 // (1 + piece.points.shape[1] // 16)
    for move in range(min(ahead, n_moved)):
        prefetch_row(piece.points, worker.moved_rows[move])
    for move in range(n_moved):
        prefetch_row(piece.points, worker.moved_rows[np.uint64(move + ahead)])
        row, label = worker.moved_rows[move], worker.moved_labels[move]
        weight, old = weight_of(piece, row), piece.labels[row]
        cost = weight * squared_distance(piece.points, row, centers, label)
        add_point(piece.points, row, weight, worker.sums, worker.units, label)
        if old < len(centers):
            cost -= weight * squared_distance(piece.points, row, centers, old)
            add_point(piece.points, row, -weight, worker.sums, worker.units, old)
        worker.moved_costs[move] = cost
    add_terms(worker.change, worker.moved_costs, n_moved)
