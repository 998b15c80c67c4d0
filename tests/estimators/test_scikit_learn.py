import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist, pdist
from sklearn import cluster
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from hpcclust import DBSCAN, HCM, Chameleon, InputError, KMeans, nearest_neighbors

POINTS, TRUTH = make_blobs(400, 3, centers=4, random_state=3)
RANDOM_SEEDING = {
    f"check_sample_weight_equivalence_on_{kind}_data": "repeating rows changes the seeding"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "excuses"), [(HCM(), RANDOM_SEEDING), (DBSCAN(), {}), (Chameleon(), {})]
)
def test_passes_check_estimator(estimator, excuses):
    results = check_estimator(estimator, expected_failed_checks=excuses, on_fail=None)
    assert len(results) > 40
    assert not [(one["check_name"], one["exception"]) for one in results if one["status"] == "failed"]


@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, np.ndarray.tolist, pd.DataFrame, scipy.sparse.csr_matrix]
)
def test_kmeans_script_gives_scikit_learns_answers(form):
    X, weights = form((POINTS * 10).astype(np.int16)), np.arange(400) % 3 + 1
    options = {"init": POINTS[:4] * 10, "n_init": "auto", "tol": 0, "algorithm": "elkan", "copy_x": False}
    ours, theirs = (kind(4, **options).fit(X, None, weights) for kind in (KMeans, cluster.KMeans))
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_array_equal(ours.predict(X), theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(X) == pytest.approx(theirs.score(X))


def test_transform_keeps_its_digits_far_from_the_origin():
    model = HCM(4, random_state=0).fit(POINTS + 1e9)
    np.testing.assert_allclose(model.transform(POINTS + 1e9), cdist(POINTS + 1e9, model.cluster_centers_))


@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_every_kind_of_seed_repeats(seed):
    first, again, other = (HCM(9, random_state=seed(number), n_jobs=-1).fit(POINTS) for number in (1, 1, 2))
    assert first.inertia_ == again.inertia_ != other.inertia_


def test_too_few_distinct_rows_warn_as_in_scikit_learn():
    with pytest.warns(ConvergenceWarning, match="only 2 distinct"):
        assert HCM(3).fit([[0], [1]] * 5).inertia_ == 0


def test_callable_init_gives_the_first_centres():
    model = HCM(4, init=lambda X, k, random_state: X[:k], max_iter=0).fit(POINTS)
    np.testing.assert_array_equal(model.cluster_centers_, POINTS[:4])


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "ball_tree", "leaf_size": 10, "n_jobs": -1},
        {"metric": "l2", "n_jobs": -2},
        {"metric": "cityblock"},
        {"metric": "minkowski", "p": 1},
        {"metric": "chebyshev"},
        {"metric": "cosine", "eps": 0.001},
        {"metric": "precomputed"},
    ],
)
def test_dbscan_script_gives_scikit_learns_answers(options):
    X = cdist(POINTS, POINTS) if options.get("metric") == "precomputed" else POINTS
    ours, theirs = (kind(**{"eps": 0.9, **options}).fit(X) for kind in (DBSCAN, cluster.DBSCAN))
    core = theirs.core_sample_indices_
    assert 0 < len(core) < len(X)
    np.testing.assert_array_equal(ours.core_sample_indices_, core)
    np.testing.assert_array_equal(ours.labels_[core], theirs.labels_[core])
    np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    if X is POINTS:
        np.testing.assert_array_equal(ours.components_, theirs.components_)


def test_dbscan_takes_a_period_and_a_condensed_matrix():
    ends = [[0.1], [0.2], [5.0], [9.9]]
    assert DBSCAN(0.25, min_samples=3, period=10).fit_predict(ends).tolist() == [0, 0, -1, 0]
    labels = DBSCAN(0.9, metric="precomputed").fit_predict(pdist(POINTS), sample_weight=np.ones(400))
    np.testing.assert_array_equal(labels, DBSCAN(0.9).fit_predict(POINTS))


def test_works_in_a_pipeline_and_a_search_and_survives_pickling():
    frame = pd.DataFrame(POINTS, columns=["a", "b", "c"])
    pipeline = make_pipeline(StandardScaler(), KMeans(4, random_state=0)).set_output(transform="pandas")
    fitted = pickle.loads(pickle.dumps(clone(pipeline).fit(frame)))
    assert len(set(zip(fitted.predict(frame), TRUTH, strict=True))) <= 6
    assert list(fitted.transform(frame).columns) == [f"kmeans{label}" for label in range(4)]
    assert GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 4]}, cv=2).fit(frame).best_index_ == 1
    with pytest.raises(ValueError, match="same order"):
        HCM(2).fit(frame).predict(frame[["b", "a", "c"]])


def test_nearest_neighbors_takes_a_list():
    distances, rows = nearest_neighbors([[0], [1], [3], [7]], 1, metric="l1")
    assert (distances.ravel().tolist(), rows.ravel().tolist()) == ([1, 1, 2, 4], [1, 0, 1, 2])


@pytest.mark.parametrize(
    ("estimator", "X", "message"),
    [
        (HCM(2), scipy.sparse.csr_matrix((10**6, 10**7)), "TruncatedSVD"),
        (HCM(2), np.ma.masked_greater(POINTS, 9), "NaN"),
        (HCM(2, n_jobs=0), POINTS, "n_jobs"),
        (DBSCAN(metric="precomputed"), scipy.sparse.eye(5), "sparse distance matrix"),
        (DBSCAN(metric="minkowski", p=3), POINTS, "p = 1, 2 or inf"),
        (DBSCAN(metric_params={"w": [1, 2, 3]}), POINTS, "only p"),
        (DBSCAN(metric=cdist), POINTS, "precomputed"),
    ],
)
def test_refuses_what_it_would_get_wrong(estimator, X, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(X)
