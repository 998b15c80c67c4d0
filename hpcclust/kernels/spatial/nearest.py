"""The k nearest points of a tree, in the order of (distance, row)."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import (
    Lanes,
    bits,
    count_bits,
    first_bit,
    from_bits,
    highest,
    load,
    lowest,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from hpcclust.kernels.shuffles import shift_in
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
_STEP = 8
_HALVINGS = 4
_NO_POINT = np.iinfo(np.int64).max


class Search(NamedTuple):
    """What is asked. Arrays have a row for each place of the queries."""

    radii: Floats
    eligible: Ints
    """A mask for each leaf node, and not 0 for an inner node above any eligible point."""
    skips_self: bool
    first_position: int
    distances: Floats
    """(n_queries, k). Where fewer than k points lie within the radius, the rest hold the radius."""
    positions: Ints
    """(n_queries, k): `first_position` plus a place in the tree, or NOT_FOUND."""
    limits: Floats
    """The outer limit of the last distance, in the data's type and padded like the columns."""


class Lists(NamedTuple):
    """Scratch for the packet at hand, with a row for each lane."""

    distances: Floats
    points: Ints
    """A point's row above its place, so that comparing these breaks ties."""
    n_offered: Ints
    candidates: Ints


def make_lists(k: int) -> Lists:
    shape = WIDTH, -(-k // _STEP) * _STEP
    return Lists(np.empty(shape), np.empty(shape, np.int64), *np.zeros((2, WIDTH), np.int64))


@inline
def _affected(lists: Lists, lane: int, length: float) -> tuple[int, int]:
    """The stretch of a long list that an insertion can change."""
    lists.n_offered[lane] += 1
    stop = minimum(lists.n_offered[lane], lists.distances.shape[1])
    first = (stop - 1) // _STEP * _STEP
    while first and lists.distances[lane, first - 1] >= length:
        first -= _STEP
    return first, stop


@inline
def insert_sorted(lists: Lists, lane: int, length: float, point: int) -> None:
    """Put a point in its place in a sorted list, if it has one."""
    carried_lengths, carried_points = splat(length, _STEP), splat(point, _STEP)
    width = lists.distances.shape[1]
    first, stop = _affected(lists, lane, length) if width > 4 * _STEP else (0, width)
    for index in range(lane * width + first, lane * width + stop, _STEP):
        lengths, points = load(lists.distances, index, _STEP), load(lists.points, index, _STEP)
        behind = (lengths > length) | (lengths == length) & (points > point)
        moved_lengths, moved_points = where(behind, lengths, length), where(behind, points, point)
        store(lists.distances, index, where(behind, shift_in(carried_lengths, moved_lengths), lengths))
        store(lists.points, index, where(behind, shift_in(carried_points, moved_points), points))
        carried_lengths, carried_points = moved_lengths, moved_points


@inline
def _rivals(space: Space, screened: Lanes, candidates: int, n_wanted: int) -> int:
    """The candidates that may be among the `n_wanted` nearest of them. An insertion costs more than this."""
    inside = from_bits(candidates, WIDTH)
    low = high = lowest(where(inside, screened, np.inf))
    if n_wanted > 1:
        high = highest(where(inside, screened, 0))
        for _ in range(_HALVINGS):
            middle = 0.5 * low + 0.5 * high
            is_enough = count_bits(candidates & bits(screened <= middle)) >= n_wanted
            low, high = where(not is_enough, middle, low), where(is_enough, middle, high)
    return candidates & bits(screened <= rival_limit(space, high))


@inline
def _screen(
    space: Space, search: Search, queries: Packets, at: Four, targets: Tree, start: int, wanted: int
) -> Four:
    """For four queries, the masks of the wanted targets from `start` that may belong in their lists."""
    first, second = search.limits[unsigned(at[0])], search.limits[unsigned(at[1])]
    third, fourth = search.limits[unsigned(at[2])], search.limits[unsigned(at[3])]
    widest = maximum(maximum(first, second), maximum(third, fourth))
    screened = screen_four(space, queries, at, targets, start, widest)
    near = (
        bits(screened[0] <= first) & wanted,
        bits(screened[1] <= second) & wanted,
        bits(screened[2] <= third) & wanted,
        bits(screened[3] <= fourth) & wanted,
    )
    n_wanted = search.distances.shape[1] + search.skips_self
    n_near = count_bits(near[0]) + count_bits(near[1]) + count_bits(near[2]) + count_bits(near[3])
    if n_near <= 4 * n_wanted + where(n_wanted > 1, 8, 0):
        return near
    return (
        _rivals(space, screened[0], near[0], n_wanted),
        _rivals(space, screened[1], near[1], n_wanted),
        _rivals(space, screened[2], near[2], n_wanted),
        _rivals(space, screened[3], near[3], n_wanted),
    )


@inline
def _search_block(
    tree: Tree,
    space: Space,
    search: Search,
    lists: Lists,
    queries: Packets,
    start: int,
    lanes: int,
    block: int,
    wanted: int,
) -> None:
    """Offer some lanes' queries the wanted points from the place `block`."""
    touched = 0
    while lanes:
        at, lanes = take_four(start, lanes)
        near = _screen(space, search, queries, at, tree, block, wanted)
        for slot in range(4):
            lists.candidates[unsigned(at[slot] - start)] = near[slot]
            touched |= signed(near[slot] != 0) << (at[slot] - start)
    # Taking the lists in turn lets an insertion start before the last one is done.
    unfinished = touched
    while unfinished:
        turn = unfinished
        while turn:
            lane = first_bit(turn)
            turn &= turn - 1
            candidates = lists.candidates[unsigned(lane)]
            lists.candidates[unsigned(lane)] = rest = candidates & (candidates - 1)
            unfinished &= ~(signed(rest == 0) << lane)
            place = block + first_bit(candidates)
            length = distance(space, queries.columns, start + lane, tree.columns, place)
            point = signed(tree.order[unsigned(place)]) << 32 | place
            is_self = search.skips_self & (place == start + lane)
            insert_sorted(lists, lane, where(is_self, np.inf, length), where(is_self, _NO_POINT, point))
    while touched:
        lane = first_bit(touched)
        touched &= touched - 1
        last = lists.distances[unsigned(lane), unsigned(search.distances.shape[1] - 1)]
        search.limits[unsigned(start + lane)] = outer_limit(space, last)


@kernel
def search_nearest(
    first: int,
    last: int,
    packets: Packets,
    tree: Tree,
    space: Space,
    search: Search,
    lists: Lists,
    stack: Ints,
) -> None:
    """Answer the search for some packets, whose lanes must start at 0 and have no gaps."""
    queries, k, width = packets.columns, search.distances.shape[1], lists.distances.shape[1]
    for packet in range(first, last):
        start, n_queries = packets.starts[packet], count_bits(packets.lanes[packet])
        for lane in range(n_queries):
            lists.n_offered[lane] = 0
            search.limits[start + lane] = outer_limit(space, search.radii[start + lane])
            for index in range(lane * width, (lane + 1) * width, _STEP):
                store(lists.distances, index, splat(search.radii[start + lane], _STEP))
                store(lists.points, index, splat(signed(_NO_POINT), _STEP))
        walk = start_walk(stack, packets.homes[packet])
        while True:
            node, lanes, walk = next_node(tree, stack, walk)
            if node < 0:
                break
            eligible = search.eligible[unsigned(node)]
            if not eligible:
                continue
            limits = load(search.limits, start, WIDTH)
            lanes, walk = prune(
                tree, space, walk, node, lanes & packets.lanes[packet], queries, start, limits
            )
            if lanes and not is_leaf(node):
                walk = descend(tree, stack, walk, node, lanes, queries, start + first_bit(lanes))
            elif lanes:
                leaf_start, stop = leaf_span(tree, node)
                if stop - leaf_start > WIDTH:  # A pile is in row order: only its first points can be listed.
                    stop, eligible = minimum(stop, leaf_start + k + 1), -1
                for block in range(leaf_start, stop, WIDTH):
                    wanted = eligible & (1 << minimum(stop - block, WIDTH)) - 1
                    _search_block(tree, space, search, lists, packets, start, lanes, block, wanted)
        for lane in range(n_queries):
            for index in range(k):
                point, query = lists.points[lane, index], unsigned(start + lane)
                position = search.first_position + (point & 0xFFFFFFFF)
                search.distances[query, index] = lists.distances[lane, index]
                search.positions[query, index] = where(point == _NO_POINT, NOT_FOUND, position)
