"""DBSCAN's first step: which points have enough weight around them, and what the others have found."""

from typing import NamedTuple

from hpcclust.arrays import Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import bits, count_bits, first_bit, load, maximum, minimum
from hpcclust.kernels.spatial.distances import (
    WIDTH,
    Ball,
    Space,
    screen_far_corner,
    take_four,
    within_four,
)
from hpcclust.kernels.spatial.tree import (
    EVERY_LANE,
    Packets,
    Tree,
    descend,
    is_leaf,
    leaf_lanes,
    leaf_span,
    next_node,
    prune,
    start_walk,
)


class Weights(NamedTuple):
    """Integers, whose sums do not depend on their order. None is above `needed`."""

    of_points: Ints
    """In tree order; empty if each point weighs 1."""
    of_nodes: Ints
    needed: int
    points_needed: float
    """How many points of mean weight make up `needed`."""


class Contacts(NamedTuple):
    """What the queries that stay short have found, so that border points need no second search.

    A contact is a leaf's number above the mask of the points found in it.
    """

    words: Ints
    """For each query with a full record: its number of contacts above its place, then the contacts."""
    unrecorded: Ints
    """For each packet, the queries that stay short and whose contacts did not fit."""
    recent: Ints
    """Scratch, a row for each lane: the number of contacts, then as many of them as fit."""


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


@inline
def _note_contact(recent: Ints, lane: int, node: int, hits: int) -> None:
    count = recent[unsigned(lane), 0]
    recent[unsigned(lane), unsigned(minimum(count + 1, recent.shape[1] - 1))] = node >> 1 << WIDTH | hits
    recent[unsigned(lane), 0] = count + (hits != 0)


@inline
def _record(contacts: Contacts, n_words: int, packet: int, start: int, lanes: int) -> int:
    contacts.unrecorded[packet] = 0
    while lanes:
        lane = first_bit(lanes)
        lanes &= lanes - 1
        count = contacts.recent[lane, 0]
        if count >= minimum(contacts.recent.shape[1] - 1, len(contacts.words) - n_words):
            contacts.unrecorded[packet] |= 1 << lane
        elif count > 1 or count_bits(contacts.recent[lane, 1] & EVERY_LANE) > 1:  # More than itself.
            contacts.words[n_words] = count << WIDTH | start + lane
            for index in range(1, count + 1):
                contacts.words[n_words + index] = contacts.recent[lane, index]
            n_words += count + 1
    return n_words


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
    contacts: Contacts,
    stack: Ints,
) -> int:
    """Take the weight within each query's ball off `missing`, stopping at 0.

    `missing` is indexed by place and padded like the columns. Returns the number of contact words.
    """
    queries, n_words = packets.columns, 0
    # Where a few leaves end the search, testing for whole nodes costs more than it saves.
    takes_whole_nodes = weights.points_needed > 8 * WIDTH
    for packet in range(first, last):
        start, pending = packets.starts[packet], packets.lanes[packet]
        for lane in range(WIDTH):
            contacts.recent[lane, 0] = 0
        walk = start_walk(stack, packets.homes[packet])
        while pending:
            node, lanes, walk = next_node(tree, stack, walk)
            if node < 0:
                break
            lanes, walk = prune(tree, space, walk, node, lanes & pending, queries, start, ball.outer)
            if lanes and takes_whole_nodes and not is_leaf(node):
                around = lanes & bits(
                    screen_far_corner(space, queries, start, tree.boxes, node) <= ball.inner
                )
                lanes &= ~around
                while around:
                    query = start + first_bit(around)
                    around &= around - 1
                    contacts.recent[query - start, 0] = contacts.recent.shape[1]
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
                hits = within_four(space, ball, packets, at, exists, tree, leaf_start, wanted)
                for slot in range(4):
                    if wanted == 1:
                        found = hits[slot] * weights.of_nodes[unsigned(node)]
                    else:
                        found = _weigh_hits(weights, leaf_start, hits[slot])
                    query = unsigned(at[slot])
                    missing[query] = maximum(missing[query] - found, 0)
                    pending &= ~(signed(missing[query] == 0) << (signed(query) - start))
                    _note_contact(contacts.recent, signed(query) - start, node, hits[slot])
        n_words = _record(contacts, n_words, packet, start, pending)
    return n_words


@kernel
def mark_satisfied(first: int, last: int, packets: Packets, missing: Ints, masks: Ints) -> None:
    """For each packet, the mask of the queries that miss nothing."""
    for packet in range(first, last):
        masks[packet] = packets.lanes[packet] & bits(load(missing, packets.starts[packet], WIDTH) == 0)
