import numpy as np
import pytest
from scipy.spatial import cKDTree

from hpcclust.io.generators import KINDS, generate


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_does_not_depend_on_who_generates_it(kind):
    points, truth = generate(kind, 50_000, 3, seed=5)
    parts = [
        generate(kind, 50_000, 3, 5, range(*ends)) for ends in ((0, 7), (7, 7), (7, 30_001), (30_001, 50_000))
    ]
    np.testing.assert_array_equal(np.concatenate([part[0] for part in parts]), points)
    np.testing.assert_array_equal(np.concatenate([part[1] for part in parts]), truth)
    assert len(np.unique(points, axis=0)) == 50_000
    assert not np.array_equal(generate(kind, 50_000, 3, seed=6)[0], points)


def test_blobs_have_unit_noise_around_spread_centres():
    points, truth = generate("blobs", 100_000, 4, n_clusters=100, spread=3.0)
    centers = np.array([points[truth == label].mean(axis=0) for label in range(100)])
    assert centers.std() == pytest.approx(3, rel=0.1)
    assert (points - centers[truth]).std() == pytest.approx(1, rel=0.01)


def test_uniform_fills_its_cube():
    points, _ = generate("uniform", 100_000, 2, side=40.0)
    assert np.quantile(points, [0, 0.25, 1]) == pytest.approx([0, 10, 40], abs=0.2)


def test_walks_are_ten_with_a_hundredth_of_noise():
    points, truth = generate("walks", 100_000, 2)
    assert np.bincount(truth + 1) == pytest.approx([1000] + [9900] * 10, rel=0.1)
    assert points[truth == 0].std(axis=0).max() < 2000 < 25_000 < points[truth == -1].std()


def test_shapes_do_not_touch():
    points, truth = generate("shapes", 20_000, 2)
    for label in range(7):
        gaps, _ = cKDTree(points[truth == label]).query(points[truth > label])
        assert (gaps > 3).all()
