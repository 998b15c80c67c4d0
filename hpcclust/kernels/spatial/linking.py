"""DBSCAN's second step: joining core points that lie within eps of each other into sets.

The core points of a leaf are first gathered into connected groups, held as masks, so that one hit
settles a whole group. A node whose core points are known to be one set is skipped by the queries that
are already in that set, which keeps dense regions from costing more as eps grows.
"""

from typing import NamedTuple

from hpcclust.arrays import Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import bits, count_bits, first_bit, from_bits, load, lowest, minimum, where
from hpcclust.kernels.spatial.distances import WIDTH, Ball, Space, take_four, within_four
from hpcclust.kernels.spatial.tree import (
    LEFT,
    PARENT,
    RIGHT,
    Packets,
    Tree,
    descend,
    is_leaf,
    leaf_span,
    next_node,
    prune,
    start_walk,
)
from hpcclust.kernels.union_find import find, replace_if_equal, unite

NO_CORE, SEVERAL_SETS = -2, -1


class Cores(NamedTuple):
    masks: Ints
    """For a leaf node, its core points; for an inner node, not 0 if it holds any."""
    groups: Ints
    """At the place of a core point, the mask of the core points of its leaf that it is connected to."""
    parents: Ints
    """Disjoint sets over the places of the core points, followed by those of any visitors."""
    anchors: Ints
    """For each node, an element in the one set of all its core points, or NO_CORE or SEVERAL_SETS."""


@kernel
def group_leaves(first: int, last: int, tree: Tree, space: Space, ball: Ball, cores: Cores) -> None:
    for node in range(2 * first, 2 * last, 2):
        start, ungrouped = leaf_span(tree, node)[0], cores.masks[node]
        while ungrouped:
            element = start + first_bit(ungrouped)
            group = frontier = ungrouped & -ungrouped
            ungrouped &= ~group
            while frontier and ungrouped:
                at, frontier = take_four(start, frontier)
                hits = within_four(space, ball, tree, at, tree, start, ungrouped)
                reached = hits[0] | hits[1] | hits[2] | hits[3]
                group, frontier, ungrouped = group | reached, frontier | reached, ungrouped & ~reached
            cores.anchors[node] = element if group == cores.masks[node] else SEVERAL_SETS
            members = group
            while members:
                place = unsigned(start + first_bit(members))
                cores.groups[place], cores.parents[place] = group, element
                members &= members - 1


@inline
def _find_anchor(tree: Tree, cores: Cores, node: int) -> int:
    """A node's anchor, renewed if its children or groups have become one set."""
    anchor = signed(cores.anchors[unsigned(node)])
    if anchor != SEVERAL_SETS:
        return anchor
    if is_leaf(node):
        start, lanes = leaf_span(tree, node)[0], cores.masks[unsigned(node)]
        anchor = find(cores.parents, start + first_bit(lanes))
        while lanes:
            element = start + first_bit(lanes)
            if find(cores.parents, element) != anchor:
                return SEVERAL_SETS
            lanes &= ~signed(cores.groups[unsigned(element)])
    else:
        left = signed(cores.anchors[unsigned(tree.links[unsigned(node), LEFT])])
        right = signed(cores.anchors[unsigned(tree.links[unsigned(node), RIGHT])])
        if left == SEVERAL_SETS or right == SEVERAL_SETS:
            return SEVERAL_SETS
        if left >= 0 and right >= 0 and find(cores.parents, left) != find(cores.parents, right):
            return SEVERAL_SETS
        anchor = right if left == NO_CORE else left
    cores.anchors[unsigned(node)] = anchor
    return anchor


@kernel
def group_visitors(packets: Packets, sets: Ints, groups: Ints) -> None:
    """For each visitor, the mask of those in its packet that are in the same set."""
    for packet in range(len(packets.starts)):
        start, lanes = packets.starts[packet], packets.lanes[packet]
        for place in range(start, start + count_bits(lanes)):
            groups[place] = lanes & bits(load(sets, start, WIDTH) == sets[place])


