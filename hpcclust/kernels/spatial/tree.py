"""The kd-tree and the walk through it.

Nodes are numbered from left to right, so leaf i is node 2i and inner nodes are odd. A leaf holds up to
WIDTH points, or is a pile: any larger number of equal points, for which the first can stand.

Searches move a packet of up to WIDTH nearby queries at a time, as a bit mask over vector lanes. A walk
starts at the packet's home leaf and widens to the sibling of each ancestor, so near points come first.
"""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import (
    Lanes,
    bits,
    first_bit,
    highest,
    load,
    lowest,
    maximum,
    minimum,
    splat,
    where,
)
from hpcclust.kernels.spatial.cells import measure_box, widen
from hpcclust.kernels.spatial.distances import WIDTH, Sketch, Space, screen_box

LEFT, RIGHT, PARENT, AXIS = range(4)
EVERY_LANE = (1 << WIDTH) - 1
_PATIENCE = 24

Walk = tuple[int, int, int]
"""The stack's height, the subtree that is done once the stack is empty, and the idle box tests in a row."""


class Tree(NamedTuple):
    columns: Floats
    """(n_columns, n_points and padding): the points in tree order. An index into it is a place."""
    sketch: Sketch
    order: Ints
    """The caller's row at each place."""
    leaf_edges: Ints
    links: Ints
    """(n_nodes, 4): children, parent (-1 at the root) and the column that parts the children."""
    boxes: Floats
    """(n_nodes, n_columns, 2): the lowest and highest values."""
    upward: Ints
    """The inner nodes, children before parents."""
    root: int
    depth: int


class Packets(NamedTuple):
    columns: Floats
    sketch: Sketch
    """On the grid of the searched tree's."""
    starts: Ints
    """The place in `columns` of each packet's lane 0."""
    lanes: Ints
    """The mask of the lanes that hold a query."""
    homes: Ints
    """A leaf node of the searched tree near the packet."""


def make_stack(tree: Tree) -> Ints:
    return np.empty((tree.depth + 2, 2), np.int64)


@inline
def is_leaf(node: int) -> bool:
    return node & 1 == 0


@inline
def leaf_span(tree: Tree, node: int) -> tuple[int, int]:
    leaf = unsigned(node >> 1)
    return tree.leaf_edges[leaf], tree.leaf_edges[leaf + unsigned(1)]


@inline
def leaf_lanes(n_points: int) -> int:
    """The mask of a leaf's points, or of the first of a pile."""
    return where(n_points > WIDTH, 1, (1 << minimum(n_points, WIDTH)) - 1)


@inline
def start_walk(stack: Ints, node: int) -> Walk:
    stack[0, 0], stack[0, 1] = node, EVERY_LANE
    return 1, node, 0


@inline
def next_node(tree: Tree, stack: Ints, walk: Walk) -> tuple[int, int, Walk]:
    """The next node (-1 at the end), the lanes that may need it, and the walk's new state."""
    height, covered, n_idle = walk
    if height:
        top = unsigned(height - 1)
        return stack[top, 0], stack[top, 1], (height - 1, covered, n_idle)
    parent = signed(tree.links[unsigned(covered), PARENT])
    if parent < 0:
        return -1, 0, walk
    sibling = tree.links[unsigned(parent), LEFT] + tree.links[unsigned(parent), RIGHT] - covered
    return sibling, EVERY_LANE, (0, parent, n_idle)


@inline
def prune(
    tree: Tree, space: Space, walk: Walk, node: int, lanes: int, queries: Floats, start: int, limits: Lanes
) -> tuple[int, Walk]:
    """Drop lanes whose outer limit falls short of a node's box. Returns the rest and the walk's new state."""
    height, covered, n_idle = walk
    # In many dimensions boxes may exclude nothing. Then only one in sixteen is tested, until one does.
    if n_idle > _PATIENCE and n_idle & 15:
        return lanes, (height, covered, n_idle + 1)
    near = lanes & bits(screen_box(space, queries, start, tree.boxes, node) <= limits)
    return near, (height, covered, where(near == lanes, n_idle + 1, 0))


@inline
def _children(tree: Tree, node: int, queries: Floats, query: int) -> tuple[int, int]:
    """The child nearer to a query, then the other."""
    links = tree.links[unsigned(node)]
    left, right, axis = unsigned(links[LEFT]), unsigned(links[RIGHT]), unsigned(links[AXIS])
    value = queries[axis, unsigned(query)]
    goes_left = value - tree.boxes[left, axis, 1] < tree.boxes[right, axis, 0] - value
    return signed(where(goes_left, left, right)), signed(where(goes_left, right, left))


