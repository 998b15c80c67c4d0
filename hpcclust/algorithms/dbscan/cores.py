"""Finding the core points."""

import numpy as np

from hpcclust.algorithms.dbscan.definition import count_weights
from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.spatial.density import Weights, count_neighbors, mark_equal, weigh_leaves
from hpcclust.kernels.spatial.distances import WIDTH, Ball, Space
from hpcclust.kernels.spatial.tree import Packets, make_stack, sum_upward
from hpcclust.parallel.halo import same_limits, visits
from hpcclust.parallel.region import Region
from hpcclust.parallel.tree_building import LEAF_GRAIN, leaf_packets


def find_cores(
    region: Region, space: Space, ball: Ball, min_samples: int, given_weights: Floats | None
) -> tuple[Ints, Ints]:
    """The mask of each node's core points, and that of each leaf's possible border points. Collective.

    Only a point that its own part leaves short of `min_samples` visits other parts.
    """
    tree, threads = region.tree, region.team.threads
    of_points, needed = count_weights(
        None if given_weights is None else region.distribute(given_weights), min_samples
    )
    weights = Weights(of_points, np.empty(len(tree.links), np.int64), needed)
    weigh_leaves(tree, weights)
    sum_upward(tree, weights.of_nodes, needed)

    def count(packets: Packets, missing: Ints) -> None:
        def count_some(first: int, last: int) -> None:
            count_neighbors(first, last, packets, tree, space, ball, weights, missing, make_stack(tree))

        threads.run(count_some, len(packets.starts), grain=LEAF_GRAIN)

    def still_missing(amount: int) -> Ints:
        masks = np.empty_like(leaves.lanes)
        threads.run(mark_equal, len(masks), leaves, missing, amount, masks)
        return masks

    leaves, missing = leaf_packets(tree), np.empty(region.n_owned + WIDTH, np.int64)
    threads.run(lambda start, stop: missing[start:stop].fill(needed), len(missing), grain=1 << 18)
    count(leaves, missing)
    short = leaves._replace(lanes=leaves.lanes & ~still_missing(0))
    for visit in visits(region, space, short, same_limits(region, ball)):
        theirs = visit.bring(asked := missing[visit.places])
        count(visit.visitors, theirs)
        found = asked - visit.answer(theirs)
        for run in visit.by_host():
            missing[visit.places[run]] = np.maximum(missing[visit.places[run]] - found[run], 0)

    core_masks = np.empty(len(tree.links), np.int64)
    core_masks[::2] = still_missing(0)
    sum_upward(tree, core_masks, 1)
    # A point that found only itself is noise. With weights, it may have found core points that weigh 0.
    alone = still_missing(needed - 1) if given_weights is None else 0
    return core_masks, leaves.lanes & ~core_masks[::2] & ~alone
