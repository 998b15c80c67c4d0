"""Choosing which core points must visit which ranks."""

import numpy as np

from hpcclust.arrays import Bools, Ints
from hpcclust.kernels.spatial.parts import Aim, Parts
from hpcclust.kernels.spatial.tree import enclose
from hpcclust.parallel.halo import Halo
from hpcclust.parallel.region import Region

SMALLEST_THINNED = 4096
_N_LARGE = 4
_REST, _ABSENT = -1, -2


def hosts_in_turn(parts: Parts) -> Bools:
    """Of two parts only one need visit the other. Taking turns spreads the work."""
    others, own = np.arange(len(parts.ranks)), parts.own_node // 2
    return (others > own) == ((others + own) % 2 == 1)


def is_worth_thinning(region: Region, halo: Halo) -> bool:
    return halo.busiest > max(SMALLEST_THINNED, region.edges[-1] // (16 * region.team.size))


def aim_at_other_clusters(region: Region, lanes: Ints, leaf_clusters: Ints, in_turn: Bools) -> list[Aim]:
    """Aims for the core points in `lanes`, given each leaf's cluster so far, or -1. Collective.

    Each rank tells the boxes of its largest clusters, and of the rest. Of two large clusters that differ,
    the one whose turn it is visits. The rest is scattered, so its box is wide: it does the visiting.
    """
    tree = region.tree
    ids, sizes = np.unique(leaf_clusters[leaf_clusters >= 0], return_counts=True)
    large = ids[np.argsort(-sizes)[:_N_LARGE]]
    members = [lanes * (leaf_clusters == cluster) for cluster in large]
    members.append(lanes - sum(members))
    names = np.full(_N_LARGE + 1, _ABSENT)
    boxes = np.zeros((len(names), *tree.boxes.shape[1:]), tree.boxes.dtype)
    for index, (name, masks) in enumerate(zip([*large, _REST], members, strict=True)):
        if masks.any():
            names[index] = name
            enclose(tree, masks, boxes[index])
    mine = slice(None if region.n_owned else 0)  # Only a rank with points is a part.
    theirs, boxes = region.team.concatenate(names[None][mine]), region.team.concatenate(boxes[mine])
    is_large, turn = theirs >= 0, in_turn[:, None]
    wanted = [is_large & (theirs != cluster) & turn for cluster in large]
    wanted.append(is_large | (theirs == _REST) & turn)
    return [Aim(masks, boxes, some) for masks, some in zip(members, wanted, strict=True)]
