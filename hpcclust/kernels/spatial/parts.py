"""Which rank's part of space a point lies in, and which other parts it reaches."""

from typing import NamedTuple

from hpcclust.arrays import Bools, Floats, Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import Lanes, bits, count_bits, first_bit, load, minimum
from hpcclust.kernels.spatial.distances import WIDTH, Space, screen_box
from hpcclust.kernels.spatial.tree import Packets, Tree, descend, is_leaf, next_node


class Planes(NamedTuple):
    """Entry r parts the ranks below r from the others, within a range of ranks whose middle is r."""

    axes: Ints
    values: Floats
    ties: Floats
    """A point on the plane goes to the upper ranks if its tie key is at least this."""
    tie_weights: Floats
    """The key is this blend of the coordinates, or the row if there are no weights."""


class Parts(NamedTuple):
    """Where all ranks' points lie: a tree whose leaves are the boxes of the ranks that own any."""

    tree: Tree
    ranks: Ints
    """The rank of each leaf."""
    own_node: int


class Aim(NamedTuple):
    """Some queries, and the boxes within each part that they look for."""

    lanes: Ints
    """A mask for each packet."""
    boxes: Floats
    """(n_parts * n_boxes, n_columns, 2)."""
    wanted: Bools
    """(n_parts, n_boxes)."""


@inline
def _is_above(planes: Planes, plane: int, points: Floats, row: int, first_row: int) -> bool:
    value = points[unsigned(row), unsigned(planes.axes[plane])]
    if value != planes.values[plane]:
        return value > planes.values[plane]
    key = 0.0 if len(planes.tie_weights) else float(first_row + row)
    for column in range(len(planes.tie_weights)):
        key += points[row, column] * planes.tie_weights[column]
    return key >= planes.ties[plane]


@kernel
def assign_parts(
    start: int, stop: int, points: Floats, first_row: int, planes: Planes, ranks: Ints, spans: Ints
) -> None:
    """Narrow each row's range of ranks down to one. `spans` is scratch for the ranges' lengths.

    A tile of rows takes each plane in step, so that no row waits for its own last comparison.
    """
    for tile in range(start, stop, len(spans)):
        rows = range(tile, minimum(tile + len(spans), stop))
        for row in rows:
            ranks[row], spans[row - tile] = 0, len(planes.axes)
        widest = len(planes.axes)
        while widest > 1:
            for row in rows:
                low, span = signed(ranks[unsigned(row)]), spans[unsigned(row - tile)]
                above = signed(_is_above(planes, unsigned(low + (span >> 1)), points, row, first_row))
                ranks[unsigned(row)], spans[unsigned(row - tile)] = (
                    low + above * (span >> 1),
                    span + above >> 1,
                )
            widest = widest + 1 >> 1


@inline
def _reach_boxes(aim: Aim, part: int, space: Space, queries: Floats, start: int, limit: Lanes) -> int:
    lanes, n_boxes = 0, aim.wanted.shape[1]
    for box in range(n_boxes):
        if aim.wanted[part, box]:
            lanes |= bits(screen_box(space, queries, start, aim.boxes, part * n_boxes + box) <= limit)
    return lanes


@kernel
def reach_parts(
    packets: Packets,
    limits: Floats,
    parts: Parts,
    aim: Aim,
    space: Space,
    counts: Ints,
    places: Ints,
    stack: Ints,
) -> None:
    """Count, for each rank, the aim's queries whose outer limit reaches a wanted box of it.

    With `places`, also list them, each rank's from where its count stood. `limits` is indexed by place,
    or is WIDTH equal values.
    """
    queries, tree = packets.columns, parts.tree
    for packet in range(len(packets.starts)):
        start = packets.starts[packet]
        limit = load(limits, start if len(limits) > WIDTH else 0, WIDTH)
        walk = (0, parts.own_node, 0)
        while aim.lanes[packet]:
            node, lanes, walk = next_node(tree, stack, walk)
            if node < 0:
                break
            lanes &= aim.lanes[packet]
            if not is_leaf(node):
                lanes &= bits(screen_box(space, queries, start, tree.boxes, node) <= limit)
                if lanes:
                    walk = descend(tree, stack, walk, node, lanes, queries, start)
                continue
            lanes &= _reach_boxes(aim, node >> 1, space, queries, start, limit)
            rank = parts.ranks[node >> 1]
            index = counts[rank]
            counts[rank] += count_bits(lanes)
            while lanes and len(places):
                places[index] = start + first_bit(lanes)
                lanes &= lanes - 1
                index += 1
