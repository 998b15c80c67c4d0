"""Union-find across ranks."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Ints
from hpcclust.kernels.union_find import find_roots, unite_pairs
from hpcclust.parallel.exchange import Lookup
from hpcclust.parallel.team import Team


class Numbering(NamedTuple):
    numbers: Ints
    """For each id, how many distinct ids on all ranks are lower."""
    edges: Ints
    """Rank r keeps the ids numbered from `edges[r]` up to `edges[r + 1]`."""
    kept: Ints


def number_in_order(team: Team, ids: Ints) -> Numbering:
    """Number the distinct ids of all ranks, which must not be negative, from 0. Collective."""
    span = int(team.max(ids.max(initial=0))) // team.size + 1
    if team.size == 1:
        kept, numbers = _distinct(ids, span)
        return Numbering(numbers, np.array([0, len(kept)]), kept)
    lookup = Lookup(team, span * np.arange(team.size + 1), ids)
    kept, numbers = _distinct(lookup.asked, span)
    edges = team.block_edges(len(kept))
    numbers += edges[team.rank]
    return Numbering(lookup.exchange.reply(numbers), edges, kept + span * team.rank)


def _distinct(ids: Ints, span: int) -> tuple[Ints, Ints]:
    """The distinct ids below `span` in order, and the place of each id among them."""
    if span > 16 * len(ids):
        return np.unique(ids, return_inverse=True)
    present = np.zeros(span, bool)  # For dense ids a table takes less time and memory than a sort.
    present[ids] = True
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1).take(ids).astype(np.int64)


def connect(team: Team, left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """This rank's ids in ascending order, and for each the lowest id connected to it. Collective.

    Each rank first contracts its own pairs. Parents are then hooked and halved in the manner of FastSV
    (Zhang, Azad and Hu, 2020), so a chain through P ranks takes about log P rounds.
    """
    ids, ends = np.unique(np.concatenate([left, right]), return_inverse=True)
    local_roots = _local_roots(len(ids), ends[: len(left)], ends[len(left) :])
    if team.size == 1:
        return ids, ids[local_roots]
    nodes, edges, kept = number_in_order(team, ids)
    parents = np.arange(edges[team.rank], edges[team.rank + 1])
    of_nodes = Lookup(team, edges, nodes)
    while True:
        of_parents = Lookup(team, edges, their_parents := of_nodes.fetch(parents))
        lowest = of_parents.fetch(parents)
        np.minimum.at(lowest, local_roots, lowest)
        lowest = lowest[local_roots]
        if not team.any((lowest != their_parents).any()):
            return ids, of_parents.fetch(kept)
        for lookup in (of_nodes, of_parents):
            np.minimum.at(parents, lookup.asked, lookup.exchange.send(lowest))


def _local_roots(n_ids: int, left: Ints, right: Ints) -> Ints:
    parents, roots = np.arange(n_ids, dtype=np.uint32), np.empty(n_ids, np.int64)
    unite_pairs(parents, left, right)
    find_roots(parents, np.arange(n_ids), roots)
    return roots
