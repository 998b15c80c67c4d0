from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import dendrogram, fcluster, is_monotonic, is_valid_linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score

from hpcclust.algorithms.chameleon import ChameleonParams, chameleon, types
from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.metrics import Metric
from hpcclust.errors import InputError, RowError
from hpcclust.io.generators import generate
from hpcclust.parallel.team import Team
from tests.algorithms.chameleon.cases import blobs, fit, same_partition

RANDOM = np.random.default_rng(0)
SHAPES, SHAPES_TRUTH = generate("shapes", 3000, 2)
CLUMPS = blobs(RANDOM.uniform(0, 100, (70, 2)), 17, deviation=0.01)[0]
STEPS = [40 * clump + step for clump in range(5) for step in range(4)]
HARD = {
    "shapes": SHAPES[:1500],
    "lattice with repeats": RANDOM.integers(0, 30, (1200, 2)).astype(np.float32),
    "clumps": CLUMPS,
    "many columns": RANDOM.normal(size=(900, 24)),
    "even clumps": np.array([(x, y) for x in STEPS for y in STEPS], float),
    "near copies": np.round(SHAPES[RANDOM.integers(300, size=1500)] + RANDOM.normal(0, 0.01, (1500, 2)), 2),
    "sorted line": np.arange(1000.0)[:, None] ** 2,
    "fewer rows than ranks": SHAPES[:4],
}


def check_tree(result):
    assert is_valid_linkage(result.linkage, throw=True) and is_monotonic(result.linkage)
    assert set(result.subclusters) == set(range(len(result.linkage) + 1))
    assert same_partition(
        fcluster(result.linkage, result.n_clusters, "maxclust")[result.subclusters], result.labels
    )
    assert list(dict.fromkeys(result.labels)) == list(range(result.n_clusters))


def fit_spread(comm, data, params, whole_graph, n_threads=1):
    """The first rank has no rows. A low `whole_graph` makes a small input coarsen."""
    with (
        Team(comm, n_threads) as team,
        mock.patch.multiple(types, WHOLE_GRAPH=whole_graph, _CELLS_PER_PART=1),
    ):
        if params.metric.name == "precomputed":
            return chameleon(team, DistanceMatrix(data), params)
        if comm is not None:
            data = [data[:0], *np.array_split(data, comm.size - 1)][comm.rank]
        return chameleon(team, data, params)


def assert_same(expected, results):
    for name in ("labels", "subclusters"):
        np.testing.assert_array_equal(
            np.concatenate([getattr(one, name) for one in results]), getattr(expected, name)
        )
    for result in results:
        np.testing.assert_array_equal(result.linkage, expected.linkage)


@pytest.mark.parametrize("whole_graph", [150, 5000])
@pytest.mark.parametrize("name", HARD)
def test_same_result_at_any_ranks_and_threads(on_ranks, name, whole_graph):
    arguments = HARD[name], ChameleonParams(3, seed=5), whole_graph
    expected = fit_spread(None, *arguments)
    check_tree(expected)
    assert_same(expected, [fit_spread(None, *arguments, n_threads=3)])
    for n_ranks in (3, 6):
        assert_same(expected, on_ranks(n_ranks, fit_spread, *arguments))


@pytest.mark.parametrize("graph", ["mutual", "union"])
@pytest.mark.parametrize(("merge", "n_clusters"), [("sums", None), ("ri-rc", 4), ("thresholds", None)])
def test_every_rule_on_ranks(on_ranks, graph, merge, n_clusters):
    points, truth = blobs([(0, 0), (9, 0), (0, 9), (30, 30)], 150)
    arguments = points, ChameleonParams(n_clusters, graph=graph, merge=merge, part_size=40), 5000
    expected = fit_spread(None, *arguments)
    check_tree(expected)
    assert adjusted_rand_score(truth, expected.labels) > (0.6 if merge == "thresholds" else 0.98)
    assert_same(expected, on_ranks(3, fit_spread, *arguments))


