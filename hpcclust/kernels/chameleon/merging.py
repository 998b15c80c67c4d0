"""Agglomeration by the sums rule."""

import math
from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Array, Bools, Floats, Ints
from hpcclust.kernels.chameleon.walks import add_link
from hpcclust.kernels.jit import inline, kernel, subroutine

_FIRST = 1e6
_LAST = -1e6
"""Beyond any logarithm of a score."""


class Forest(NamedTuple):
    """The clusters so far. End 2 i of link i is its first, and end 2 i + 1 its second."""

    clusters: Array
    anchored: Bools
    """Two anchored clusters never merge."""
    links: Array
    """Between different clusters, one for a pair."""
    heads: Ints
    """Each cluster's first end, or -1."""
    following: Ints
    """For each end, the next at the same cluster, or -1."""
    slots: Ints
    """Scratch, -1 for each cluster."""
    scores: Floats
    """A tournament of 2 m entries: link i's score at m + i, and the greater of 2 j and 2 j + 1 at j."""
    few: float
    """Below about this many points, a cluster's sums are largely chance."""


@inline
def _sums_score(link: Array, large: Array, small: Array, few: float) -> float:
    """The logarithm of the score, whose formula is in docs/chameleon.md."""
    if link["strength"] == 0:
        return _LAST - link["gap"]
    length = link["length"] / link["strength"]
    if large["strength"] == 0 or small["strength"] == 0:
        return _FIRST - length
    if (large["strength"], large["length"]) < (small["strength"], small["length"]):
        large, small = small, large
    in_large, in_small = large["length"] / large["strength"], small["length"] / small["strength"]
    connection = math.log(link["strength"]) - 0.35 * math.log(large["strength"])
    valley = length - max(in_large, in_small)
    contrast = max(6 * (in_large - in_small), 2.5 * (in_small - in_large))
    return connection - 6.5 * valley - contrast + 2 * math.log1p(few / small["size"])


@subroutine
def _post(scores: Floats, index: int, score: float) -> None:
    node = len(scores) // 2 + index
    while node and scores[node] != score:
        scores[node] = score
        score = max(score, scores[node ^ 1])
        node //= 2


@subroutine
def _rescore(forest: Forest, index: int) -> None:
    link, score = forest.links[index], -np.inf
    if not (forest.anchored[link["first"]] and forest.anchored[link["second"]]):
        ends = forest.clusters[link["first"]], forest.clusters[link["second"]]
        score = _sums_score(link, ends[0], ends[1], forest.few)
    _post(forest.scores, index, score)


@inline
def _far_end(links: Array, end: int) -> int:
    return links[end // 2]["first"] if end % 2 else links[end // 2]["second"]


@inline
def _attach(forest: Forest, cluster: int, end: int) -> None:
    forest.links[end // 2]["second"], forest.links[end // 2]["first"] = (
        (cluster, _far_end(forest.links, end)) if end % 2 else (_far_end(forest.links, end), cluster)
    )
    forest.following[end], forest.heads[cluster] = forest.heads[cluster], end


@inline
def _retire(forest: Forest, index: int) -> None:
    forest.links[index]["first"] = forest.links[index]["second"] = -1
    _post(forest.scores, index, -np.inf)


@inline
def _join(forest: Forest, index: int, step: Array) -> None:
    """Merge the clusters at the ends of a link."""
    link = forest.links[index]
    kept, gone = link["first"], link["second"]
    if (forest.clusters[kept]["size"], -kept) < (forest.clusters[gone]["size"], -gone):
        kept, gone = gone, kept
    link["first"], link["second"] = kept, gone
    larger, smaller = forest.clusters[kept], forest.clusters[gone]
    step["link"], step["larger"], step["smaller"] = link, larger, smaller
    larger["size"] += smaller["size"]
    larger["strength"] += smaller["strength"] + link["strength"]
    larger["length"] += smaller["length"] + link["length"]
    forest.anchored[kept] |= forest.anchored[gone]
    _retire(forest, index)

    lists = forest.heads[kept], forest.heads[gone]
    forest.heads[kept] = -1
    for end in lists:
        while end >= 0:
            following, neighbor = forest.following[end], _far_end(forest.links, end)
            if neighbor >= 0 and forest.slots[neighbor] >= 0:
                add_link(forest.links[forest.slots[neighbor]], forest.links[end // 2])
                _retire(forest, end // 2)
            elif neighbor >= 0:
                forest.slots[neighbor] = end // 2
                _attach(forest, kept, end)
            end = following
    end = forest.heads[kept]
    while end >= 0:
        forest.slots[_far_end(forest.links, end)] = -1
        _rescore(forest, end // 2)
        end = forest.following[end]


@inline
def _link_between(forest: Forest, one: int, other: int) -> int:
    end = forest.heads[one]
    while _far_end(forest.links, end) != other:
        end = forest.following[end]
    return end // 2


@inline
def _best_link(scores: Floats) -> int:
    node = 1
    while node < len(scores) // 2:
        node = 2 * node + (scores[2 * node] != scores[node])
    return node - len(scores) // 2


@kernel
def agglomerate(forest: Forest, given: Ints, steps: Array) -> int:
    """Merge the `given` pairs of adjacent clusters, then the best pair while any may merge; count the steps.

    Of two merged clusters the larger, or else the lower, gives its name to both.
    """
    for index in range(len(forest.links)):
        _attach(forest, forest.links[index]["first"], 2 * index)
        _attach(forest, forest.links[index]["second"], 2 * index + 1)
        _rescore(forest, index)
    count = 0
    while forest.scores[1] > -np.inf:
        if count < len(given):
            index = _link_between(forest, given[count, 0], given[count, 1])
        else:
            index = _best_link(forest.scores)
        _join(forest, index, steps[count])
        count += 1
    return count
