"""The k nearest points of a tree, in the order of (distance, row)."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.integers import unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import (
    Lanes,
    bits,
    count_bits,
    first_bit,
    from_bits,
    load,
    lowest,
    maximum,
    minimum,
    where,
)
from hpcclust.kernels.spatial.distances import (
    WIDTH,
    Four,
    Space,
    distance,
    outer_limit,
    rival_limit,
    screen_four,
    take_four,
)
from hpcclust.kernels.spatial.tree import (
    Packets,
    Tree,
    descend,
    is_leaf,
    leaf_span,
    next_node,
    prune,
    start_walk,
)

NOT_FOUND = -1


class Lists(NamedTuple):
    """One row for each place of the queries."""

    distances: Floats
    """(n_queries, k). Where fewer than k points lie within the radius, the rest hold the radius."""
    positions: Ints
    """(n_queries, k): `first_position` plus a place in the tree, or NOT_FOUND."""
    limits: Floats
    """The outer limit of the last distance, in the data's type and padded like the columns."""
    first_position: int


@inline
def _offer(lists: Lists, order: Ints, query: int, n_listed: int, value: float, place: int) -> int:
    """Insert a point if it belongs in a query's list, and return the list's new length."""
    distances, positions = lists.distances[unsigned(query)], lists.positions[unsigned(query)]
    k, one = unsigned(len(distances)), unsigned(1)
    last = distances[k - one]
    if value > last:
        return n_listed
    index = unsigned(n_listed)
    if index == k:
        index -= one
        if value == last and order[positions[index] - lists.first_position] < order[place]:
            return n_listed
    while index and distances[index - one] >= value:
        ahead = positions[index - one]
        if distances[index - one] == value and order[ahead - lists.first_position] < order[place]:
            break
        distances[index], positions[index] = distances[index - one], ahead
        index -= one
    distances[index], positions[index] = value, lists.first_position + place
    return minimum(n_listed + 1, len(distances))


@inline
def _rivals(space: Space, screened: Lanes, candidates: int) -> int:
    """The candidates that may be the very nearest of them."""
    best = lowest(where(from_bits(candidates, WIDTH), screened, np.inf))
    return candidates & bits(screened <= rival_limit(space, best))


@inline
def _candidates(
    space: Space,
    queries: Floats,
    at: Four,
    exists: Four,
    limits: Floats,
    targets: Floats,
    start: int,
    wanted: int,
    wants_one: bool,
) -> Four:
    """For four queries, the masks of the wanted targets from `start` that may belong in their lists."""
    reach = limits[unsigned(at[0])], limits[unsigned(at[1])], limits[unsigned(at[2])], limits[unsigned(at[3])]
    widest = maximum(maximum(reach[0], reach[1]), maximum(reach[2], reach[3]))
    screened = screen_four(space, queries, at, targets, start, widest)
    near = (
        bits(screened[0] <= reach[0]) & wanted,
        bits(screened[1] <= reach[1]) & wanted & exists[1],
        bits(screened[2] <= reach[2]) & wanted & exists[2],
        bits(screened[3] <= reach[3]) & wanted & exists[3],
    )
    if not (wants_one and near[0] | near[1] | near[2] | near[3]):
        return near
    return (
        _rivals(space, screened[0], near[0]),
        _rivals(space, screened[1], near[1]),
        _rivals(space, screened[2], near[2]),
        _rivals(space, screened[3], near[3]),
    )


@kernel
def search_nearest(
    first: int,
    last: int,
    packets: Packets,
    radii: Floats,
    skips_self: bool,
    tree: Tree,
    eligible: Ints,
    space: Space,
    lists: Lists,
    lengths: Ints,
    stack: Ints,
) -> None:
    """Fill the lists with points within `radii`. A packet's lanes must start at 0 and have no gaps.

    `eligible` is a mask for each leaf node, and not 0 for an inner node above any eligible point.
    """
    queries, k = packets.columns, lists.distances.shape[1]
    for packet in range(first, last):
        start = packets.starts[packet]
        for query in range(start, start + count_bits(packets.lanes[packet])):
            lengths[query - start], lists.limits[query] = 0, outer_limit(space, radii[query])
            for index in range(k):
                lists.distances[query, index], lists.positions[query, index] = radii[query], NOT_FOUND
        walk = start_walk(stack, packets.homes[packet])
        while True:
            node, lanes, walk = next_node(tree, stack, walk)
            if node < 0:
                break
            if not eligible[unsigned(node)]:
                continue
            lanes &= packets.lanes[packet]
            lanes, walk = prune(
                tree, space, walk, node, lanes, queries, start, load(lists.limits, start, WIDTH)
            )
            if not lanes:
                continue
            if not is_leaf(node):
                walk = descend(tree, stack, walk, node, lanes, queries, start + first_bit(lanes))
                continue
            leaf_start, leaf_stop = leaf_span(tree, node)
            is_pile = leaf_stop - leaf_start > WIDTH
            # A pile is in row order, so only its first k points besides the query can be listed.
            stop = where(is_pile, minimum(leaf_stop, leaf_start + k + 1), leaf_stop)
            for block in range(leaf_start, stop, WIDTH):
                wanted = (1 << minimum(stop - block, WIDTH)) - 1 & where(
                    is_pile, -1, eligible[unsigned(node)]
                )
                unserved = lanes
                while unserved:
                    at, exists, unserved = take_four(start, unserved)
                    near = _candidates(
                        space,
                        queries,
                        at,
                        exists,
                        lists.limits,
                        tree.columns,
                        block,
                        wanted,
                        k == 1 and not skips_self,
                    )
                    slots = (near[0] != 0) | (near[1] != 0) << 1 | (near[2] != 0) << 2 | (near[3] != 0) << 3
                    while slots:
                        query, candidates = at[first_bit(slots)], near[first_bit(slots)]
                        slots &= slots - 1
                        length = lengths[unsigned(query - start)]
                        while candidates:
                            place = block + first_bit(candidates)
                            candidates &= candidates - 1
                            if not (skips_self and place == query):
                                value = distance(space, queries, query, tree.columns, place)
                                length = _offer(lists, tree.order, query, length, value, place)
                        lengths[unsigned(query - start)] = length
                        lists.limits[unsigned(query)] = outer_limit(space, lists.distances[query, k - 1])
