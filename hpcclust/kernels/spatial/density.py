"""DBSCAN's first step: which points have enough weight around them."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Ints
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import bits, count_bits, first_bit, load, maximum, minimum
from hpcclust.kernels.spatial.distances import (
    WIDTH,
    Ball,
    Space,
    screen_box,
    screen_far_corner,
    take_four,
    within_four,
)
from hpcclust.kernels.spatial.tree import (
    Packets,
    Tree,
    descend,
    is_leaf,
    leaf_lanes,
    leaf_span,
    next_node,
    start_walk,
)


class Weights(NamedTuple):
    """Integers, whose sums do not depend on their order. None is above `needed`."""

    of_points: Ints
    """In tree order; empty if each point weighs 1."""
    of_nodes: Ints
    needed: int


@kernel
def weigh_leaves(tree: Tree, weights: Weights) -> None:
    for node in range(0, len(weights.of_nodes), 2):
        start, stop = leaf_span(tree, node)
        total = minimum(stop - start, weights.needed)
        if len(weights.of_points):
            total = 0
            for place in range(start, stop):
                total = minimum(total + weights.of_points[place], weights.needed)
        weights.of_nodes[node] = total


@inline
def _weigh_hits(weights: Weights, start: int, hits: int) -> int:
    if len(weights.of_points) == 0:
        return count_bits(hits)
    total = 0
    while hits:
        total = minimum(total + weights.of_points[start + first_bit(hits)], weights.needed)
        hits &= hits - 1
    return total


@kernel
def count_neighbors(
    first: int,
    last: int,
    packets: Packets,
    tree: Tree,
    space: Space,
    ball: Ball,
    weights: Weights,
    missing: Ints,
    stack: Ints,
) -> None:
    """Take the weight within each query's ball off `missing`, stopping at 0.

    `missing` is indexed by place and padded like the columns.
    """
    queries = packets.columns
    # Where a few leaves end the search, testing for whole nodes costs more than it saves.
    takes_whole_nodes = weights.needed > 2 * WIDTH
    for packet in range(first, last):
        start, pending = packets.starts[packet], packets.lanes[packet]
        walk = start_walk(stack, packets.homes[packet])
        while pending:
            node, lanes, walk = next_node(tree, stack, walk)
            if node < 0:
                break
            lanes &= pending & bits(screen_box(space, queries, start, tree.boxes, node) <= ball.outer)
            if lanes and takes_whole_nodes:
                around = lanes & bits(
                    screen_far_corner(space, queries, start, tree.boxes, node) <= ball.inner
                )
                lanes &= ~around
                while around:
                    query = start + first_bit(around)
                    around &= around - 1
                    missing[query] = maximum(missing[query] - weights.of_nodes[node], 0)
                pending &= bits(load(missing, start, WIDTH) > 0)
            if not lanes:
                continue
            if not is_leaf(node):
                walk = descend(tree, stack, walk, node, lanes, queries, start + first_bit(lanes))
                continue
            leaf_start, leaf_stop = leaf_span(tree, node)
            wanted = leaf_lanes(leaf_stop - leaf_start)
            while lanes:
                at, exists, lanes = take_four(start, lanes)
                hits = within_four(space, ball, queries, at, exists, tree.columns, leaf_start, wanted)
                for slot in range(4):
                    if wanted == 1:
                        found = hits[slot] * weights.of_nodes[np.uintp(node)]
                    else:
                        found = _weigh_hits(weights, leaf_start, hits[slot])
                    # A slot without a query points at a place that may be another thread's.
                    query = np.uintp(at[slot] if exists[slot] else at[0])
                    missing[query] = maximum(missing[query] - found, 0)
                    pending &= ~(np.int64(missing[query] == 0) << (np.int64(query) - start))


@kernel
def mark_equal(first: int, last: int, packets: Packets, values: Ints, value: int, masks: Ints) -> None:
    """For each packet, the mask of the queries whose entry in `values` is `value`."""
    for packet in range(first, last):
        masks[packet] = packets.lanes[packet] & bits(load(values, packets.starts[packet], WIDTH) == value)
