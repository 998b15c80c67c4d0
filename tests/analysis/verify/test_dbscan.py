from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, squareform

from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.verify.dbscan import verify_dbscan
from hpcclust.parallel.team import Team
from tests.algorithms import brute_force
from tests.algorithms.hard_points import CASES as HARD_CASES
from tests.algorithms.hard_points import Case
from tests.ranks import block

DECIDED_BY_ROUNDING = ("weights", "weights that sum by rounding", "periodic float32 lattice")
WAYS = {"listing all pairs": (10**6, 64), "nearest first": (10**6, -1), "in tiles": (200, 8)}


def faults(findings):
    return {finding.claim: finding.first for finding in findings.checked if finding.n_faults}


def solve(case):
    distances = brute_force.all_distances(case.points, case.metric, case.period)
    return brute_force.dbscan(distances, case.eps, case.min_samples, case.weights)


def check_dbscan(comm, case, labelings, way="listing all pairs"):
    def mine(values):
        return values if comm is None or values is None else block(comm, values)

    data = case.points if case.metric == "precomputed" else mine(case.points)
    geometry = Geometry(case.points.shape[-1], case.metric, case.period)
    tile_points, most_listed = WAYS[way]
    with (
        Team(comm, 1) as team,
        patch("hpcclust.analysis.verify.dividing.TILE_POINTS", tile_points),
        patch("hpcclust.analysis.verify.dbscan.MOST_LISTED_NEIGHBORS", most_listed),
    ):
        problem = team, data, geometry, case.eps, case.min_samples
        return [faults(verify_dbscan(*problem, *map(mine, (*one, case.weights)))) for one in labelings]


def spoiled(labels, core, rng):
    """Labelings that differ from the right one in one way each."""
    n_clusters = labels.max() + 1
    for kind in (core, ~core & (labels >= 0), labels < 0):
        for row in rng.permutation(np.flatnonzero(kind))[:1]:
            at_row = np.arange(len(labels)) == row
            yield labels, core ^ at_row
            for label in {-1, 0, n_clusters - 1, n_clusters} - {labels[row]}:
                yield np.where(at_row, label, labels), core
    if n_clusters > 1:
        yield np.where(labels == n_clusters - 1, 0, labels), core
        yield np.where(labels >= 0, (labels + 1) % n_clusters, labels), core


CASES = HARD_CASES | {
    "wide manhattan": HARD_CASES["sixteen columns"]._replace(eps=10.5, metric="manhattan"),
    "whole weights": HARD_CASES["weights"]._replace(weights=np.rint(HARD_CASES["weights"].weights)),
}


@pytest.mark.parametrize("name", CASES)
def test_dbscan_right_labels_pass_and_every_wrong_one_fails(on_ranks, name):
    case = CASES[name]
    right = solve(case)
    wrong = [] if name in DECIDED_BY_ROUNDING else [*spoiled(*right, np.random.default_rng(0))]
    alone = check_dbscan(None, case, [right, *wrong])
    assert alone[0] == {}
    assert all(alone[1:])
    assert check_dbscan(None, case, [right, *wrong], "nearest first") == alone
    assert on_ranks(3, check_dbscan, case, [right, *wrong[-2:]], "in tiles")[0] == alone[:1] + alone[1:][-2:]


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 14]), st.sampled_from([2, 5, 30]))
def test_dbscan_on_tight_clumps_whose_links_no_short_list_shows(seed, n_columns, min_samples):
    rng = np.random.default_rng(seed)
    clumps = np.repeat(rng.random((25, n_columns)), rng.integers(1, 50, 25), axis=0)
    points = rng.permutation(clumps + rng.normal(size=clumps.shape) * 0.004)
    case = Case(points, np.quantile(cdist(points[:40], points), rng.uniform(0.06, 0.2)), min_samples)
    right = solve(case)
    found = check_dbscan(None, case, [right, *[*spoiled(*right, rng)][-2:]], "nearest first")
    assert found[0] == {}
    assert all(found[1:])


@pytest.mark.parametrize(
    ("n_columns", "offset", "period", "metric", "eps"),
    [
        (2, 0, None, "euclidean", 0.032),
        (2, 0, 1.0, "euclidean", 0.032),
        (20, 1e9, None, "euclidean", 0.032),
        (20, 0, None, "manhattan", 0.115),
        (20, 0, None, "chebyshev", 0.015),
    ],
)
def test_dbscan_in_many_tiles_names_the_same_faults_as_in_one(n_columns, offset, period, metric, eps):
    rng = np.random.default_rng(1)
    plane = np.eye(2) if period else np.linalg.qr(rng.normal(size=(n_columns, 2)))[0].T
    case = Case(rng.random((1500, 2)) @ plane + offset, eps, 5, metric=metric, period=period)
    right = solve(case)
    labelings = [right, *spoiled(*right, rng)]
    found = check_dbscan(None, case, labelings, "in tiles")
    assert found == check_dbscan(None, case, labelings)
    assert [bool(one) for one in found] == [False] + [True] * (len(found) - 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_columns", [2, 20])
@pytest.mark.parametrize("way", WAYS)
def test_dbscan_with_fill_values_whose_squares_overflow(n_columns, way):
    rng = np.random.default_rng(2)
    case = Case(np.pad(rng.random((600, 2)), [(0, 0), (0, n_columns - 2)]), 0.05, 5)
    labels, core = solve(case)
    points = np.vstack([case.points, np.full((2, n_columns), 1e308) * [[1], [-1]]])
    right = np.append(labels, [-1, -1]), np.append(core, [False, False])
    wrong = np.append(labels, [0, -1]), right[1]
    found = check_dbscan(None, case._replace(points=points), [right, wrong], way)
    assert [list(faults.values()) for faults in found] == [[], [600]]


@pytest.mark.parametrize("n_ranks", [1, 2, 5])
def test_dbscan_names_what_is_wrong(on_ranks, n_ranks):
    line = np.concatenate([np.arange(100), 200 + np.arange(100)])[:, None] / 50
    core, right = np.ones(200, bool), np.repeat([0, 1], 100)
    labelings = [(right * 0, core), (np.repeat([0, 1, 2], [50, 50, 100]), core), (1 - right, core)]
    assert on_ranks(n_ranks, check_dbscan, Case(line, 0.7, 5), labelings)[0] == [
        {"each cluster's core points are connected": 0},
        {"core points within eps share a cluster": 0},
        {"clusters are numbered by their lowest core row": 0},
    ]


@pytest.mark.parametrize("name", ["lattice", "border tied between clusters"])
@pytest.mark.parametrize("form", [np.array, squareform])
def test_dbscan_on_a_matrix(on_ranks, name, form):
    case = CASES[name]
    right, matrix = solve(case), form(brute_force.all_distances(case.points))
    labelings = [right, *spoiled(*right, np.random.default_rng(0))]
    found = on_ranks(3, check_dbscan, case._replace(points=matrix, metric="precomputed"), labelings)[0]
    assert found == check_dbscan(None, case, labelings)
    assert [bool(one) for one in found] == [False] + [True] * (len(found) - 1)
