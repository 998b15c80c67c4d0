from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import squareform
from sklearn.cluster import DBSCAN

from hpcclust.algorithms.dbscan import DbscanParams, dbscan, thinning
from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.metrics import Metric
from hpcclust.errors import InputError
from hpcclust.parallel import components, halo, split
from hpcclust.parallel.team import Team
from tests.algorithms import brute_force
from tests.algorithms.hard_points import CASES, Case
from tests.ranks import block


def cluster(comm, case, n_threads=1, edges=None):
    def mine(rows):
        return (
            rows if comm is None else block(comm, rows) if edges is None else np.split(rows, edges)[comm.rank]
        )

    params = DbscanParams(case.eps, case.min_samples, Metric(case.metric, case.period))
    with Team(comm, n_threads) as team:
        return dbscan(team, mine(case.points), params, None if case.weights is None else mine(case.weights))


def expect_definition(case, results):
    distances = brute_force.all_distances(case.points, case.metric, case.period)
    labels, core = brute_force.dbscan(distances, case.eps, case.min_samples, case.weights)
    np.testing.assert_array_equal(np.concatenate([result.core for result in results]), core)
    np.testing.assert_array_equal(np.concatenate([result.labels for result in results]), labels)
    assert {result.n_clusters for result in results} == {labels.max() + 1}


@pytest.mark.parametrize("name", CASES)
def test_one_process_follows_the_definition(name):
    expect_definition(CASES[name], [cluster(None, CASES[name])])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("n_ranks", range(2, 9))
def test_ranks_follow_the_definition(on_ranks, name, n_ranks):
    expect_definition(CASES[name], on_ranks(n_ranks, cluster, CASES[name]))


def test_ranks_without_rows(on_ranks):
    expect_definition(CASES["weights"], on_ranks(4, cluster, CASES["weights"], 2, [0, 690, 690]))


def cluster_as_a_large_job(comm, case):
    """With the rounds, thinning, stages, batches and pointer jumping that small jobs do without."""
    with (
        mock.patch.object(halo, "SMALLEST_ROUND", 1),
        mock.patch.object(thinning, "SMALLEST_THINNED", 0),
        mock.patch.object(split, "LEVELS_PER_STAGE", 1),
        mock.patch.object(components, "MOST_SHARED", 0),
        mock.patch("hpcclust.parallel.link.PEERS_AT_A_TIME", 2),
    ):
        return cluster(comm, case)


@pytest.mark.parametrize("name", CASES)
def test_large_jobs_follow_the_definition(on_ranks, name):
    expect_definition(CASES[name], on_ranks(5, cluster_as_a_large_job, CASES[name]))


@st.composite
def random_cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1 << 30)))
    n_rows, n_columns, side = (
        rng.integers(1, 500),
        draw(st.integers(1, 10)),
        draw(st.sampled_from([3, 12, 999])),
    )
    step, dtype = draw(st.sampled_from([1, 0.1])), draw(st.sampled_from([np.float32, np.float64]))
    points = (rng.integers(0, side, (n_rows, n_columns)) * step).astype(dtype)
    metric = draw(st.sampled_from(["euclidean", "manhattan", "chebyshev"]))
    period = draw(st.sampled_from([None, (side * step,)]))
    # An eps that is one of the distances makes close calls certain.
    eps = np.sort(brute_force.all_distances(points, metric, period)[0])[min(n_rows - 1, rng.integers(1, 12))]
    weights = draw(st.sampled_from([None, rng.integers(0, 12, n_rows) / 4]))
    return Case(points, eps or step, draw(st.sampled_from([1, 2, 4, 7, 12, 70])), metric, period, weights)


@settings(max_examples=120)
@given(random_cases(), st.integers(1, 4), st.sampled_from([cluster, cluster_as_a_large_job]))
def test_random_cases_follow_the_definition(on_ranks, case, n_ranks, run):
    expect_definition(case, on_ranks(n_ranks, run, case))


