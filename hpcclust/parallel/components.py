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
    lookup = Lookup(team, span * np.arange(team.size + 1), ids)
    kept, numbers = np.unique(lookup.asked, return_inverse=True)
    edges = team.block_edges(len(kept))
    return Numbering(lookup.exchange.reply(numbers + edges[team.rank]), edges, kept + span * team.rank)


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