@inline
def descend(tree: Tree, stack: Ints, walk: Walk, node: int, lanes: int, queries: Floats, query: int) -> Walk:
    """Have the walk visit a node's children next, the one nearer to a query first."""
    height, covered, n_idle = walk
    near, far = _children(tree, node, queries, query)
    stack[unsigned(height), 0], stack[unsigned(height), 1] = far, lanes
    stack[unsigned(height + 1), 0], stack[unsigned(height + 1), 1] = near, lanes
    return height + 2, covered, n_idle


@kernel
def find_homes(start: int, stop: int, tree: Tree, points: Floats, homes: Ints) -> None:
    """The leaf node in whose cell each of some rows lies."""
    for row in range(start, stop):
        node = tree.root
        while not is_leaf(node):
            node = _children(tree, node, points.T, row)[0]
        homes[row] = node


@kernel
def measure_leaves(first: int, last: int, columns: Floats, leaf_edges: Ints, boxes: Floats) -> None:
    for leaf in range(first, last):
        measure_box(columns, leaf_edges[leaf], leaf_edges[leaf + 1], boxes[2 * leaf])


@kernel
def enclose(tree: Tree, masks: Ints, box: Floats) -> None:
    """The box of the points that a mask for each leaf picks."""
    for column in range(len(box)):
        low = splat(box.dtype.type(np.inf), WIDTH)
        high = splat(box.dtype.type(-np.inf), WIDTH)
        for leaf in range(len(masks)):
            if masks[leaf]:
                block = load(tree.columns, column * tree.columns.shape[1] + tree.leaf_edges[leaf], WIDTH)
                low, high = widen(low, high, block, masks[leaf])
        box[column, 0], box[column, 1] = lowest(low), highest(high)


@inline
def _adopt(links: Ints, boxes: Floats, node: int, right: int) -> None:
    left = links[node, LEFT]
    links[node, RIGHT] = right
    links[left, PARENT] = links[right, PARENT] = node
    axis, widest_gap = 0, -np.inf
    for column in range(boxes.shape[1]):
        boxes[node, column, 0] = minimum(boxes[left, column, 0], boxes[right, column, 0])
        boxes[node, column, 1] = maximum(boxes[left, column, 1], boxes[right, column, 1])
        gap = np.float64(boxes[right, column, 0]) - boxes[left, column, 1]
        axis, widest_gap = where(gap > widest_gap, column, axis), maximum(gap, widest_gap)
    links[node, AXIS] = axis


@kernel
def join_leaves(levels: Ints, links: Ints, boxes: Floats, upward: Ints, stack: Ints) -> tuple[int, int]:
    """Make inner nodes of the cuts between leaves, shallow above deep. Returns the root and the depth."""
    height = n_done = node = 0
    for leaf in range(len(levels) + 1):
        node = 2 * leaf
        level = levels[leaf] if leaf < len(levels) else -1
        while height and levels[stack[height - 1] >> 1] > level:
            height -= 1
            _adopt(links, boxes, stack[height], node)
            node = upward[n_done] = stack[height]
            n_done += 1
        if leaf < len(levels):
            stack[height] = 2 * leaf + 1
            links[2 * leaf + 1, LEFT] = node
            height += 1
    links[node, PARENT] = -1
    depth = 0
    for index in range(n_done - 1, -1, -1):
        parent = links[upward[index], PARENT]
        stack[upward[index] >> 1] = 1 if parent < 0 else stack[parent >> 1] + 1
        depth = maximum(depth, stack[upward[index] >> 1])
    return node, depth


@kernel
def sum_upward(tree: Tree, values: Ints, cap: int) -> None:
    """Give each inner node the sum of its leaves' values, or `cap` if that is less."""
    for node in tree.upward:
        values[node] = minimum(values[tree.links[node, LEFT]] + values[tree.links[node, RIGHT]], cap)


@kernel
def list_places(starts: Ints, masks: Ints, counts: Ints, places: Ints) -> None:
    """The places of each mask's bits. A count above the number of bits asks for the rest of a pile."""
    n_listed = 0
    for index in range(len(starts)):
        lanes = masks[index]
        for member in range(counts[index]):
            places[n_listed] = starts[index] + where(lanes != 0, first_bit(lanes), member)
            lanes &= lanes - 1
            n_listed += 1
