"""Each merge rule against a plain, slow reading of its formula, on dense matrices."""

import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array

from hpcclust.algorithms.chameleon.links import similarities
from hpcclust.algorithms.chameleon.merging import merge_by_sums, merged_pairs
from hpcclust.algorithms.chameleon.paper_rules import Clusters, merge_by_ri_rc, merge_by_thresholds
from hpcclust.algorithms.chameleon.partition import bisect, partition
from hpcclust.kernels.chameleon.records import Adjacency
from tests.algorithms.chameleon.cases import ALONE, blobs, cells_of, dense


class Case:
    def __init__(self, mutual):
        points, _ = blobs([(0, 0), (4, 0), (1, 4)], (90, 60, 40))
        self.graph = graph = cells_of(points, 8, mutual)[1].graph
        self.parts = partition(ALONE, graph, 14, 2, as_published=True, seed=0)
        self.strength = dense(graph, graph.links["strength"])
        self.weight = dense(graph, similarities(graph.links))
        self.log_length = dense(graph, graph.links["length"])
        self.first = [frozenset(np.flatnonzero(self.parts == part)) for part in range(self.parts.max() + 1)]

    def as_sets(self, pairs):
        """The cluster that each of the product's merges makes."""
        clusters, made = list(self.first), []
        for kept, gone in pairs:
            clusters[kept] |= clusters[gone]
            made.append(clusters[kept])
        return made

    def greedy(self, score):
        clusters, made = set(self.first), []
        while pairs := [pair for pair in itertools.combinations(clusters, 2) if total(self.strength, *pair)]:
            one, other = max(pairs, key=lambda pair: score(*pair))
            clusters ^= {one, other, one | other}
            made.append(one | other)
        return made

    def own_cut(self, cluster):
        if len(cluster) == 1:
            return 0, 0
        vertices = np.array(sorted(cluster))
        inner = csr_array(self.weight[np.ix_(vertices, vertices)])
        graph = Adjacency(inner.indptr.astype(np.int64), inner.indices.astype(np.int64), inner.data)
        sides = bisect(graph, np.ones(len(vertices), np.int64), seed=0)
        halves = vertices[sides == 0], vertices[sides == 1]
        return total(self.weight, *halves), total(self.weight, *halves) / total(self.strength, *halves)

    def ri_rc(self, one, other):
        (ec_i, s_i), (ec_j, s_j) = self.own_cut(one), self.own_cut(other)
        if len(one) == len(other) == 1:
            return np.inf, np.inf
        ec = total(self.weight, one, other)
        s = ec / total(self.strength, one, other)
        return ec / ((ec_i + ec_j) / 2), s / ((len(one) * s_i + len(other) * s_j) / (len(one) + len(other)))


def total(matrix, one, other):
    return matrix[np.ix_(sorted(one), sorted(other))].sum()


@pytest.fixture(scope="module", params=[True, False], ids=["mutual", "union"])
def case(request):
    return Case(request.param)


def test_sums(case):
    def mean_weight(one, other):
        return np.exp(-total(case.log_length, one, other) / total(case.strength, one, other))

    def score(one, other):
        if min(len(one), len(other)) == 1:
            return 1e100 * mean_weight(one, other)
        small, large = sorted(
            (one, other), key=lambda own: (total(case.strength, own, own), -mean_weight(own, own))
        )
        e_l = total(case.strength, large, large) / 2
        m_s, m_l, m = mean_weight(small, small), mean_weight(large, large), mean_weight(one, other)
        contrast = (m_l / m_s) ** 2.5 if m_l > m_s else (m_s / m_l) ** 6
        connection = total(case.strength, one, other) / e_l**0.35
        return connection * (m / min(m_s, m_l)) ** 6.5 / contrast * (1 + 250 / len(small)) ** 2

    steps = merge_by_sums(case.graph.contract(case.parts))
    assert case.as_sets(merged_pairs(steps)) == case.greedy(score)


@pytest.mark.parametrize("alpha", [0, 2])
def test_ri_rc(case, alpha):
    def score(one, other):
        ri, rc = case.ri_rc(one, other)
        return ri * rc**alpha

    clusters = Clusters(ALONE, case.graph, case.parts, seed=0)
    merge_by_ri_rc(clusters, alpha)
    assert case.as_sets(clusters.merges) == case.greedy(score)
    assert (
        merged_pairs(merge_by_sums(case.graph.contract(case.parts), np.array(clusters.merges)))
        == clusters.merges
    )


@pytest.mark.parametrize(("min_ri", "min_rc"), [(0.2, 0.7), (0.1, 0.9)])
def test_thresholds(case, min_ri, min_rc):
    def is_alike(one, other):
        return total(case.strength, one, other) and np.all(
            np.array(case.ri_rc(one, other)) >= (min_ri, min_rc)
        )

    expected, made = set(case.first), []
    while True:
        picks = []
        for one in expected:
            alike = [
                (total(case.weight, one, other), one, other)
                for other in expected - {one}
                if is_alike(one, other)
            ]
            picks += sorted(alike, key=lambda pick: pick[0])[-1:]
        if not picks:
            break
        for _, one, other in sorted(picks, key=lambda pick: -pick[0]):
            if {one, other} <= expected:
                expected ^= {one, other, one | other}
                made.append(one | other)

    clusters = Clusters(ALONE, case.graph, case.parts, seed=0)
    merge_by_thresholds(clusters, min_ri, min_rc)
    assert len(made) > 3
    assert case.as_sets(clusters.merges) == made