@pytest.mark.parametrize("whole_graph", [150, 5000])
@pytest.mark.parametrize("name", ["lattice with repeats", "clumps", "even clumps", "near copies"])
def test_a_matrix_gives_what_its_points_give(on_ranks, name, whole_graph):
    points = HARD[name].astype(float)
    expected = fit_spread(None, points, ChameleonParams(4, metric=Metric("manhattan")), whole_graph)
    condensed, params = pdist(points, "cityblock"), ChameleonParams(4, metric=Metric("precomputed"))
    assert_same(expected, [fit_spread(None, squareform(condensed), params, whole_graph)])
    assert_same(expected, on_ranks(3, fit_spread, condensed, params, whole_graph))


@pytest.mark.parametrize("n_points", [3000, 60_000])
def test_finds_the_generated_shapes_in_noise(n_points):
    points, truth = generate("shapes", n_points, 2, seed=7)
    result = fit(points, 7)
    assert adjusted_rand_score(truth[truth >= 0], result.labels[truth >= 0]) > 0.98
    assert result.sizes.n_cells == min(n_points, types.WHOLE_GRAPH)
    assert len(dendrogram(result.linkage, no_plot=True)["leaves"]) == result.subclusters.max() + 1


@pytest.mark.parametrize(
    ("centers", "sizes"),
    [
        ([(0, 0), (5.5, 0), (0, 5.5), (5.5, 5.5)], 300),
        ([(0, 0), (8, 0), (4, 20), (-15, 9)], (2000, 1500, 30, 25)),
        (7 * np.indices((8, 7)).reshape(2, -1).T, 40),
        (6 * np.eye(12)[:5], (300, 200, 150, 100, 80)),
    ],
    ids=["touching", "small beside large", "many", "twelve columns"],
)
def test_finds_gaussians(centers, sizes):
    points, truth = blobs(centers, sizes)
    assert adjusted_rand_score(truth, fit(points, len(centers)).labels) > 0.95


def test_a_far_outlier_takes_no_cluster():
    points, truth = blobs([(0, 0), (6, 0)], 300)
    assert adjusted_rand_score(truth, fit(np.vstack([points, [1e30, 0]]), 2).labels[:-1]) > 0.95


def test_chooses_the_number_of_clusters():
    assert fit(SHAPES).n_clusters == 7
    assert fit(blobs(9 * np.indices((4, 3)).reshape(2, -1).T, 100)[0]).n_clusters == 12


def test_repeated_rows_and_other_units_change_nothing():
    labels = fit(SHAPES, 7).labels
    np.testing.assert_array_equal(fit(np.repeat(SHAPES, 3, axis=0), 7).labels, np.repeat(labels, 3))
    np.testing.assert_array_equal(fit(np.tile(SHAPES, (2, 1)), 7).labels, np.tile(labels, 2))
    for unit in (1e-9, 3e12):
        np.testing.assert_array_equal(fit(SHAPES * unit, 7).labels, labels)


@pytest.mark.parametrize("noise", [1e-9, 0.01])
@pytest.mark.parametrize("copies", [2, 5, 1 + np.arange(3000) % 9, 1 + 9 * (np.arange(3000) % 30 == 0)])
def test_near_copies_count_once(copies, noise):
    rows = np.repeat(np.arange(3000), copies)
    points = SHAPES[rows] + np.random.default_rng(0).normal(0, noise, (len(rows), 2))
    truth, result = SHAPES_TRUTH[rows], fit(points, 7)
    assert result.sizes.n_cells == pytest.approx(3000, rel=0.05)
    assert adjusted_rand_score(truth[truth >= 0], result.labels[truth >= 0]) > 0.98


@pytest.mark.parametrize(
    ("points", "n_clusters"),
    [
        (np.random.default_rng(0).random((3000, 1)), 2),
        (np.linspace(0, 1, 3000)[:, None], 2),
        (np.vstack([SHAPES, blobs(200 + 9 * np.indices((5, 5)).reshape(2, -1).T, 10, 0.01)[0]]), 32),
    ],
    ids=["chance jumps on a line", "even steps", "tiny clusters that are asked for"],
)
def test_other_close_points_are_not_taken_for_copies(points, n_clusters):
    assert fit(points, n_clusters).sizes.n_cells == len(points)


