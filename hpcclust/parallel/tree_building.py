"""Building one rank's kd-tree on its threads, and packing queries for it."""

from itertools import pairwise

import numpy as np

from hpcclust.arrays import Array, Floats, Ints, Points
from hpcclust.kernels.spatial import cells
from hpcclust.kernels.spatial.distances import WIDTH, Sketch
from hpcclust.kernels.spatial.tree import Packets, Tree, find_homes, join_leaves, list_places, measure_leaves
from hpcclust.parallel.sketching import NO_SKETCH, sketch_like
from hpcclust.parallel.threads import Threads

LEAF_GRAIN = 64
"""The fewest leaves or packets worth handing to a thread."""
_SAMPLE = 4096


def build_tree(threads: Threads, points: Points, columns: Floats | None = None) -> Tree:
    """Where the points are a view of `columns` from `make_columns`, they are sorted in place."""
    n_points, n_columns = points.shape
    if columns is None:
        columns = make_columns(n_points, n_columns, points.dtype)
    order = np.empty(n_points + WIDTH, np.uint32)
    levels, keys = np.zeros(n_points + 1, np.uint32), np.empty(n_points, np.uint32)
    crowded = _first_round(threads, points, columns, order, levels, keys)

    def refine(ranges: Ints) -> None:
        largest = (ranges[:, 1] - ranges[:, 0]).max()
        pending = np.empty((len(ranges) + largest // WIDTH, 3), np.int64)
        pending[: len(ranges)] = ranges[::-1]
        grid = cells.make_grid(n_columns)
        scratch = _cell_counts(grid, 1), np.empty(largest, points.dtype), np.empty(largest, np.uint32)
        cells.refine_cells(pending, len(ranges), columns, order, levels, keys, grid, *scratch)

    task_of_range = crowded[:, 0] // max(n_points // (8 * threads.count), 8192)
    threads.map(refine, np.split(crowded, np.flatnonzero(np.diff(task_of_range)) + 1) if len(crowded) else [])
    cuts = np.flatnonzero(levels != 0)
    return join_tree(threads, columns, order, np.concatenate([[0], cuts, [n_points]]), levels[cuts])


def _first_round(
    threads: Threads, points: Points, columns: Floats, order: Ints, levels: Ints, keys: Ints
) -> Ints:
    """Move the rows into columns, cell by cell. Returns the ranges that need more rounds."""
    n_points = len(points)
    grid = cells.make_grid(points.shape[1])
    # A sample's box saves a pass, and a few outliers do not stretch it.
    sample = np.ascontiguousarray(points[:: n_points // _SAMPLE + 1].T)
    grid.box[:] = np.column_stack([sample.min(axis=1), sample.max(axis=1)]) if n_points else 0
    n_cells = cells.plan_cells(grid, n_points)
    n_runs = min(threads.count, n_points // 16384 + 1)
    runs = list(enumerate(pairwise(n_points * run // n_runs for run in range(n_runs + 1))))
    counts = _cell_counts(grid, n_runs)
    in_place = np.may_share_memory(points, columns)
    source = columns if in_place else points.T
    threads.map(lambda run: cells.count_cells(*run[1], source, grid, keys, counts[run[0]]), runs)
    cells.place_cells(grid, n_cells, 0, counts)
    # In place, the move finds only the order, and the columns follow one by one.
    rows, moved = (points[:0], columns[:0]) if in_place else (points, columns)
    threads.map(lambda run: cells.scatter_rows(*run[1], rows, keys, counts[run[0]], moved, order), runs)
    for column in columns if in_place else ():
        column[:n_points] = threads.take(column, order[:n_points])
    crowded = np.empty((n_cells, 3), np.int64)
    return crowded[: cells.mark_cuts(grid, n_cells, 0, levels, crowded, 0)]


def _cell_counts(grid: cells.Grid, n_runs: int) -> Ints:
    return np.zeros((n_runs, len(grid.cells)), np.int32)


def join_tree(threads: Threads, columns: Floats, order: Ints, leaf_edges: Ints, levels: Ints) -> Tree:
    """The tree over given leaves, where `levels` are the depths of the cuts between them."""
    n_leaves = len(leaf_edges) - 1
    boxes = np.empty((2 * n_leaves - 1, len(columns), 2), columns.dtype)
    links, upward = np.empty((2 * n_leaves - 1, 4), np.int32), np.empty(n_leaves - 1, np.int32)
    threads.run(measure_leaves, n_leaves, columns, leaf_edges, boxes)
    root, depth = join_leaves(levels, links, boxes, upward, np.empty(n_leaves, np.int64))
    return Tree(columns, NO_SKETCH, order, leaf_edges, links, boxes, upward, root, depth)


def make_columns(n_points: int, n_columns: int, dtype: np.dtype) -> Floats:
    # An odd number of cache lines between columns keeps them from sharing cache sets.
    columns = np.empty((n_columns, 16 * ((n_points + WIDTH) // 16 + 1 | 1) + 8), dtype)
    columns[:, n_points:] = 0
    return columns


def to_columns(points: Points) -> Floats:
    columns = make_columns(len(points), points.shape[1], points.dtype)
    columns[:, : len(points)] = points.T
    return columns


def padded(values: Array) -> Array:
    """A copy from which a whole vector can be loaded at any place."""
    return np.concatenate([values, np.zeros(WIDTH, values.dtype)])


def leaf_packets(tree: Tree) -> Packets:
    """The tree's own leaves as queries. The first point of a pile stands for it."""
    sizes = np.diff(tree.leaf_edges)
    lanes = (1 << np.where(sizes > WIDTH, 1, sizes)) - 1
    return Packets(tree.columns, tree.sketch, tree.leaf_edges[:-1], lanes, np.arange(0, 2 * len(sizes), 2))


def pack_runs(columns: Floats, sketch: Sketch, sizes: Ints, homes: Ints) -> Packets:
    """Packets for consecutive runs of queries, each run with a home of its own."""
    n_pieces = -(-sizes // WIDTH)
    counts = np.full(n_pieces.sum(), WIDTH)
    counts[np.cumsum(n_pieces)[sizes > 0] - 1] = (sizes[sizes > 0] - 1) % WIDTH + 1
    return Packets(columns, sketch, np.cumsum(counts) - counts, (1 << counts) - 1, np.repeat(homes, n_pieces))


def pack_visitors(threads: Threads, tree: Tree, points: Points) -> tuple[Packets, Ints]:
    """Packets for points that are not the tree's own, and the row of `points` at each place."""
    homes = np.empty(len(points), np.int64)
    threads.run(find_homes, len(points), tree, points, homes)
    # One plain sort of home and row together is several times faster than a stable argsort.
    keys = np.sort(homes << 32 | np.arange(len(points)))
    order, homes = keys & 0xFFFFFFFF, keys >> 32
    starts = np.flatnonzero(np.diff(homes, prepend=-1))
    columns = to_columns(points.take(order, axis=0))
    sketch = sketch_like(threads, tree.sketch, columns)
    return pack_runs(columns, sketch, np.diff(starts, append=len(points)), homes[starts]), order


def places_of(tree: Tree, masks: Ints, counts: Ints) -> Ints:
    """The places that a mask for each leaf picks; `counts` says how many there are in each."""
    places = np.empty(counts.sum(), np.int64)
    list_places(tree.leaf_edges[:-1], masks, counts.astype(np.int64), places)
    return places
