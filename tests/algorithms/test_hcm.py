import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpcclust.algorithms.hcm import HcmParams, assign, hcm
from hpcclust.algorithms.standardize import fit_scaling
from hpcclust.errors import InputError
from hpcclust.parallel.team import Team


def squared_distances(points, centers):
    distances = np.zeros((len(points), len(centers)))
    for column in range(points.shape[1]):
        distances += (points[:, column, None] - centers[:, column]) ** 2
    return distances


def mean_of(points, weights, objective):
    terms, mass = (points * weights[:, None]).T, math.fsum(weights)
    mean = np.array([math.fsum(column) for column in terms]) / mass
    for column in np.flatnonzero((mean * 2.0**-52) ** 2 * mass > 1e-9 * objective):
        moment = sum(Fraction(x) * Fraction(w) for x, w in zip(points[:, column], weights, strict=True))
        mean[column] = moment / sum(map(Fraction, weights))
    return mean


def plain_lloyd(points, centers, max_iter, weights=None):
    """The definition, with the documented rule for empty clusters."""
    points, centers = points.astype(np.float64), centers.astype(np.float64)
    weights = np.ones(len(points)) if weights is None else weights
    labels, history = None, []
    while True:
        distances = squared_distances(points, centers)
        before, labels = labels, distances.argmin(axis=1)
        history.append(math.fsum(weights * distances.min(axis=1)))
        if len(history) > max_iter or np.array_equal(before, labels):
            return labels, centers, history
        empty, offers = [], []
        for cluster in range(len(centers)):
            rows = np.flatnonzero((labels == cluster) & (weights > 0))
            if not len(rows):
                empty.append(cluster)
                continue
            mean = centers[cluster] = mean_of(points[rows], weights[rows], history[-1])
            spread = squared_distances(points[rows], mean[None])[:, 0]
            if spread.any() and not np.allclose(points[rows[spread.argmax()]], mean, rtol=2.0**-50, atol=0):
                offers.append((-spread.max(), rows[spread.argmax()]))
        for cluster, (_, row) in zip(empty, sorted(offers), strict=False):
            centers[cluster] = points[row]


def fit(points, n_clusters, weights=None, n_threads=1, **params):
    with Team(n_threads=n_threads) as team:
        return hcm(team, points, HcmParams(n_clusters, **params), weights)


def blobs(n_rows, n_columns, n_blobs, spread=3.0, seed=0):
    random = np.random.default_rng(seed)
    centers = random.normal(size=(n_blobs, n_columns)) * spread
    return centers[random.integers(n_blobs, size=n_rows)] + random.normal(size=(n_rows, n_columns))


def with_row(points, value):
    points[5] = value
    return points


def kinds():
    random = np.random.default_rng(1)
    return {
        "one column": blobs(3000, 1, 5),
        "eight columns": blobs(3000, 8, 9, 1),
        "wide": blobs(1500, 131, 20, 0.3),
        "wide float32 cube": random.random((1500, 70), np.float32),
        "offset of 1e9": blobs(3000, 3, 9) + 1e9,
        "float32 at an offset": (blobs(3000, 3, 9) + 1e5).astype(np.float32),
        "row of 1e30": with_row(blobs(3000, 3, 9), 1e30),
        "wide with a row of 1e30": with_row(blobs(1500, 40, 9, 1), 1e30),
        "float32 near its largest": with_row(blobs(3000, 3, 9), [3e38, -3e38, 0]).astype(np.float32),
        "1e-9 beside 1e6": blobs(3000, 2, 9) * [1e-9, 1e6],
        "tiny float32": (blobs(3000, 3, 9) * 1e-30).astype(np.float32),
        "huge": blobs(3000, 3, 9) * 1e120,
        "tight and far apart": blobs(3000, 4, 3, 1e7),
        "lattice with ties": random.integers(0, 7, (3000, 3)).astype(np.float32),
        "wide lattice with ties": random.integers(0, 2, (1500, 24)).astype(np.float64),
        "heavy tails": random.standard_cauchy((3000, 20)),
    }


KINDS = kinds()


def assert_is_lloyd(points, centers, weights=None, max_iter=25):
    result = fit(points, len(centers), weights, init=centers, max_iter=max_iter, tol=0)
    labels, centers, history = plain_lloyd(points, centers, max_iter, weights)
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_array_equal(result.centers, centers)
    np.testing.assert_allclose(result.history, history, rtol=1e-11 if weights is None else 1e-9)
    assert result.objective == result.history[-1] == pytest.approx(history[-1], rel=1e-15, abs=0)
    assert result.n_iter == len(history) - 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("first", "n_clusters"), [(0, 7), (10, 37)])
def test_gives_plain_lloyds_answer(kind, first, n_clusters):
    points = KINDS[kind]
    assert_is_lloyd(points, points[first : first + n_clusters])


