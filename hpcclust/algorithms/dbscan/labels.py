"""Labelling core and border points.

A point's code is twice its label, plus 1 for a core point, so that one array makes the way back.
Codes are in the order in which the owned points arrived.
"""

import numpy as np

from hpcclust.algorithms.dbscan.cores import Density
from hpcclust.kernels.spatial.density import attach_to_contacts
from hpcclust.algorithms.dbscan.definition import NOISE
from hpcclust.algorithms.dbscan.sets import LocalSets
from hpcclust.algorithms.neighbors import search
from hpcclust.arrays import Ints
from hpcclust.kernels.spatial.distances import WIDTH, Ball, Space
from hpcclust.kernels.spatial.linking import spread_codes
from hpcclust.kernels.spatial.nearest import NOT_FOUND
from hpcclust.parallel.region import Region
from hpcclust.parallel.tree_building import make_columns, pack_runs, places_of


def label_cores(region: Region, sets: LocalSets, clusters: Ints, n_clusters: int) -> Ints:
    """Codes in which each core point has its set's cluster and every other point is noise."""
    dtype = np.int32 if n_clusters < 1 << 30 else np.int64
    root_codes, codes = np.empty(region.n_owned, dtype), np.full(region.n_owned, 2 * NOISE, dtype)
    root_codes[sets.roots] = 2 * clusters + 1
    region.team.threads.run(
        spread_codes, len(sets.packets.starts), region.tree, sets.cores, root_codes, codes
    )
    return codes


def attach_borders(region: Region, space: Space, ball: Ball, density: Density, codes: Ints) -> None:
    """Give each other point with a core point in its ball the cluster of the nearest. Collective."""
    tree, (core_masks, contacts, unsettled) = region.tree, density
    region.team.threads.map(lambda words: attach_to_contacts(words, tree, space, core_masks, codes), contacts)
    if not region.team.any(unsettled.any()):
        return
    sizes = np.diff(tree.leaf_edges)
    counts = np.where(sizes > WIDTH, sizes * unsettled, np.bitwise_count(unsettled))
    places = places_of(tree, unsettled, counts)
    columns = make_columns(len(places), len(tree.columns), tree.columns.dtype)
    for source, target in zip(tree.columns, columns, strict=True):
        source.take(places, out=target[: len(places)], mode="clip")
    packets = pack_runs(columns, counts, np.arange(0, 2 * len(counts), 2))
    nearest = search(region, space, packets, 1, ball.radius, eligible=core_masks).indices[:, 0]
    found = nearest != NOT_FOUND
    core_codes = region.read(lambda places: codes[tree.order[places]], nearest[found])
    codes[tree.order[places[found]]] = core_codes - 1
