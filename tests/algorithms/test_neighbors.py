from unittest.mock import patch

import numpy as np
import pytest
from scipy.spatial.distance import squareform

from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.metrics import Metric
from hpcclust.algorithms.neighbors import NeighborIndex, nearest_neighbors
from hpcclust.errors import InputError
from hpcclust.parallel.team import Team
from tests.algorithms import brute_force
from tests.algorithms.hard_points import CASES
from tests.ranks import block

ROUNDED_OTHERWISE = ("cosine", "haversine", "periodic unwrapped")


def search(comm, case, k):
    with Team(comm, 2) as team:
        return nearest_neighbors(team, block(comm, case.points), k, Metric(case.metric, case.period))


def joined(results):
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if len(case.points) > 1])
@pytest.mark.parametrize("n_ranks, k", [(1, 1), (1, 40), (2, 10), (5, 3), (8, 40)])
def test_neighbors_are_exact(on_ranks, name, n_ranks, k):
    case = CASES[name]
    k = min(k, len(case.points) - 1)
    all_distances = brute_force.all_distances(case.points, case.metric, case.period)
    expected_distances, expected_rows = brute_force.neighbors(all_distances, k)
    distances, rows = joined(on_ranks(n_ranks, search, case, k))
    if name in ROUNDED_OTHERWISE:
        np.testing.assert_allclose(distances, expected_distances, atol=1e-12)
        np.testing.assert_allclose(np.take_along_axis(all_distances, rows, axis=1), distances, atol=1e-12)
    else:
        np.testing.assert_array_equal(distances, expected_distances)
        np.testing.assert_array_equal(rows, expected_rows)


def query(comm, case, queries, k):
    with Team(comm) as team, patch("hpcclust.algorithms.neighbors.QUERY_VALUES", 64):
        index = NeighborIndex(team, block(comm, case.points), Metric(case.metric, case.period))
        distances, positions = index.query(block(comm, queries), k)
        return distances, index.rows_at(positions)


@pytest.mark.parametrize(
    "name", ["lattice", "all equal", "periodic float32 lattice", "fewer rows than ranks"]
)
@pytest.mark.parametrize("n_ranks", [1, 4])
def test_queries_from_anywhere(on_ranks, name, n_ranks):
    case = CASES[name]
    queries = np.random.default_rng(0).integers(-300, 300, (200, case.points.shape[1])) / 2
    all_distances = brute_force.all_distances(case.points, case.metric, case.period, queries)
    found = joined(on_ranks(n_ranks, query, case, queries, 2))
    np.testing.assert_array_equal(found, brute_force.neighbors(all_distances, 2, skip_self=False))


def search_matrix(comm, source, k):
    with Team(comm) as team:
        return nearest_neighbors(team, DistanceMatrix(source), k)


@pytest.mark.parametrize("form", [np.asarray, squareform])
@pytest.mark.parametrize("n_ranks", [1, 3])
def test_distance_matrix(on_ranks, form, n_ranks):
    square = brute_force.all_distances(CASES["lattice"].points)
    found = joined(on_ranks(n_ranks, search_matrix, form(square), 7))
    np.testing.assert_array_equal(found, brute_force.neighbors(square, 7))


def changed(matrix, at, value):
    matrix = matrix.copy()
    matrix[at] = value
    return matrix


SQUARE = brute_force.all_distances(CASES["weights"].points[:60])


@pytest.mark.parametrize(
    "source, message",
    [
        (SQUARE[:, :7], r"shape \(60, 7\)"),
        (np.ones(7), r"shape \(7,\)"),
        (np.triu(SQUARE), "not symmetric"),
        (changed(SQUARE, (50, 40), 9), "not symmetric: row 40"),
        (np.exp(-SQUARE), "similarities"),
        (changed(SQUARE, (59, 3), np.nan), "nan at row 59, column 3"),
        (changed(squareform(SQUARE), 60, -1), "-1.0 at row 1, column 3"),
        (SQUARE[:2, :2], "only 1 other rows"),
    ],
)
def test_bad_matrix_is_refused_on_every_rank(on_ranks, source, message):
    with pytest.raises(InputError, match=message):
        on_ranks(2, search_matrix, source, 2)