@pytest.mark.parametrize("kind", ["eight columns", "offset of 1e9", "wide float32 cube"])
def test_gives_plain_lloyds_answer_with_weights(kind):
    points = KINDS[kind]
    random = np.random.default_rng(0)
    weights = random.lognormal(0, 3, len(points)) * (random.random(len(points)) > 0.2)
    assert_is_lloyd(points, points[:12], weights)


@given(
    st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 70), st.sampled_from([np.float32, np.float64])
)
@settings(max_examples=40)
def test_gives_plain_lloyds_answer_on_any_shape(seed, n_columns, n_clusters, dtype):
    random = np.random.default_rng(seed)
    points = blobs(random.integers(n_clusters, 600), n_columns, 5, 10 ** random.uniform(-1, 3), seed)
    points = (points * 10 ** random.uniform(-3, 3, n_columns)).astype(dtype)
    assert_is_lloyd(points, points[random.integers(len(points), size=n_clusters)], max_iter=12)


@pytest.mark.parametrize("n_columns", [2, 48])
@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-7, 1e-12])
def test_points_next_to_a_boundary_get_the_nearer_centre(n_columns, gap):
    random = np.random.default_rng(0)
    centers = random.normal(size=(40, n_columns))
    normal = centers[1] - centers[0]
    along = random.normal(size=(4000, n_columns)) * 0.1
    along -= np.outer(along @ normal / (normal @ normal) + random.normal(size=4000) * gap, normal)
    points = centers[:2].mean(axis=0) + along
    found = assign(Team(n_threads=1), points, centers)
    distances = squared_distances(points, centers)
    np.testing.assert_array_equal(found.labels, distances.argmin(axis=1))
    assert found.objective() == pytest.approx(math.fsum(distances.min(axis=1)), rel=1e-15)


def test_sums_and_counts_do_not_stall_in_float32():
    points = np.ones((2**24 + 1000, 1), np.float32)
    points[-500:] = 3
    result = fit(points, 1, init=[[0.0]])
    assert result.centers[0, 0] == (len(points) + 1000) / len(points)


def test_stopping_rules():
    points = blobs(5000, 2, 30)
    start = {"init": points[:10], "tol": 0}
    full = fit(points, 10, **start)
    assert full.stop_reason == "converged"
    assert (np.diff(full.history) < 0).all()

    short = fit(points, 10, **start, max_iter=4)
    assert (short.stop_reason, short.n_iter) == ("max_iter", 4)
    reached = fit(points, 10, **start, target_objective=short.objective)
    assert (reached.stop_reason, reached.n_iter) == ("target_objective", 4)
    np.testing.assert_array_equal(reached.labels, squared_distances(points, reached.centers).argmin(axis=1))

    slow = fit(points, 10, init=points[:10], tol=0.003)
    first_slow = np.argmax(-np.diff(full.history) < 0.003 * full.history[:-1]) + 1
    assert (slow.stop_reason, slow.n_iter) == ("tol", first_slow)
    np.testing.assert_array_equal(fit(points, 10, **start, max_iter=0).centers, points[:10])


@pytest.mark.parametrize("init", ["k-means++", "random", np.zeros((6, 2))])
def test_empty_clusters_fill_without_cycling_on_duplicates(init):
    rows = np.array([[1e9 + 0.1, 0.7], [0.1, 0.3], [0.2, 0.3], [0, 0], [1e-12, 0], [0, 1e-12]])
    result = fit(np.repeat(rows, [777, 333, 111, 1, 1, 1], axis=0), 6, init=init)
    assert result.stop_reason == "converged"
    assert sorted(np.bincount(result.labels)) == [1, 1, 1, 111, 333, 777]


@pytest.mark.parametrize("weighted", [False, True])
def test_a_shared_fill_value_does_not_drown_the_other_columns(weighted):
    points = blobs(5000, 3, 8, 30)
    points[:, 0] = np.where(np.arange(len(points)) % 3, 1e30, 0)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(points)) if weighted else None
    result = fit(points, 16, weights)
    assert set(result.centers[:, 0]) == {0, 1e30}
    assert result.objective == pytest.approx(2 * len(points), rel=0.05)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("seed", range(5))
def test_a_few_weighted_rows_keep_the_value_that_they_share(on_ranks, init, seed):
    points, weights = blobs(60, 3, 4, 30, seed), np.random.default_rng(seed).lognormal(0, 3, 60)
    points[:, 0] = 1e30
    result = fit(points, 20, weights, init=init, tol=0)
    assert result.stop_reason == "converged"
    assert set(result.centers[:, 0]) == {1e30}
    assert_is_lloyd(points, points[:20], weights)
    job = points[np.arange(60) % 7], weights, HcmParams(7, init=init)  # Its objective is 0.
    assert set(on_ranks(3, fit_on_ranks, *job)) == {fit_on_ranks(None, *job)}