@pytest.mark.parametrize("n_columns, eps", [(2, 0.02), (3, 0.11)])
def test_many_points_at_any_ranks_and_threads(on_ranks, n_columns, eps):
    case = Case(np.random.default_rng(0).normal(size=(60_000, n_columns)), eps, 6)
    expected, alone = DBSCAN(eps=eps, min_samples=6).fit(case.points), cluster(None, case)
    np.testing.assert_array_equal(np.flatnonzero(alone.core), expected.core_sample_indices_)
    settled = alone.core | (expected.labels_ == -1)
    np.testing.assert_array_equal(alone.labels[settled], expected.labels_[settled])
    for n_ranks, n_threads in [(1, 4), (3, 2), (8, 1)]:
        labels = [result.labels for result in on_ranks(n_ranks, cluster, case, n_threads)]
        np.testing.assert_array_equal(np.concatenate(labels), alone.labels)


def bytes_by_phase(comm, case):
    with Team(comm, 1) as team:
        n_clusters = dbscan(
            team, block(comm, case.points), DbscanParams(case.eps, case.min_samples)
        ).n_clusters
        return n_clusters, {name: cost.bytes for name, cost in team.meter.phases.items()}


def test_dense_clusters_that_span_the_ranks_send_little_of_their_halo(on_ranks):
    """Three sheets, each within eps of itself on every rank: unthinned, every point would visit."""
    random = np.random.default_rng(0)
    points = np.column_stack([random.random((60_000, 2)), 3.0 * random.choice(3, 60_000, p=[0.8, 0.1, 0.1])])
    for n_clusters, n_bytes in on_ranks(4, bytes_by_phase, Case(points, 2, 5)):
        assert n_clusters == 3
        assert n_bytes["merge"] < n_bytes["partition"] / 4


def cluster_matrix(comm, case, form):
    square = brute_force.all_distances(case.points)
    with Team(comm) as team:
        if form == "row blocks":
            rows = block(comm, np.arange(len(square)))
            matrix = DistanceMatrix.from_row_blocks(team, square[rows])
        else:
            rows = team.share(len(square))
            matrix = DistanceMatrix(square if form == "square" else squareform(square))
        weights = None if case.weights is None else case.weights[rows]
        return dbscan(team, matrix, DbscanParams(case.eps, case.min_samples), weights)


@pytest.mark.parametrize(
    "name", ["lattice", "weights", "border tied between clusters", "fewer rows than ranks"]
)
@pytest.mark.parametrize("form", ["square", "condensed", "row blocks"])
@pytest.mark.parametrize("n_ranks", [1, 3])
def test_distance_matrix(on_ranks, name, form, n_ranks):
    expect_definition(CASES[name], on_ranks(n_ranks, cluster_matrix, CASES[name], form))


@pytest.mark.parametrize(
    "case, message",
    [
        (Case(np.array([[1.0, 2], [3, 4], [0, 0]]), 1, 2, "cosine"), "row 2 is all zeros"),
        (
            Case(np.radians([[1, 2], [3, 4], [120, 40]]), 1, 2, "haversine"),
            "row 2 has a latitude.*column order",
        ),
        (Case(np.ones((3, 3)), 1, 2, "haversine"), "two columns"),
        (Case(np.ones((3, 3)), 1, 2, period=(1, 2)), "2 values, but there are 3 columns"),
        (Case(np.ones((3, 3)), 1, 2, period=(-1,)), "must be positive"),
        (Case(np.ones((3, 3)), 1, 2, "cosine", (1,)), "not with cosine"),
        (Case(np.ones((3, 3)), float("nan"), 2), "eps must be"),
        (Case(np.ones((3, 3)), 1, 0), "min_samples must be"),
    ],
)
def test_bad_input_raises_on_every_rank(on_ranks, case, message):
    with pytest.raises(InputError, match=message):
        on_ranks(2, cluster, case)
