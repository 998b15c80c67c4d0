"""Joining a rank's own core points into sets."""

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
    link_cores,
)
from hpcclust.kernels.spatial.tree import Packets, make_stack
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
    link(region, space, ball, cores, packets, cores.groups, 0)

    lowest, root_masks = np.full(n_owned, n_owned, np.uint32), np.empty(n_leaves, np.int64)
    threads.run(find_lowest_rows, n_leaves, tree, cores, lowest, root_masks)
    roots = places_of(tree, root_masks, np.bitwise_count(root_masks))
    return LocalSets(cores, packets, roots, region.rows_of(lowest[roots]))


def link(
    region: Region, space: Space, ball: Ball, cores: Cores, packets: Packets, groups: Ints, first_element: int
) -> None:
    def link_some(first: int, last: int) -> None:
        tree = region.tree
        link_cores(first, last, packets, groups, first_element, tree, space, ball, cores, make_stack(tree))

    region.team.threads.run(link_some, len(packets.starts), grain=LEAF_GRAIN)
