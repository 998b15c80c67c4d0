"""From the tree of merges to clusters: which merges to undo, and the tree that is stored.

A branch is a cluster as it was when it went into a larger one, its parent.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from hpcclust.algorithms.chameleon.links import Graph
from hpcclust.algorithms.chameleon.merging import merge_by_sums, merged_pairs, names_after
from hpcclust.arrays import Array, Floats, Ints

Q = dict(
    q0=1.42, q1=0.41, q2=-0.7, q3=6.3, q4=3.3, q5=0.8, q6=2.0, q7=-6.7, q8=1.8, q9=0.44, cap=3.0, q10=0.0
)
_MOST_CHOSEN = 100


def prominence(steps: Array, n_neighbors: int) -> Floats:
    """The logarithm of how much speaks for undoing each merge. The formula is in docs/chameleon.md."""
    link, larger, smaller = steps["link"], steps["larger"], steps["smaller"]
    with np.errstate(invalid="ignore"):
        length, large, small = (part["length"] / part["strength"] for part in (link, larger, smaller))
    sparser = np.maximum(large, small)
    is_bridge = link["strength"] == 0
    gap = link["shortest"] - sparser
    gap = np.where(is_bridge, np.log1p(np.exp(np.minimum(gap, 50))), gap)
    valley = np.where(is_bridge, gap, length - sparser)
    contrast = np.clip(large - small, -Q["cap"], Q["cap"])
    score = (
        Q["q0"] * np.log(smaller["size"])
        + Q["q1"] * np.log(larger["size"])
        - np.log(link["strength"] + np.exp(Q["q2"]) + np.exp(Q["q7"]) * smaller["strength"])
        + Q["q3"] * np.minimum(valley, Q["q6"])
        + Q["q8"] * np.minimum(gap, Q["q6"])
        + Q["q4"] * np.abs(contrast)
        + Q["q5"] * contrast
        - Q["q9"] * n_neighbors / smaller["size"]
    )
    # A side without inner edges is a lone point. Those come last, the latest first.
    return np.where(np.isnan(score), np.arange(len(steps)) - 1e9, score)


def most_prominent(steps: Array, scores: Floats, n_clusters: int | None) -> Ints:
    """The merges to undo, in ascending order. Without a number, they end where the scores drop most."""
    if n_clusters is not None:
        return np.sort(np.fromiter(islice(_in_turn(steps, scores), n_clusters - 1), np.int64))
    order = np.fromiter(islice(_in_turn(steps, scores), _MOST_CHOSEN), np.int64)
    ordered = np.minimum.accumulate(scores[order])
    ordered = ordered[ordered > -1e8]
    return np.sort(order[: (ordered[:-1] - ordered[1:]).argmax() + 1 if len(ordered) > 1 else len(ordered)])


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
