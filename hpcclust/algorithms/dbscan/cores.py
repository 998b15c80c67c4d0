"""Finding the core points."""

from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.dbscan.definition import count_weights
from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.spatial.density import (
    Weights,
    count_neighbors,
    make_contacts,
    mark_satisfied,
    weigh_leaves,
)
from hpcclust.kernels.spatial.distances import WIDTH, Ball, Space
from hpcclust.kernels.spatial.tree import Packets, make_stack, sum_upward
from hpcclust.parallel.halo import Halo, same_limits
from hpcclust.parallel.region import Region
from hpcclust.parallel.tree_building import LEAF_GRAIN, leaf_packets

_SPARE_WORDS = 6_000_000


class Density(NamedTuple):
    core_masks: Ints
    """For each leaf node its core points; for an inner node, not 0 if it holds any."""
    contacts: list[Ints]
    """What the other points found in this rank's part, as `Contacts.words`."""
    unsettled: Ints
    """For each leaf, the points that are not core and whose contacts are not the whole story."""


def find_cores(
    region: Region, space: Space, ball: Ball, min_samples: int, given_weights: Floats | None
) -> Density:
    """Collective. Only a point that its own part leaves short of `min_samples` visits other parts."""
    tree, counter = region.tree, _Counter(region, space, ball, _weigh(region, min_samples, given_weights))
    leaves, missing = leaf_packets(tree), counter.nothing_found()
    contacts, unsettled = counter.count(leaves, missing, _words_per_point(region))

    short = leaves._replace(lanes=leaves.lanes & ~counter.satisfied(leaves, missing))
    for visit in Halo(region, space, short, same_limits(region, ball)):
        theirs = visit.bring(asked := missing[visit.places])
        counter.count(visit.visitors, theirs, 0)
        found = asked - visit.answer(theirs)
        for run in visit.by_host():
            missing[visit.places[run]] = np.maximum(missing[visit.places[run]] - found[run], 0)
        # A core point that weighs 0 is found without a trace.
        met = visit.places[found > 0] if given_weights is None else visit.places
        leaf = np.searchsorted(tree.leaf_edges, met, side="right") - 1
        np.bitwise_or.at(unsettled, leaf, 1 << met - tree.leaf_edges[leaf])

    core_masks = np.empty(len(tree.links), np.int64)
    core_masks[::2] = counter.satisfied(leaves, missing)
    sum_upward(tree, core_masks, 1)
    is_pile = np.diff(tree.leaf_edges) > WIDTH  # Only its first point has a record.
    return Density(core_masks, contacts, (unsettled | is_pile) & ~core_masks[::2])


class _Counter:
    """Counts neighbours in this rank's tree. `missing` is the weight that each query lacks."""

    def __init__(self, region: Region, space: Space, ball: Ball, weights: Weights) -> None:
        self._region, self._threads, self._weights = region, region.team.threads, weights
        self._search = region.tree, space, ball, weights

    def nothing_found(self) -> Ints:
        missing, needed = np.empty(self._region.n_owned + WIDTH, np.int64), self._weights.needed
        self._threads.run(lambda start, stop: missing[start:stop].fill(needed), len(missing), grain=1 << 18)
        return missing

    def count(self, packets: Packets, missing: Ints, words_per_point: int) -> tuple[list[Ints], Ints]:
        """Returns the words and the `unrecorded` of `Contacts`."""
        unrecorded = np.empty_like(packets.lanes)

        def count_some(first: int, last: int) -> Ints:
            n_queries = int(np.bitwise_count(packets.lanes[first:last]).sum())
            contacts = make_contacts(words_per_point * n_queries, unrecorded)
            stack = make_stack(self._region.tree)
            n_words = count_neighbors(first, last, packets, *self._search, missing, contacts, stack)
            return contacts.words[:n_words]

        return self._threads.run(count_some, len(packets.starts), grain=LEAF_GRAIN), unrecorded

    def satisfied(self, packets: Packets, missing: Ints) -> Ints:
        masks = np.empty_like(packets.lanes)
        self._threads.run(mark_satisfied, len(masks), packets, missing, masks)
        return masks


def _words_per_point(region: Region) -> int:
    """Contacts may take half as much room as the points themselves, and a fixed amount besides."""
    columns = region.tree.columns
    return 1 + len(columns) * columns.itemsize // 16 + min(_SPARE_WORDS // max(region.n_owned, 1), 16)


def _weigh(region: Region, min_samples: int, given: Floats | None) -> Weights:
    of_points, needed = count_weights(None if given is None else region.distribute(given), min_samples)
    points_needed = needed / max(of_points.mean() if len(of_points) else 1.0, 1.0)
    weights = Weights(of_points, np.empty(len(region.tree.links), np.int64), needed, points_needed)
    weigh_leaves(region.tree, weights)
    sum_upward(region.tree, weights.of_nodes, needed)
    return weights
