import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs

from hpcclust import DBSCAN, HCM, Chameleon, InputError, nearest_neighbors
from tests.ranks import launch

POINTS = make_blobs(300, 2, centers=4, random_state=3)[0].astype(np.float32).astype(np.float64)
WEIGHTS = np.arange(300) % 3 + 1
CUTS = [0, 7, 7]


def fit_on_half(comm, estimator, X, weights):
    """Even ranks cluster while a message of the user's is under way on the same communicator."""
    half = comm.Split(comm.rank % 2)
    if comm.rank % 2:
        return half.Free()
    mine = np.split(X, CUTS)[half.rank]
    mine = [[], mine.astype(np.float32), pd.DataFrame(mine), mine][half.rank]
    options = (
        {} if weights is None or not len(mine) else {"sample_weight": np.split(weights, CUTS)[half.rank]}
    )
    letter = half.isend(half.rank, (half.rank + 1) % 4)
    labels = estimator.fit_predict(mine, comm=half, **options)
    assert half.recv() == (half.rank - 1) % 4
    letter.wait()
    half.Free()
    return labels


@pytest.mark.parametrize(
    ("estimator", "X", "weights"),
    [
        (HCM(5, random_state=1), POINTS, WEIGHTS),
        (Chameleon(4), POINTS, None),
        (DBSCAN(0.6), POINTS, WEIGHTS),
        (DBSCAN(0.6, metric="precomputed"), cdist(POINTS, POINTS), None),
    ],
)
def test_sub_communicator_with_uneven_empty_and_unlike_blocks(on_ranks, estimator, X, weights):
    labels = np.concatenate(on_ranks(7, fit_on_half, estimator, X, weights)[::2])
    options = {} if weights is None else {"sample_weight": weights}
    np.testing.assert_array_equal(labels, clone(estimator).fit_predict(X, **options))


def fit_unseeded(comm):
    mine = np.split(POINTS, CUTS)[comm.rank]
    model = HCM(6).fit(mine, comm=comm)
    assert np.array_equal(model.predict(mine), model.labels_)
    assert model.transform(mine).shape == (len(mine), 6)
    return model.cluster_centers_, model.score(mine, comm=comm), nearest_neighbors(mine, 3, comm=comm)[1]


def test_ranks_share_a_seed_a_score_and_row_numbers(on_ranks):
    centers, scores, neighbors = zip(*on_ranks(4, fit_unseeded), strict=True)
    assert all(np.array_equal(mine, centers[0]) for mine in centers)
    assert scores == pytest.approx([-cdist(POINTS, centers[0], "sqeuclidean").min(axis=1).sum()] * 4)
    np.testing.assert_array_equal(np.vstack(neighbors), cdist(POINTS, POINTS).argsort(axis=1)[:, 1:4])


def fit_with_odd_one(comm, estimator, X, params, options):
    if comm.rank == 2:
        return estimator.set_params(**params).fit(X, comm=comm, **options)
    return estimator.fit(pd.DataFrame(POINTS, columns=["x", "y"]), comm=comm)


@pytest.mark.parametrize(
    ("estimator", "X", "params", "options", "message"),
    [
        (HCM(3), POINTS * [1, np.nan], {}, {}, "rank 2: row 0 has NaN in column 1"),
        (HCM(3), [["a", "b"]], {}, {}, "rank 2: .*string"),
        (HCM(3), None, {}, {}, "rank 2"),
        (HCM(3), POINTS[:, :1], {}, {}, "number of columns: 2 on rank 0, 1 on rank 2"),
        (HCM(3), pd.DataFrame(POINTS, columns=["y", "x"]), {}, {}, "column names"),
        (HCM(3), POINTS, {"n_clusters": 4}, {}, "n_clusters: 3 on rank 0, 4 on rank 2"),
        (HCM(9, init=POINTS[:9]), POINTS, {"init": POINTS[1:10]}, {}, "differ in init"),
        (HCM(3, random_state=0), POINTS, {"random_state": 1}, {}, "differ in random_state"),
        (HCM(3), POINTS, {"n_jobs": "all"}, {}, "n_jobs"),
        (DBSCAN(), POINTS, {"eps": -1}, {}, "rank 2: eps"),
        (DBSCAN(), POINTS, {}, {"sample_weight": WEIGHTS}, "whether there are weights"),
        (DBSCAN(), POINTS, {}, {"sample_weight": WEIGHTS[1:]}, "rank 2: sample_weight"),
    ],
)
def test_a_mistake_on_one_rank_raises_on_all(on_ranks, estimator, X, params, options, message):
    with pytest.raises(InputError, match=message):
        on_ranks(3, fit_with_odd_one, estimator, X, params, options)


def test_importing_is_light_and_fitting_starts_no_mpi():
    program = """
import sys, hpcclust
assert "numpy" not in sys.modules
hpcclust.nearest_neighbors([[0], [1]], 1)
assert "sklearn" not in sys.modules
hpcclust.DBSCAN().fit([[0], [1]])
assert "mpi4py" not in sys.modules
assert all(getattr(hpcclust, name) for name in hpcclust.__all__)
"""
    done = launch(None, sys.executable, "-c", program)
    assert done.returncode == 0, done.stderr
