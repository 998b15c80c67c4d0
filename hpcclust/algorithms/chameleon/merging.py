"""The tree of merges by the sums rule."""

import numpy as np

from hpcclust.algorithms.chameleon.links import Graph
from hpcclust.arrays import Array, Bools, Ints
from hpcclust.kernels.chameleon.merging import Forest, agglomerate
from hpcclust.kernels.chameleon.records import CLUSTER, STEP

FEW_CELLS = 250
"""The sums of a cluster with fewer cells than about this are largely chance."""


def merge_by_sums(graph: Graph, given: Ints | None = None, anchored: Bools | None = None) -> Array:
    """The steps that merge the `given` pairs, then the best pair until only anchored clusters are apart."""
    count = len(graph.sizes)
    is_inner = graph.links["first"] == graph.links["second"]
    inner, links = graph.links[is_inner], graph.links[~is_inner]
    clusters = np.zeros(count, CLUSTER)
    clusters["size"] = graph.sizes
    for name in ("strength", "length"):
        clusters[name][inner["first"]] = inner[name]
    forest = Forest(
        clusters,
        np.zeros(count, bool) if anchored is None else anchored.copy(),
        links,
        heads=np.full(count, -1),
        following=np.empty(2 * len(links), np.int64),
        slots=np.full(count, -1),
        scores=np.full(2 * max(len(links), 1), -np.inf),
        few=FEW_CELLS * graph.cell_size,
    )
    steps = np.empty(count - 1, STEP)
    return steps[: agglomerate(forest, np.empty((0, 2), np.int64) if given is None else given, steps)]


def merged_pairs(steps: Array) -> list[tuple[int, int]]:
    """For each step, the cluster that stays and the one that goes into it."""
    return list(zip(steps["link"]["first"].tolist(), steps["link"]["second"].tolist(), strict=True))


def names_after(steps: Array, count: int) -> Ints:
    """For each of the first clusters, the name of the one that holds it after these steps."""
    names = list(range(count))
    for kept, gone in reversed(merged_pairs(steps)):
        names[gone] = names[kept]
    return np.array(names)
