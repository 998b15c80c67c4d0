"""From the tree of merges to clusters: which merges to undo, and the tree that is stored.

A branch is a cluster as it was when it went into a larger one, its parent.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hpcclust.algorithms.chameleon.links import Graph
from hpcclust.algorithms.chameleon.merging import FEW_CELLS, merge_by_sums, merged_pairs, names_after
from hpcclust.arrays import Array, Floats, Ints

_DEEPEST_VALLEY = 1.3
_GREATEST_CONTRAST = 2.5
"""Logarithms of ratios of lengths. Unbounded, they would give a cluster to every far handful of points."""
_DOUBTFUL = (-2, 8)
"""A merge with a prominence below this range is surely right, and one above it surely wrong."""
_LONE = -1e9


def most_prominent(graph: Graph, steps: Array, n_clusters: int | None) -> Ints:
    """The merges to undo, in ascending order. Without a number, they end where the prominence drops most."""
    scores = _prominence(steps, graph.sizes.sum(), FEW_CELLS * graph.cell_size, n_clusters or 1)
    order = np.fromiter(_in_turn(steps, scores), np.int64)
    if n_clusters is None:
        falling = np.minimum.accumulate(scores[order]).clip(*_DOUBTFUL)
        n_clusters = 2 + int(np.diff(falling, append=_DOUBTFUL[0]).argmin())
    return np.sort(order[: n_clusters - 1])


def _prominence(steps: Array, n_points: int, few: float, n_clusters: int) -> Floats:
    """The logarithm of how much speaks for undoing each merge. The formula is in docs/chameleon.md."""
    link, large, small = steps["link"], steps["larger"], steps["smaller"]
    with np.errstate(invalid="ignore"):
        length, in_large, in_small = (part["length"] / part["strength"] for part in (link, large, small))
        sparser = np.maximum(in_large, in_small)
        length = np.where(link["strength"] == 0, np.logaddexp(link["gap"], sparser), length)
    valley = np.minimum(length - sparser, _DEEPEST_VALLEY)
    contrast = np.clip(in_large - in_small, -_GREATEST_CONTRAST, _GREATEST_CONTRAST)
    # The floor keeps an island of noise from outranking every cut, however dense the sample.
    separation = 0.4 * np.log(large["size"]) - np.log(link["strength"] + n_points / 6000)
    minor = n_points / (8 * max(n_clusters, 8))
    smallness = 1.2 * np.log1p(few / small["size"]) + 3 * np.log1p(minor / small["size"])
    score = separation + 7.5 * valley + np.maximum(5.5 * contrast, -3 * contrast) - smallness
    # A side without inner edges is a lone point. Those come last, the latest first.
    return np.where(np.isnan(score), _LONE + np.arange(len(steps)), score)


def _in_turn(steps: Array, scores: Floats) -> Iterator[int]:
    """The merges from the highest score down, but none before the one that frees its parent."""
    pairs, branches = merged_pairs(steps), defaultdict(list)
    for step, (kept, _) in enumerate(pairs):
        branches[kept].append((-scores[step], step))
    queue = sorted(branches[pairs[-1][0]])
    while queue:
        _, step = heapq.heappop(queue)
        yield step
        for branch in branches[pairs[step][1]]:
            heapq.heappush(queue, branch)


def undo(graph: Graph, steps: Array, undone: Ints) -> Ints:
    """For each sub-cluster, the name of its cluster once these merges are undone.

    What a cluster took in after a merge that is undone may belong to either side, so it merges anew.
    """
    count, link = len(graph.sizes), steps["link"]
    first_undone = np.full(count, len(steps))
    np.minimum.at(first_undone, link["first"][undone], undone)
    cores = names_after(steps[np.arange(len(steps)) < first_undone[link["first"]]], count)
    anchors = np.append(link["second"][undone], link["first"][-1])
    loose = ~np.isin(cores, anchors)
    cores[loose] = np.flatnonzero(loose)
    names, groups = np.unique(cores, return_inverse=True)
    anchored = np.isin(names, anchors)
    joined = names_after(merge_by_sums(graph.contract(groups), anchored=anchored), len(names))
    anchor_of = np.empty_like(names)
    anchor_of[joined[anchored]] = names[anchored]
    return anchor_of[joined[groups]]


def linkage(steps: Array, undone: Ints, parts: Ints, clusters: Ints) -> Floats:
    """SciPy's linkage of leaves that each lie in one of the first `parts` and in one of the `clusters`.

    The steps are replayed within each cluster, and the undone ones follow.
    """
    counts, rows = [1] * len(parts), list[tuple[int, int, int, int]]()

    def add(nodes: dict[int, int], cluster: int, node: int) -> None:
        if cluster in nodes:
            counts.append(counts[nodes[cluster]] + counts[node])
            rows.append((min(nodes[cluster], node), max(nodes[cluster], node), len(rows) + 1, counts[-1]))
            node = len(counts) - 1
        nodes[cluster] = node

    held: dict[int, dict[int, int]] = defaultdict(dict)
    for leaf, (part, cluster) in enumerate(zip(parts.tolist(), clusters.tolist(), strict=True)):
        add(held[part], cluster, leaf)
    for kept, gone in merged_pairs(steps):
        for cluster, node in held.pop(gone).items():
            add(held[kept], cluster, node)
    (tops,) = held.values()
    for kept, gone in merged_pairs(steps[undone]):
        add(tops, kept, tops.pop(gone))
    return np.array(rows, np.float64).reshape(-1, 4)
