"""Labelling core and border points.

A point's code is twice its label, plus 1 for a core point, so that one array makes the way back.
Codes are in the order in which the owned points arrived.
"""

from typing import Any

import numpy as np

from hpcclust.algorithms.dbscan.cores import Density
from hpcclust.algorithms.dbscan.definition import NOISE
from hpcclust.algorithms.dbscan.sets import LocalSets
from hpcclust.algorithms.neighbors import search
from hpcclust.arrays import Bools, Ints
from hpcclust.kernels.spatial.distances import WIDTH, Ball, Space
from hpcclust.kernels.spatial.labelling import attach_to_contacts, spread_codes
from hpcclust.kernels.spatial.nearest import NOT_FOUND
from hpcclust.parallel.components import Numbering
from hpcclust.parallel.halo import round_size
from hpcclust.parallel.region import Region
from hpcclust.parallel.sketching import sketch_like
from hpcclust.parallel.tree_building import make_columns, pack_runs, places_of


def label_points(
    region: Region, space: Space, ball: Ball, density: Density, sets: LocalSets, clusters: Numbering
) -> tuple[Ints, Bools]:
    """The labels of this rank's input rows, and which of them are core points. Collective."""
    tree, threads = region.tree, region.team.threads
    dtype: Any = np.int32 if clusters.edges[-1] < 1 << 30 else np.int64
    root_codes, codes = np.empty(region.n_owned, dtype), np.full(region.n_owned, 2 * NOISE, dtype)
    root_codes[sets.roots] = 2 * clusters.numbers + 1
    threads.run(spread_codes, len(sets.packets.starts), tree, sets.cores, root_codes, codes)
    threads.map(
        lambda words: attach_to_contacts(words, tree, space, sets.cores, root_codes, codes), density.contacts
    )
    # In batches, since a search takes several times the memory that its queries have in the tree.
    n_unsettled = int(region.team.max(np.bitwise_count(density.unsettled).sum()))
    n_batches = -(-n_unsettled // round_size(region))
    for batch in range(n_batches):
        unsettled = np.where(np.arange(len(density.unsettled)) % n_batches == batch, density.unsettled, 0)
        _attach_by_search(region, space, ball, density._replace(unsettled=unsettled), codes)
    codes = region.send_back(codes)
    core = np.bitwise_and(codes, 1, dtype=np.int8, casting="unsafe").view(bool)
    return np.right_shift(codes, 1, out=codes), core


def _attach_by_search(region: Region, space: Space, ball: Ball, density: Density, codes: Ints) -> None:
    tree, (core_masks, _, unsettled) = region.tree, density
    sizes = np.diff(tree.leaf_edges)
    counts = np.where(sizes > WIDTH, sizes * unsettled, np.bitwise_count(unsettled))
    places = places_of(tree, unsettled, counts)
    columns = make_columns(len(places), len(tree.columns), tree.columns.dtype)
    for source, target in zip(tree.columns, columns, strict=True):
        source.take(places, out=target[: len(places)], mode="clip")
    sketch = sketch_like(region.team.threads, tree.sketch, columns)
    packets = pack_runs(columns, sketch, counts, np.arange(0, 2 * len(counts), 2))
    nearest = search(region, space, packets, 1, ball.radius, eligible=core_masks).indices[:, 0]
    found = nearest != NOT_FOUND
    core_codes = region.read(lambda places: codes[tree.order[places]], nearest[found])
    codes[tree.order[places[found]]] = core_codes - 1