@kernel
def link_cores(
    first: int,
    last: int,
    packets: Packets,
    groups: Ints,
    first_element: int,
    tree: Tree,
    space: Space,
    ball: Ball,
    cores: Cores,
    stack: Ints,
) -> None:
    """Unite each query's set with the sets of the core points within its ball.

    A query's element is `first_element` plus its place: 0 for the tree's own leaves, which look only to
    their left so that each pair of leaves meets once, and more for visitors from another rank.
    """
    queries, own_leaves = packets.columns, first_element == 0
    for packet in range(first, last):
        start, home = packets.starts[packet], packets.homes[packet]
        walk = start_walk(stack, home)
        while packets.lanes[packet]:
            node, lanes, walk = next_node(tree, stack, walk)
            if node < 0:
                break
            if (own_leaves and node >= home) or not cores.masks[unsigned(node)]:
                continue
            lanes &= packets.lanes[packet]
            lanes, walk = prune(tree, space, walk, node, lanes, queries, start, ball.outer)
            if not lanes:
                continue
            anchor = _find_anchor(tree, cores, node)
            if anchor >= 0:
                root, unchecked = find(cores.parents, anchor), lanes
                while unchecked:
                    query = start + first_bit(unchecked)
                    group = signed(groups[unsigned(query)])
                    unchecked &= ~group
                    lanes &= ~where(find(cores.parents, first_element + query) == root, group, 0)
                if not lanes:
                    continue
            if not is_leaf(node):
                walk = descend(tree, stack, walk, node, lanes, queries, start + first_bit(lanes))
                continue
            leaf_start, wanted = leaf_span(tree, node)[0], cores.masks[unsigned(node)]
            while lanes:
                n_taken = minimum(count_bits(lanes), 4)
                at, lanes = take_four(start, lanes)
                hits = within_four(space, ball, packets, at, tree, leaf_start, wanted)
                slots = (hits[0] != 0) | (hits[1] != 0) << 1 | (hits[2] != 0) << 2 | (hits[3] != 0) << 3
                slots &= (1 << n_taken) - 1
                while slots:
                    slot = first_bit(slots)
                    slots &= slots - 1
                    query, reached = at[slot], hits[slot]
                    while reached:
                        target = leaf_start + first_bit(reached)
                        unite(cores.parents, first_element + query, target)
                        reached &= ~signed(cores.groups[unsigned(target)])
                    if anchor >= 0:
                        lanes &= ~signed(groups[unsigned(query)])
        if own_leaves:
            _anchor_finished_nodes(tree, cores, home)


@inline
def _anchor_finished_nodes(tree: Tree, cores: Cores, node: int) -> None:
    """Renew the anchors of the subtrees that end with a leaf."""
    last = node
    while 0 <= node <= last and _find_anchor(tree, cores, node) != SEVERAL_SETS:
        node = signed(tree.links[unsigned(node), PARENT])


@kernel
def find_lowest_rows(first: int, last: int, tree: Tree, cores: Cores, lowest_rows: Ints, roots: Ints) -> None:
    """Lower `lowest_rows` at each set's root to its lowest row, and mark the roots in each leaf."""
    for leaf in range(first, last):
        start, lanes = tree.leaf_edges[leaf], cores.masks[2 * leaf]
        roots[leaf] = 0
        while lanes:
            element = start + first_bit(lanes)
            group, root = signed(cores.groups[element]), find(cores.parents, element)
            lanes &= ~group
            roots[leaf] |= signed(root == element) << (element - start)
            row = lowest(where(from_bits(group, WIDTH), load(tree.order, start, WIDTH), tree.order[element]))
            seen = lowest_rows[root]
            while row < seen and not replace_if_equal(lowest_rows, root, seen, row):
                seen = lowest_rows[root]
