import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import squareform
from sklearn import metrics
from sklearn.datasets import make_blobs

from hpcclust.analysis.agreement import agreement
from hpcclust.analysis.dispersion import dispersion
from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.silhouette import silhouette
from hpcclust.parallel.team import Team
from tests.algorithms.brute_force import all_distances
from tests.ranks import block

LABELS = st.sampled_from([-1, 0, 1, 2, 10**9])


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(LABELS, LABELS), min_size=1, max_size=30))
def test_agreement_is_scikit_learns(pairs):
    labels, truth = np.array(pairs).T
    expected = metrics.adjusted_rand_score(truth, labels), metrics.normalized_mutual_info_score(truth, labels)
    assert agreement(Team(), labels, truth) == pytest.approx(expected, abs=1e-12)


def scores(comm, points, labels, truth):
    with Team(comm) as team:
        points, labels, truth = (np.split(rows, [0, 70])[comm.rank] for rows in (points, labels, truth))
        return *agreement(team, labels, truth), *dispersion(team, points, labels)


@pytest.mark.parametrize(("n_columns", "n_clusters"), [(2, 3), (2, 300), (20, 40)])
def test_scores_on_uneven_ranks_are_scikit_learns(on_ranks, n_columns, n_clusters):
    spreads = np.geomspace(0.3, 1.5, n_clusters)
    points, truth = make_blobs(1500, n_columns, centers=n_clusters, cluster_std=spreads, random_state=0)
    labels = np.where(np.arange(1500) % 9 == 0, -1, truth * 2)
    clustered = points[labels >= 0], labels[labels >= 0]
    expected = (
        metrics.adjusted_rand_score(truth, labels),
        metrics.normalized_mutual_info_score(truth, labels),
        metrics.davies_bouldin_score(*clustered),
        metrics.calinski_harabasz_score(*clustered),
    )
    assert on_ranks(3, scores, points, labels, truth)[0] == pytest.approx(expected)


def silhouette_of(comm, data, labels, geometry, size):
    with Team(comm) as team:
        data = data if geometry.name == "precomputed" else block(comm, data)
        return silhouette(team, data, block(comm, labels), geometry, size)


@pytest.mark.parametrize(
    ("name", "n_columns", "period"),
    [
        ("euclidean", 20, None),
        ("euclidean", 2, (0, 1)),
        ("manhattan", 3, None),
        ("chebyshev", 3, (1,)),
        ("cosine", 3, None),
        ("haversine", 2, None),
    ],
)
def test_silhouette_of_few_rows_is_exact(on_ranks, name, n_columns, period):
    points, labels = make_blobs(300, n_columns, cluster_std=0.1, center_box=(-1, 1), random_state=1)
    labels[:20], labels[20] = -1, 7
    distances = all_distances(points, name, period).clip(0) * (1 - np.eye(300))
    expected = metrics.silhouette_score(distances[20:, 20:], labels[20:], metric="precomputed")
    found = on_ranks(3, silhouette_of, points, labels, Geometry(n_columns, name, period), 1000)[0]
    assert found == pytest.approx((expected, 280, 0))
    for matrix in (distances, squareform(distances, checks=False)):
        found = on_ranks(2, silhouette_of, matrix, labels, Geometry(0, "precomputed"), 1000)[0]
        assert found.mean == pytest.approx(expected, abs=1e-6)


def test_sampled_silhouette_is_near_the_truth_at_any_rank_count(on_ranks):
    # Pairs on a line, 1 apart inside and 9 from the next pair. A plain sample would break them up.
    points = (np.arange(15_000)[:, None] * 10.0 + [0, 1]).reshape(-1, 1)
    paired = on_ranks(2, silhouette_of, points, np.arange(30_000) // 2, Geometry(1), 100)[0]
    assert paired.mean == pytest.approx(1 - 1 / 9.5)
    points, labels = make_blobs([40_000, 50], centers=[[0], [6]], random_state=0)
    one, three = (on_ranks(n, silhouette_of, points, labels, Geometry(1), 500)[0] for n in (1, 3))
    assert one == three
    exact = metrics.silhouette_score(points, labels, sample_size=5000, random_state=0)
    assert abs(one.mean - exact) < 4 * one.standard_error < 0.05
