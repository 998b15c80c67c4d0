"""The merge rules of Karypis, Han and Kumar (1999): a link against each cluster's own bisection."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.chameleon.links import Graph, run_starts, similarities
from hpcclust.algorithms.chameleon.partition import bisect
from hpcclust.arrays import Ints
from hpcclust.kernels.chameleon.records import Adjacency
from hpcclust.parallel.team import Team


class Cut(NamedTuple):
    """Edges between two sets of points."""

    weight: float = 0.0
    strength: float = 0.0

    @property
    def mean(self) -> float:
        return self.weight / self.strength if self.strength else 0.0


class Clusters:
    """Clusters of the graph's vertices as they merge, named as `agglomerate` names them. Collective."""

    def __init__(self, team: Team, graph: Graph, parts: Ints, seed: int) -> None:
        self._team, self._vertex_sizes, self._seed = team, graph.sizes, seed
        weights = similarities(graph.links)
        self._graph = graph.adjacency(weights)
        self._strengths = graph.adjacency(graph.links["strength"]).weights
        self._places = np.full(len(parts), -1)
        self.members = dict(
            enumerate(np.split(np.argsort(parts, kind="stable"), np.cumsum(np.bincount(parts))[:-1]))
        )
        self.sizes = np.bincount(parts, graph.sizes).tolist()
        self.merges: list[tuple[int, int]] = []
        self.between: dict[int, dict[int, Cut]] = {name: {} for name in self.members}
        links = graph.links.copy()
        links["length"] = weights  # Contracting then sums the weights.
        for first, second, strength, weight, _ in graph._replace(links=links).contract(parts).links.tolist():
            if first != second and strength:
                self.between[first][second] = self.between[second][first] = Cut(weight, strength)
        self.inner: dict[int, Cut] = {}
        self.measure(list(self.members))

    def measure(self, names: list[int]) -> None:
        """Bisect these clusters, which are dealt to the ranks."""
        cuts = np.zeros((len(names), 2))
        for place in range(self._team.rank, len(names), self._team.size):
            cuts[place] = self._bisection(names[place])
        self.inner.update(zip(names, map(Cut._make, self._team.max(cuts).tolist()), strict=True))

    def relative(self, one: int, other: int) -> tuple[float, float]:
        """RI and RC. Two single points have no cut to compare with, and count as infinitely alike."""
        link, first, second = self.between[one][other], self.inner[one], self.inner[other]
        inner_weight = (first.weight + second.weight) / 2
        if not inner_weight:
            return math.inf, math.inf
        sizes = self.sizes[one], self.sizes[other]
        return link.weight / inner_weight, link.mean * sum(sizes) / (
            sizes[0] * first.mean + sizes[1] * second.mean
        )

    def merge(self, one: int, other: int) -> int:
        """Merge two clusters and return their name. It must be measured before it is compared again."""
        kept, gone = sorted((one, other), key=lambda name: (-self.sizes[name], name))
        self.merges.append((kept, gone))
        self.sizes[kept] += self.sizes[gone]
        self.members[kept] = np.sort(np.concatenate([self.members[kept], self.members.pop(gone)]))
        for neighbor, cut in self.between.pop(gone).items():
            del self.between[neighbor][gone]
            if neighbor != kept:
                old = self.between[kept].get(neighbor, Cut())
                joined = Cut(old.weight + cut.weight, old.strength + cut.strength)
                self.between[kept][neighbor] = self.between[neighbor][kept] = joined
        return kept

    def _bisection(self, name: int) -> Cut:
        vertices, graph = self.members[name], self._graph
        if len(vertices) == 1:
            return Cut()
        degrees = graph.starts[vertices + 1] - graph.starts[vertices]
        sources = np.repeat(np.arange(len(vertices)), degrees)
        edges = np.arange(len(sources)) + (graph.starts[vertices] - np.cumsum(degrees) + degrees)[sources]
        self._places[vertices] = np.arange(len(vertices))
        targets = self._places[graph.targets[edges]]
        self._places[vertices] = -1
        sources, edges, targets = (values[targets >= 0] for values in (sources, edges, targets))
        subgraph = Adjacency(run_starts(sources, len(vertices)), targets, graph.weights[edges])
        sides = bisect(subgraph, self._vertex_sizes[vertices], self._seed)
        crossing = edges[sides[sources] < sides[targets]]
        return Cut(float(graph.weights[crossing].sum()), float(self._strengths[crossing].sum()))


def merge_by_ri_rc(clusters: Clusters, alpha: float) -> None:
    """Merge the adjacent pair with the highest RI * RC^alpha until none is left. Collective."""
    versions = dict.fromkeys(clusters.members, 0)

    def entry(one: int, other: int) -> tuple[float, int, int, int]:
        one, other = sorted((one, other))
        with np.errstate(divide="ignore"):
            connectivity, closeness = np.log(clusters.relative(one, other))
        return -connectivity - (alpha and alpha * closeness), one, other, versions[one] + versions[other]

    queue = sorted(
        entry(one, other) for one, others in clusters.between.items() for other in others if one < other
    )
    while queue:
        _, one, other, version = heapq.heappop(queue)
        if version == versions[one] + versions[other]:
            kept = clusters.merge(one, other)
            versions[one] += 1
            versions[other] += 1
            clusters.measure([kept])
            for neighbor in clusters.between[kept]:
                heapq.heappush(queue, entry(kept, neighbor))


def merge_by_thresholds(clusters: Clusters, min_ri: float, min_rc: float) -> None:
    """In passes, merge each cluster with its best connected neighbour among those alike enough. Collective.

    A cluster merges once a pass, and the pairs with the heavier links go first.
    """
    while True:
        picks = []
        for one, others in clusters.between.items():
            alike = [
                (-cut.weight, min(one, other), max(one, other))
                for other, cut in others.items()
                if (relative := clusters.relative(one, other))[0] >= min_ri and relative[1] >= min_rc
            ]
            picks += [min(alike)] if alike else []
        if not picks:
            return
        taken: set[int] = set()
        merged = []
        for _, one, other in sorted(picks):
            if taken.isdisjoint((one, other)):
                taken.update((one, other))
                merged.append(clusters.merge(one, other))
        clusters.measure(merged)
