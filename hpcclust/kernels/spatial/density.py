"""DBSCAN's first step: which points have enough weight around them, and what the others have found."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import (
    bits,
    count_bits,
    first_bit,
    from_bits,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from hpcclust.kernels.shuffles import store_first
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

_MOST_LOGGED = 512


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
    log: Ints
    """Scratch for the packet at hand, a row for each leaf that it met: each lane's mask, then the leaf."""
    short_by: Ints
    """Scratch: each lane's `missing`, where whole vectors can be stored without touching the next packet."""


def make_contacts(n_words: int, unrecorded: Ints) -> Contacts:
    log = np.empty((_MOST_LOGGED, WIDTH + 8), np.int64)
    return Contacts(np.empty(n_words, np.int64), unrecorded, log, np.empty(WIDTH, np.int64))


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
def _find_hits(
    space: Space,
    ball: Ball,
    queries: Packets,
    start: int,
    lanes: int,
    tree: Tree,
    leaf_start: int,
    wanted: int,
    hits: Ints,
) -> bool:
    """Write each lane's mask of the leaf's points within its ball. False if all are empty."""
    store(hits, 0, splat(signed(0), WIDTH))
    any_hits = 0
    while lanes:
        at, lanes = take_four(start, lanes)
        found = within_four(space, ball, queries, at, tree, leaf_start, wanted)
        for slot in range(4):
            hits[unsigned(at[slot] - start)] = found[slot]
            any_hits |= found[slot]
    return any_hits != 0


@inline
def _take_off(weights: Weights, node: int, leaf_start: int, is_one: bool, hits: Ints, missing: Ints) -> None:
    """Take the weight of each lane's hits in a leaf off what it misses."""
    if is_one or len(weights.of_points) == 0:
        found = count_bits(load(hits, 0, WIDTH)) * where(is_one, weights.of_nodes[unsigned(node)], 1)
        store(missing, 0, maximum(load(missing, 0, WIDTH) - found, 0))
        return
    lanes = bits(load(hits, 0, WIDTH) != 0)
    while lanes:
        lane = unsigned(first_bit(lanes))
        lanes &= lanes - 1
        points, left = hits[lane], missing[lane]
        while points:
            left = maximum(left - weights.of_points[unsigned(leaf_start + first_bit(points))], 0)
            points &= points - 1
        missing[lane] = left


@inline
def _record(contacts: Contacts, n_words: int, n_logged: int, start: int, lanes: int) -> tuple[int, int]:
    """Turn the log into words for some lanes. Returns the count of words, and the lanes that did not fit."""
    words, log = contacts.words, contacts.log
    while lanes and n_words + n_logged < len(words):
        lane = first_bit(lanes)
        lanes &= lanes - 1
        end = n_words + 1
        for row in range(n_logged):
            hits = log[unsigned(row), unsigned(lane)]
            words[unsigned(end)] = log[unsigned(row), WIDTH] | hits
            end += hits != 0
        count = end - n_words - 1
        words[n_words] = count << WIDTH | start + lane
        if count > 1 or (count and count_bits(words[end - 1] & EVERY_LANE) > 1):  # More than itself.
            n_words = end
    return n_words, lanes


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

    The packets' lanes must start at 0 and have no gaps. `missing` is indexed by place and padded like the
    columns. Returns the number of contact words.
    """
    queries, n_words, log, short_by = packets.columns, 0, contacts.log, contacts.short_by
    # Where a few leaves end the search, testing for whole nodes costs more than it saves.
    takes_whole_nodes = weights.points_needed > 8 * WIDTH
    for packet in range(first, last):
        start, pending = packets.starts[packet], packets.lanes[packet]
        store(short_by, 0, load(missing, start, WIDTH))
        walk, n_logged, unlogged = start_walk(stack, packets.homes[packet]), 0, 0
        while pending:
            node, lanes, walk = next_node(tree, stack, walk)
            if node < 0:
                break
            lanes, walk = prune(tree, space, walk, node, lanes & pending, queries, start, ball.outer)
            if lanes and takes_whole_nodes and not is_leaf(node):
                around = lanes & bits(
                    screen_far_corner(space, queries, start, tree.boxes, node) <= ball.inner
                )
                lanes, unlogged, left = lanes & ~around, unlogged | around, load(short_by, 0, WIDTH)
                left = where(from_bits(around, WIDTH), maximum(left - weights.of_nodes[node], 0), left)
                store(short_by, 0, left)
                pending &= bits(left > 0)
            if not lanes:
                continue
            if not is_leaf(node):
                walk = descend(tree, stack, walk, node, lanes, queries, start + first_bit(lanes))
                continue
            leaf_start, leaf_stop = leaf_span(tree, node)
            wanted, row = leaf_lanes(leaf_stop - leaf_start), log[unsigned(n_logged)]
            if _find_hits(space, ball, packets, start, lanes, tree, leaf_start, wanted, row):
                _take_off(weights, node, leaf_start, wanted == 1, row, short_by)
                pending &= bits(load(short_by, 0, WIDTH) > 0)
                row[WIDTH] = node >> 1 << WIDTH
                unlogged |= where(n_logged == len(log) - 1, EVERY_LANE, 0)
                n_logged = minimum(n_logged + 1, len(log) - 1)
        store_first(missing, start, count_bits(packets.lanes[packet]), load(short_by, 0, WIDTH))
        n_words, left_out = _record(contacts, n_words, n_logged, start, pending & ~unlogged)
        contacts.unrecorded[packet] = pending & unlogged | left_out
    return n_words


@kernel
def mark_satisfied(first: int, last: int, packets: Packets, missing: Ints, masks: Ints) -> None:
    """For each packet, the mask of the queries that miss nothing."""
    for packet in range(first, last):
        masks[packet] = packets.lanes[packet] & bits(load(missing, packets.starts[packet], WIDTH) == 0)
