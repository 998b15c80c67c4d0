"""Joining core points into sets, within a rank's part and then across ranks."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Ints
from hpcclust.kernels.spatial.distances import Ball, Space
from hpcclust.kernels.spatial.linking import (
    NO_CORE,
    SEVERAL_SETS,
    Cores,
    find_lowest_rows,
    group_leaves,
    group_visitors,
    link_cores,
)
from hpcclust.kernels.spatial.tree import Packets, make_stack
from hpcclust.kernels.union_find import find_roots
from hpcclust.parallel.components import connect
from hpcclust.parallel.halo import same_limits, visits
from hpcclust.parallel.region import Region
from hpcclust.parallel.tree_building import LEAF_GRAIN, leaf_packets, places_of


class LocalSets(NamedTuple):
    cores: Cores
    packets: Packets
    """The core points as queries."""
    roots: Ints
    """The places of the sets' roots, ascending."""
    lowest_rows: Ints
    """Each set's lowest global row, which is its name across ranks."""


def link_locally(region: Region, space: Space, ball: Ball, core_masks: Ints) -> LocalSets:
    """The connected sets of this rank's own core points."""
    tree, threads, n_owned = region.tree, region.team.threads, region.n_owned
    anchors = np.where(core_masks, np.int32(SEVERAL_SETS), np.int32(NO_CORE))
    cores = Cores(core_masks, np.empty(n_owned, np.uint32), np.empty(n_owned, np.uint32), anchors)
    packets = leaf_packets(tree)._replace(lanes=core_masks[::2].copy())
    n_leaves = len(packets.starts)
    threads.run(group_leaves, n_leaves, tree, space, ball, cores, grain=LEAF_GRAIN)
    _link(region, space, ball, cores, packets, cores.groups, 0)

    lowest, root_masks = np.full(n_owned, n_owned, np.uint32), np.empty(n_leaves, np.int64)
    threads.run(find_lowest_rows, n_leaves, tree, cores, lowest, root_masks)
    roots = places_of(tree, root_masks, np.bitwise_count(root_masks))
    return LocalSets(cores, packets, roots, region.rows_of(lowest[roots]))


def merge_across_ranks(region: Region, space: Space, ball: Ball, sets: LocalSets) -> Ints:
    """For each local set, the lowest core row of its whole cluster. Collective."""
    team, n_owned = region.team, region.n_owned
    if region.parts is None:
        return sets.lowest_rows

    def names_at(roots: Ints) -> Ints:
        return sets.lowest_rows[np.searchsorted(sets.roots, roots)]

    # Of two parts only one need visit the other. Taking turns spreads the work.
    ranks = np.arange(team.size)
    hosts = (ranks > team.rank) == ((ranks + team.rank) % 2 == 1)
    cores, pairs, sent = sets.cores, [], np.zeros(len(sets.roots), bool)
    for visit in visits(region, space, sets.packets, same_limits(region, ball), hosts):
        visiting = np.searchsorted(sets.roots, _roots_of(cores, visit.places))
        sent[visiting] = True
        names = visit.bring(sets.lowest_rows[visiting])
        groups = np.empty(visit.n_visitors, np.uint32)
        group_visitors(visit.visitors, names, groups)
        guests, firsts, guest_of = np.unique(
            names[: visit.n_visitors], return_index=True, return_inverse=True
        )
        parents = np.concatenate([cores.parents[:n_owned], (n_owned + firsts[guest_of]).astype(np.uint32)])
        cores = cores._replace(parents=parents)
        _link(region, space, ball, cores, visit.visitors, groups, n_owned)
        roots = _roots_of(cores, n_owned + firsts)
        pairs.append([guests[roots < n_owned], names_at(roots[roots < n_owned])])
    # A set is listed if visitors joined it to another here, or if its own points may have done so elsewhere.
    roots = _roots_of(cores, sets.roots)
    listed = sent | (roots != sets.roots)
    pairs.append([sets.lowest_rows[listed], names_at(roots[listed])])
    names, lowest_rows = connect(team, *np.hstack(pairs))
    merged = sets.lowest_rows.copy()
    known = np.isin(merged, names)
    merged[known] = lowest_rows[np.searchsorted(names, merged[known])]
    return merged


def _link(
    region: Region, space: Space, ball: Ball, cores: Cores, packets: Packets, groups: Ints, first_element: int
) -> None:
    def link_some(first: int, last: int) -> None:
        tree = region.tree
        link_cores(first, last, packets, groups, first_element, tree, space, ball, cores, make_stack(tree))

    region.team.threads.run(link_some, len(packets.starts), grain=LEAF_GRAIN)


def _roots_of(cores: Cores, elements: Ints) -> Ints:
    roots = np.empty(len(elements), np.int64)
    find_roots(cores.parents, elements, roots)
    return roots
