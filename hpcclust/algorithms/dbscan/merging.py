"""Joining the ranks' sets of core points into clusters."""

import numpy as np

from hpcclust.algorithms.dbscan.sets import LocalSets, link
from hpcclust.algorithms.dbscan.thinning import aim_at_other_clusters, hosts_in_turn, is_worth_thinning
from hpcclust.arrays import Ints
from hpcclust.kernels.spatial.distances import Ball, Space
from hpcclust.kernels.spatial.linking import group_visitors
from hpcclust.kernels.spatial.parts import Aim
from hpcclust.kernels.union_find import find_roots
from hpcclust.parallel.components import connect
from hpcclust.parallel.halo import Halo, aim_at_parts, same_limits
from hpcclust.parallel.region import Region


def merge_across_ranks(region: Region, space: Space, ball: Ball, sets: LocalSets) -> Ints:
    """For each local set, the lowest core row of its whole cluster. Collective.

    A large halo is thinned: one core point of each leaf goes first, which is enough to join the large
    sets. The others then go only where they could meet another cluster.
    """
    if (parts := region.parts) is None:
        return sets.lowest_rows
    merger, lanes, hosts = _Merger(region, space, ball, sets), sets.packets.lanes, hosts_in_turn(parts)
    halo = merger.halo([aim_at_parts(parts, lanes, hosts)])
    if is_worth_thinning(region, halo):
        merger.visit(merger.halo([aim_at_parts(parts, lanes & -lanes, hosts)]))
        halo = merger.halo(aim_at_other_clusters(region, lanes, merger.of_leaves(merger.connect()), hosts))
    merger.visit(halo)
    return merger.connect()


class _Merger:
    """Collects merge candidates: pairs of sets, named by their lowest rows, that touch."""

    def __init__(self, region: Region, space: Space, ball: Ball, sets: LocalSets) -> None:
        self._region, self._space, self._ball, self._sets = region, space, ball, sets
        self._cores = sets.cores
        self._pairs: list[Ints] = []
        self._has_visited = np.zeros(len(sets.roots), bool)

    def halo(self, aims: list[Aim]) -> Halo:
        """Collective."""
        return Halo(
            self._region, self._space, self._sets.packets, same_limits(self._region, self._ball), aims
        )

    def visit(self, halo: Halo) -> None:
        """Send core points to their hosts, and link those that come. Collective."""
        region, names, n_owned = self._region, self._sets.lowest_rows, self._region.n_owned
        for visit in halo:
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

    def of_leaves(self, clusters: Ints) -> Ints:
        """For each leaf, the cluster of all its core points; -1 unless they are known to be in one."""
        anchors = self._cores.anchors[::2].astype(np.int64)
        whole = anchors >= 0
        anchors[whole] = clusters[self._sets_at(anchors[whole])]
        return np.maximum(anchors, -1)

    def _sets_at(self, elements: Ints) -> Ints:
        """The number of the local set that each element has joined; the count of sets if none."""
        roots = np.empty(len(elements), np.int64)
        find_roots(self._cores.parents, elements, roots)
        return np.searchsorted(self._sets.roots, roots)