def fit_on_ranks(comm, points, weights, params, cuts=(0, 0.3, 0.3, 1), n_threads=1):
    """Uneven blocks, one of them empty."""
    edges = (
        np.array(cuts if comm and comm.size == 3 else np.linspace(0, 1, comm.size + 1 if comm else 2))
        * len(points)
    ).astype(int)
    with Team(comm, n_threads) as team:
        mine = slice(edges[team.rank], edges[team.rank + 1])
        standard = fit_scaling(team, points[mine]).apply(points[mine])
        result = hcm(team, standard, params, None if weights is None else weights[mine])
        arrays = team.concatenate(result.labels), result.centers, result.history
        return (
            *(array.tobytes() for array in arrays),
            result.objective,
            result.n_iter,
            result.stop_reason,
            result.n_distinct,
        )


@pytest.mark.parametrize("init", ["k-means++", "random", np.zeros((20, 5))])
@pytest.mark.parametrize(("n_rows", "weighted"), [(25, False), (30_000, False), (30_000, True)])
def test_same_bits_at_any_ranks_and_threads(on_ranks, init, n_rows, weighted):
    points = blobs(n_rows, 5, 12, 2)
    weights = np.random.default_rng(0).integers(0, 4, n_rows) * 0.3 if weighted else None
    job = points, weights, HcmParams(20, init=init, n_init=2, max_iter=15, seed=3)
    answers = {fit_on_ranks(None, *job, n_threads=3)}
    answers.update(on_ranks(2, fit_on_ranks, *job), on_ranks(3, fit_on_ranks, *job))
    assert answers == {fit_on_ranks(None, *job)}


@pytest.mark.parametrize("init", ["k-means++", "random", np.zeros((5, 2))])
def test_too_few_distinct_rows_are_counted(on_ranks, init):
    points = np.repeat([[0.1, 0.0], [0.1, -0.0], [0.7, 1], [3, 1], [9, 9]], 3000, axis=0)
    answers = on_ranks(3, fit_on_ranks, points, None, HcmParams(5, init=init))
    assert [answer[-2:] for answer in answers] == [("converged", 4)] * 3


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (np.eye(2), {}, "number of rows: 2"),
        (np.empty((0, 2)), {}, "number of rows: 0"),
        (np.eye(4), {"weights": np.array([1.0, 0, 0, 1])}, "rows of weight above 0: 2"),
        (np.eye(4), {"weights": np.zeros(4)}, "rows of weight above 0: 0"),
        (np.eye(4), {"weights": np.full(4, 1e300)}, "weights reach 1e\\+300"),
        (np.eye(4) * 1e200, {}, "points reach 1e\\+200"),
        (np.eye(4) * 1e-200, {}, "points reach only 1e-200"),
        (np.eye(4), {"init": np.eye(3)}, "centres have 3 columns"),
        (np.eye(4), {"init": np.eye(4)}, "a row for each of 3 clusters"),
        (np.eye(3), {"init": np.eye(3) * np.nan}, "NaN"),
        (np.eye(4), {"init": "best"}, "init must be"),
        (np.eye(4), {"tol": -1}, "tol must be"),
        (np.eye(4), {"n_init": 0}, "n_init must be"),
        (np.eye(4), {"max_iter": 2.5}, "max_iter must be"),
    ],
)
def test_bad_input_is_named(points, options, message):
    with pytest.raises(InputError, match=message):
        fit(points, 3, **options)


def test_n_init_keeps_the_best_run():
    points = blobs(4000, 2, 40, 8)
    results = [fit(points, 25, init="random", n_init=n_init) for n_init in range(1, 7)]
    objectives = [result.objective for result in results]
    assert objectives == sorted(objectives, reverse=True)
    assert 1 < len(set(objectives)) < 6
    for result in results:
        np.testing.assert_array_equal(result.labels, squared_distances(points, result.centers).argmin(axis=1))


@pytest.mark.parametrize("n_rows", [200, 20_000])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_weights_count_in_the_seeding(init, n_rows):
    points = blobs(n_rows, 2, 10)
    weights = np.where(np.arange(n_rows) < 4, 1e9, np.arange(n_rows) % 2 * 1e-9)
    seeds = fit(points, 4, weights, init=init, max_iter=0).centers
    assert squared_distances(points[:4], seeds).min(axis=1).max() < 1e-9


def test_seeding_finds_rare_far_clusters():
    points = blobs(200_000, 3, 5)
    far = [[1e30, 0, 0], [0, 5000, 0], [0, 0, -5000], [-4000, 0, 0]]
    points[[7, 90_000, 150_000, 199_999]] = far
    seeds = fit(points, 9, max_iter=0).centers
    assert squared_distances(np.array(far), seeds).min(axis=1).max() < 1


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_blobs"), [(3000, 2, 50), (30_000, 16, 100), (30_000, 8, 12)]
)
def test_default_fit_finds_every_one_of_many_clusters(n_rows, n_columns, n_blobs):
    points = blobs(n_rows, n_columns, n_blobs, spread=100 if n_columns == 2 else 4)
    for seed in range(3):
        assert fit(points, n_blobs, seed=seed).objective < 1.02 * points.size