def test_a_curve_as_dense_as_the_copies_stays_a_cluster():
    copies = np.repeat(SHAPES[SHAPES_TRUTH >= 0], 4, axis=0)
    copies += np.random.default_rng(0).normal(0, 0.01, copies.shape)
    labels = fit(np.vstack([copies, np.linspace((200, 0), (200, 1), 500)]), 8).labels
    assert set(labels[len(copies) :]) == {7} and labels[: len(copies)].max() == 6


@pytest.mark.parametrize("options", [{}, {"merge": "ri-rc", "graph": "union"}])
def test_islands_join_by_distance(options):
    points, truth = blobs([(0, 0), (30, 0), (500, 0), (500, 40), (0, 900)], 50)
    assert same_partition(fit(points, 3, **options).labels, np.array([0, 0, 1, 1, 2])[truth])


def test_metrics_see_their_own_geometry():
    points, truth = blobs([(0, 0), (0, 50)], 200)
    assert same_partition(fit(points % 100, 2, metric=Metric(period=(100,))).labels, truth)
    directions, truth = blobs([(30, 0, 0), (25, 15, 0)], 200)
    assert same_partition(
        fit(directions * RANDOM.lognormal(0, 3, (400, 1)), 2, metric=Metric("cosine")).labels, truth
    )
    places, truth = blobs([(0, np.pi), (0, 2.5)], 200, deviation=0.05)
    places[:, 1] = (places[:, 1] + np.pi) % (2 * np.pi) - np.pi
    assert same_partition(fit(places, 2, metric=Metric("haversine")).labels, truth)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(*[st.sampled_from([0.0, -0.0, 1, 2, 3, 7, 1e-200, 1e30, -1e200])] * 2),
        min_size=1,
        max_size=25,
    ),
    st.integers(0, 25),
    st.sampled_from([None, 1, 2, 100]),
    st.sampled_from([None, 1, 3, 100]),
    st.sampled_from(["mutual", "union"]),
    st.sampled_from(["sums", "ri-rc", "thresholds"]),
)
@pytest.mark.filterwarnings("error")
def test_tiny_inputs_give_exactly_the_clusters_asked_for(rows, asked, n_neighbors, part_size, graph, merge):
    asked = None if merge == "thresholds" else min(asked, len(set(rows))) or None
    result = fit(
        np.array(rows, float), asked, n_neighbors=n_neighbors, part_size=part_size, graph=graph, merge=merge
    )
    assert len(set(result.labels)) == result.n_clusters == (asked or result.n_clusters)
    assert len(set(zip(rows, result.labels, strict=True))) == len(set(rows))
    if len(set(rows)) > 1:
        check_tree(result)


def test_refusals(on_ranks):
    with pytest.raises(InputError, match="3 clusters were asked for: the number of distinct points is 2"):
        on_ranks(3, fit_spread, np.tile(SHAPES[:2], (9, 1)), ChameleonParams(3), 5000)
    with pytest.raises(InputError, match="nothing to cluster"):
        fit(SHAPES[:0])
    with pytest.raises(RowError, match="row 3 is all zeros"):
        fit(np.array([[1.0, 1], [1, 1], [1, 1], [0, 0]]), metric=Metric("cosine"))
    with pytest.raises(InputError, match="fewer clusters or larger parts"):
        ChameleonParams(part_size=5).sizes(10**7)
    with pytest.raises(InputError, match="at most 10,000 from over 131,072 points"):
        ChameleonParams(10_001).sizes(131_073)
    for n_points in (131_073, 149_999, 179_999, 10**9):
        assert ChameleonParams(10_000).sizes(n_points).n_cells == types.MOST_CELLS


@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 0},
        {"n_neighbors": 2.5},
        {"part_size": -1},
        {"seed": None},
        {"alpha": float("nan")},
        {"min_ri": -1},
        {"graph": "both"},
        {"merge": "thresholds", "n_clusters": 3},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(
        InputError, match=next(iter(options.values())) if "merge" in options else next(iter(options))
    ):
        ChameleonParams(**options)
