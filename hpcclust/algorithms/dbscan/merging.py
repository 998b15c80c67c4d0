"""Joining the ranks' sets of core points into clusters."""

import numpy as np

from hpcclust.algorithms.dbscan.sets import LocalSets, link
from hpcclust.arrays import Bools, Ints
from hpcclust.kernels.spatial.distances import Ball, Space
from hpcclust.kernels.spatial.linking import group_visitors, select_sets
from hpcclust.kernels.union_find import find_roots
from hpcclust.parallel.components import connect
from hpcclust.parallel.halo import same_limits, visits
from hpcclust.parallel.region import Region


def merge_across_ranks(region: Region, space: Space, ball: Ball, sets: LocalSets) -> Ints:
    """For each local set, the lowest core row of its whole cluster. Collective.

    The halo is thinned: one core point of each leaf goes first, which is enough to join the large sets.
    Two ranks whose main sets are then known to be one cluster exchange only their other core points.
    """
    if region.parts is None:
        return sets.lowest_rows
    team, merger, lanes = region.team, _Merger(region, space, ball, sets), sets.packets.lanes
    # Of two parts only one need visit the other. Taking turns spreads the work.
    ranks = np.arange(team.size)
    in_turn = (ranks > team.rank) == ((ranks + team.rank) % 2 == 1)

    merger.visit(lanes & -lanes, in_turn)
    clusters = merger.connect()
    main = merger.most_common(clusters)
    allied = team.concatenate(np.array([main])) == main
    merger.visit(lanes, in_turn & ~allied)
    merger.visit(merger.points_of(clusters != main), allied)
    return merger.connect()


class _Merger:
    """Collects merge candidates: pairs of sets, named by their lowest rows, that touch."""

    def __init__(self, region: Region, space: Space, ball: Ball, sets: LocalSets) -> None:
        self._region, self._space, self._ball, self._sets = region, space, ball, sets
        self._cores = sets.cores
        self._pairs: list[Ints] = []
        self._has_visited = np.zeros(len(sets.roots), bool)

    def visit(self, lanes: Ints, hosts: Bools) -> None:
        """Send some points of each leaf to the hosts within eps, and link those that come. Collective."""
        region, names, n_owned = self._region, self._sets.lowest_rows, self._region.n_owned
        packets = self._sets.packets._replace(lanes=lanes)
        for visit in visits(region, self._space, packets, same_limits(region, self._ball), hosts):
            visiting = self._sets_at(visit.places)
            self._has_visited[visiting] = True
            theirs, groups = visit.bring(names[visiting]), np.empty(visit.n_visitors, np.uint32)
            group_visitors(visit.visitors, theirs, groups)
            guests, firsts, guest_of = np.unique(
                theirs[: len(groups)], return_index=True, return_inverse=True
            )
            parents = [self._cores.parents[:n_owned], (n_owned + firsts[guest_of]).astype(np.uint32)]
            self._cores = self._cores._replace(parents=np.concatenate(parents))
            link(region, self._space, self._ball, self._cores, visit.visitors, groups, n_owned)
            met = self._sets_at(n_owned + firsts)
            self._pairs.append(np.stack([guests[met < len(names)], names[met[met < len(names)]]]))

    def connect(self) -> Ints:
        """For each set, the lowest row that the candidates so far connect it to. Collective."""
        names, joined = self._sets.lowest_rows, self._sets_at(self._sets.roots)
        # A set is listed if visitors joined it to another here, or if it may have been met elsewhere.
        listed = self._has_visited | (joined != np.arange(len(names)))
        pairs = np.hstack([*self._pairs, [names[listed], names[joined[listed]]]])
        known_names, lowest_rows = connect(self._region.team, *pairs)
        clusters, known = names.copy(), np.isin(names, known_names)
        clusters[known] = lowest_rows[np.searchsorted(known_names, names[known])]
        return clusters

    def most_common(self, clusters: Ints) -> int:
        """The cluster with the most of a sample of this rank's leaves; -1 if there is none."""
        packets = self._sets.packets
        some = slice(None, None, len(packets.starts) // 1024 + 1)
        sample = clusters[self._sets_at(packets.starts[some][packets.lanes[some] & 1 == 1])]
        values, counts = np.unique(sample, return_counts=True)
        return int(values[counts.argmax()]) if len(values) else -1

    def points_of(self, chosen_sets: Bools) -> Ints:
        """For each leaf, the mask of its points in some sets."""
        region, masks = self._region, np.empty_like(self._sets.packets.lanes)
        chosen = np.zeros(region.n_owned, bool)
        chosen[self._sets.roots] = chosen_sets
        region.team.threads.run(select_sets, len(masks), region.tree, self._cores, chosen, masks)
        return masks

    def _sets_at(self, elements: Ints) -> Ints:
        """The number of the local set that each element has joined; the count of sets if none."""
        roots = np.empty(len(elements), np.int64)
        find_roots(self._cores.parents, elements, roots)
        return np.searchsorted(self._sets.roots, roots)
