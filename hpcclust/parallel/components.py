"""Union-find across ranks."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Ints
from hpcclust.kernels.union_find import find_roots, unite_pairs
from hpcclust.parallel.exchange import Lookup
from hpcclust.parallel.team import Team

MOST_SHARED = 8192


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

    Each rank first contracts its own pairs. If few are left, every rank takes them all.
    """
    ids, local_roots = _components(left, right)
    if team.size == 1:
        return ids, ids[local_roots]
    if team.sum(len(ids)) > MOST_SHARED:
        return ids, _hook_and_jump(team, ids, local_roots)
    all_ids, roots = _components(*team.concatenate(np.column_stack([ids, ids[local_roots]])).T)
    return ids, all_ids[roots[all_ids.searchsorted(ids)]]


def _hook_and_jump(team: Team, ids: Ints, local_roots: Ints) -> Ints:
    """As in FastSV (Zhang, Azad and Hu, 2020): a chain through P ranks takes about log P rounds."""
    nodes, edges, kept = number_in_order(team, ids)
    parents = np.arange(edges[team.rank], edges[team.rank + 1])
    of_nodes = Lookup(team, edges, nodes)
    while True:
        # Each parent is asked for once, or the keeper of a large cluster's root would hear of all its sets.
        distinct, slots = np.unique(of_nodes.fetch(parents), return_inverse=True)
        of_parents = Lookup(team, edges, distinct)
        lowest = of_parents.fetch(parents)[slots]
        np.minimum.at(lowest, local_roots, lowest)
        lowest = lowest[local_roots]
        if not team.any((lowest != distinct[slots]).any()):
            return of_parents.fetch(kept)[slots]
        np.minimum.at(distinct, slots, lowest)
        for lookup, offers in ((of_nodes, lowest), (of_parents, distinct)):
            np.minimum.at(parents, lookup.asked, lookup.exchange.send(offers))


def _components(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The distinct ids of some pairs in order, and the place among them of each one's root."""
    ids, ends = np.unique(np.concatenate([left, right]), return_inverse=True)
    parents, roots = np.arange(len(ids), dtype=np.uint32), np.empty(len(ids), np.int64)
    unite_pairs(parents, ends[: len(left)], ends[len(left) :])
    find_roots(parents, np.arange(len(ids)), roots)
    return ids, roots
