"""Finding the core points."""

from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.dbscan.definition import count_weights
from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.spatial.density import Contacts, Weights, count_neighbors, mark_satisfied, weigh_leaves
from hpcclust.kernels.spatial.distances import WIDTH, Ball, Space
from hpcclust.kernels.spatial.tree import Packets, make_stack, sum_upward
from hpcclust.parallel.halo import Halo, same_limits
from hpcclust.parallel.region import Region
from hpcclust.parallel.tree_building import LEAF_GRAIN, leaf_packets

_MOST_LOGGED = 512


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
    tree, threads = region.tree, region.team.threads
    weights = _weigh(region, min_samples, given_weights)
    leaves, missing = leaf_packets(tree), np.empty(region.n_owned + WIDTH, np.int64)

    def count(packets: Packets, missing: Ints, words_per_point: int) -> tuple[list[Ints], Ints]:
        unrecorded = np.empty_like(packets.lanes)

        def count_some(first: int, last: int) -> Ints:
            words = np.empty(
                words_per_point * int(np.bitwise_count(packets.lanes[first:last]).sum()), np.int64
            )
            scratch = (
                Contacts(
                    words,
                    unrecorded,
                    np.empty((_MOST_LOGGED, WIDTH + 8), np.int64),
                    np.empty(WIDTH, np.int64),
                ),
                make_stack(tree),
            )
            return words[
                : count_neighbors(first, last, packets, tree, space, ball, weights, missing, *scratch)
            ]

        return threads.run(count_some, len(packets.starts), grain=LEAF_GRAIN), unrecorded

    def satisfied() -> Ints:
        masks = np.empty_like(leaves.lanes)
        threads.run(mark_satisfied, len(masks), leaves, missing, masks)
        return masks

    threads.run(lambda start, stop: missing[start:stop].fill(weights.needed), len(missing), grain=1 << 18)
    # Contacts may take half as much room as the points themselves.
    contacts, unsettled = count(leaves, missing, 1 + len(tree.columns) * tree.columns.itemsize // 16)
    short = leaves._replace(lanes=leaves.lanes & ~satisfied())
    for visit in Halo(region, space, short, same_limits(region, ball)):
        theirs = visit.bring(asked := missing[visit.places])
        count(visit.visitors, theirs, 0)
        found = asked - visit.answer(theirs)
        for run in visit.by_host():
            missing[visit.places[run]] = np.maximum(missing[visit.places[run]] - found[run], 0)
        # A core point that weighs 0 is found without a trace.
        met = visit.places[found > 0] if given_weights is None else visit.places
        leaf = np.searchsorted(tree.leaf_edges, met, side="right") - 1
        np.bitwise_or.at(unsettled, leaf, 1 << met - tree.leaf_edges[leaf])

    core_masks = np.empty(len(tree.links), np.int64)
    core_masks[::2] = satisfied()
    sum_upward(tree, core_masks, 1)
    is_pile = np.diff(tree.leaf_edges) > WIDTH  # Only its first point has a record.
    return Density(core_masks, contacts, (unsettled | is_pile) & ~core_masks[::2])


def _weigh(region: Region, min_samples: int, given: Floats | None) -> Weights:
    of_points, needed = count_weights(None if given is None else region.distribute(given), min_samples)
    points_needed = needed / max(of_points.mean() if len(of_points) else 1.0, 1.0)
    weights = Weights(of_points, np.empty(len(region.tree.links), np.int64), needed, points_needed)
    weigh_leaves(region.tree, weights)
    sum_upward(region.tree, weights.of_nodes, needed)
    return weights
