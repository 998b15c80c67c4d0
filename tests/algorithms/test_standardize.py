import statistics

import numpy as np
import pytest

from hpcclust.algorithms.standardize import fit_scaling
from hpcclust.parallel.team import Team
from tests.ranks import block


def awkward_columns(n_rows):
    points = np.random.default_rng(0).normal(size=(n_rows, 9))
    points *= [1, 1, 1e-9, 1e6, 0, 1, 1e300, 1e-300, 0]
    points += [0, 1e9, 0, 0, 0.1, 0, 0, 0, 0]
    points[1, 5] = 1e30
    return points


def scaling_of(comm, points, n_threads=1):
    with Team(comm, n_threads) as team:
        scaling = fit_scaling(team, block(comm, points) if comm else points)
        return scaling.mean.tobytes(), scaling.deviation.tobytes()


def test_matches_exact_statistics():
    points = awkward_columns(500)
    scaling = fit_scaling(Team(n_threads=1), points)
    columns = points.T.tolist()
    np.testing.assert_allclose(scaling.mean, [statistics.mean(column) for column in columns], rtol=3e-16)
    deviations = [statistics.pstdev(column) or 1 for column in columns]
    np.testing.assert_allclose(scaling.deviation, deviations, rtol=1e-14)
    standard = scaling.apply(points)
    assert not standard[:, [4, 8]].any()
    np.testing.assert_allclose(scaling.undo(standard)[:, :5], points[:, :5], rtol=1e-12)


def test_float32_stays_float32_and_may_be_overwritten():
    points = (np.random.default_rng(0).normal(size=(1000, 3)) + 1e4).astype(np.float32)
    wide = points.astype(np.float64)
    assert fit_scaling(Team(n_threads=1), points).apply(points, out=points) is points
    np.testing.assert_allclose(points, (wide - wide.mean(axis=0)) / wide.std(axis=0), rtol=1e-7)


@pytest.mark.parametrize("n_rows", [2, 20_000])
def test_same_bits_at_any_ranks_and_threads(on_ranks, n_rows):
    points = awkward_columns(n_rows)
    assert {*on_ranks(3, scaling_of, points), scaling_of(None, points, 2)} == {scaling_of(None, points)}
