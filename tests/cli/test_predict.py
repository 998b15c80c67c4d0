import numpy as np
import pytest

from hpcclust import load_result
from tests.cli.in_process import run
from tests.cli.results import POINTS


def test_predict_gives_the_nearest_core_point_within_eps(results, tmp_path):
    new = np.random.default_rng(0).uniform(-25, 25, (4000, 3)).astype(np.float32)
    np.save(tmp_path / "new.npy", new)
    run("predict", results / "periodic.h5", tmp_path / "new.npy", "-o", tmp_path / "new.h5")
    model = load_result(results / "periodic.h5")
    distances = np.abs((new[:, None] - POINTS[model.core] + 10) % 20 - 10).sum(axis=2)
    expected = np.where(distances.min(axis=1) <= 1.6, model.labels[model.core][distances.argmin(axis=1)], -1)
    assert (expected >= 0).sum() > 50
    np.testing.assert_array_equal(load_result(tmp_path / "new.h5").labels, expected)


@pytest.mark.parametrize(
    ("order", "options", "new_order"),
    [
        ([2, 1, 0], "--columns 2,1,0", [2, 1, 0]),
        ([3, 0, 1, 2], "--weights 0", [3, 0, 1, 2]),
        ([3, 0, 1, 2], "--weights 0", [0, 1, 2]),
        ([0, 3, 1, 2], "--columns 0,2,3", [0, 1, 2]),
    ],
)
def test_predict_takes_the_same_columns_of_files_without_names(
    tmp_path, monkeypatch, order, options, new_order
):
    monkeypatch.chdir(tmp_path)
    table = np.column_stack([POINTS, np.ones(300)])
    np.save("old.npy", table[:, order])
    np.save("new.npy", table[:, new_order])
    run("hcm", "old.npy", "-k", 3, *options.split(), "-o", "old.h5")
    run("predict", "old.h5", "new.npy", "-o", "new.h5")
    np.testing.assert_array_equal(load_result("new.h5").labels, load_result("old.h5").labels)
