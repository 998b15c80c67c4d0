import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from hpcclust.algorithms.chameleon.islands import bridge_islands
from hpcclust.algorithms.chameleon.links import similarities
from hpcclust.algorithms.chameleon.partition import bisect, partition
from tests.algorithms.chameleon.cases import ALONE, blobs, cells_of, dense

SCATTERED = blobs([(0, 0), (5, 0)], 100)[0]
LATTICE = np.random.default_rng(0).permutation(np.indices((12, 15), float).reshape(2, -1).T).copy()


def plain_graph(points, k):
    """Who lists whom, with ties to the lowest row; each point's spacing; each pair's length."""
    distances = cdist(points, points)
    nearest = np.argsort(distances, kind="stable")[:, 1 : k + 1]
    lists = np.zeros(distances.shape, bool)
    np.put_along_axis(lists, nearest, True, axis=1)
    spacing = np.take_along_axis(distances, nearest, axis=1).mean(axis=1)
    return lists, spacing, distances + np.maximum.outer(spacing, spacing)


@pytest.mark.parametrize("points", [SCATTERED, LATTICE])
def test_union_graph_joins_two_points_if_either_lists_the_other(points):
    lists, _, lengths = plain_graph(points, 6)
    _, cells, cell = cells_of(points, 6, mutual=False)
    weights = dense(cells.graph, similarities(cells.graph.links))[np.ix_(cell, cell)]
    expected = (lists | lists.T) / lengths
    np.testing.assert_allclose(weights / weights.sum(), expected / expected.sum(), rtol=2e-4)


@pytest.mark.parametrize("points", [SCATTERED, LATTICE])
def test_mutual_graph_weakens_one_way_and_doubtful_edges(points):
    lists, spacing, _ = plain_graph(points, 6)
    closed = (lists | np.eye(len(points), dtype=bool)).astype(int)
    shared = closed @ closed.T / 7
    evenness = np.minimum.outer(spacing, spacing) / np.maximum.outer(spacing, spacing)
    expected = np.where(lists & lists.T, 1, (lists | lists.T) / 16) * shared**2 * evenness
    _, cells, cell = cells_of(points, 6, mutual=True)
    strengths = dense(cells.graph, cells.graph.links["strength"])[np.ix_(cell, cell)]
    np.testing.assert_allclose(strengths, expected, rtol=5e-4)


def test_cells_are_connected_and_their_links_count_every_edge():
    lists, _, _ = plain_graph(SCATTERED, 8)
    edges = lists | lists.T
    _, cells, cell = cells_of(SCATTERED, 8, mutual=False, n_cells=25)
    member = np.eye(25)[cell]
    counts = member.T @ edges @ member
    np.testing.assert_array_equal(cells.graph.sizes, member.sum(axis=0))
    np.testing.assert_array_equal(cell[cells.seeds], np.arange(25))
    np.testing.assert_array_equal(
        dense(cells.graph, cells.graph.links["strength"]), counts / (1 + np.eye(25))
    )
    assert connected_components(edges & (cell[:, None] == cell))[0] == 25


def test_links_stay_bounded_in_many_dimensions():
    points = np.random.default_rng(0).normal(size=(4000, 30))
    assert len(cells_of(points, 10, mutual=True, n_cells=200)[1].graph.links) <= 200 * 33


def test_bridges_are_a_minimum_spanning_tree_of_the_islands():
    points, truth = blobs(np.random.default_rng(1).uniform(0, 100, (21, 2)), 6, deviation=0.01)
    data, cells, _ = cells_of(points, 5, mutual=True)
    links = bridge_islands(ALONE, data, cells, cells.graph.adjacency(cells.graph.links["strength"])).links
    gaps = [
        [cdist(points[truth == one], points[truth == other]).min() for one in range(21)]
        for other in range(21)
    ]
    lengths = cells.unit * np.exp(np.unique(links["gap"][links["strength"] == 0]))
    np.testing.assert_allclose(lengths, np.sort(minimum_spanning_tree(gaps).data), rtol=2e-4)


def test_bisection_finds_the_neck_and_keeps_a_quarter_on_each_side():
    for sizes, smaller_side in (((130, 70), 70), ((180, 20), None)):
        points, _ = blobs([(0, 0), (6.5, 0)], sizes)
        graph = cells_of(points, 25, mutual=False)[1].graph
        counts = np.bincount(bisect(graph.adjacency(similarities(graph.links)), graph.sizes, seed=1))
        assert counts.min() == pytest.approx(smaller_side, abs=2) if smaller_side else counts.min() >= 49


@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("part_size", [1, 2, 17])
def test_parts_are_connected_and_within_the_limit(as_published, part_size):
    graph = cells_of(SCATTERED, 6, mutual=True)[1].graph
    parts = partition(ALONE, graph, part_size, 2, as_published, 0)
    inner = dense(graph, graph.links["strength"]) * (parts[:, None] == parts)
    assert part_size / 2 < np.bincount(parts).max() <= part_size
    assert connected_components(inner > 0)[0] == parts.max() + 1
