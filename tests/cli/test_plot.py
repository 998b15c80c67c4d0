import re
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from sklearn.datasets import make_blobs

from tests.cli.in_process import run, run_on
from tests.cli.results import CENTERS, POINTS


def test_other_kinds_of_plot_get_names_of_their_own(results, tmp_path):
    for name in ("hcm.h5", "chameleon.h5"):
        shutil.copy(results / name, tmp_path)
    run("plot", tmp_path / "hcm.h5", "--kind", "convergence")
    run("plot", tmp_path / "chameleon.h5", "--kind", "dendrogram")
    run("plot", tmp_path / "hcm.h5", "--columns", "MASS,x")
    for name in ("hcm-convergence.png", "chameleon-dendrogram.png", "hcm.png"):
        assert np.ptp(imread(tmp_path / name)[..., :3], axis=2).max() > 0.4


def test_many_points_give_the_same_picture_at_any_rank_count(on_ranks, tmp_path):
    points = make_blobs(40_000, centers=CENTERS, random_state=0)[0][:, :2]
    points[7] = 1e30
    pd.DataFrame(points, columns=["$a_{$", "<b>"]).to_parquet(tmp_path / "many.parquet")
    run("dbscan", tmp_path / "many.parquet", "--eps", 0.15, "--min-samples", 30, "-o", tmp_path / "many.h5")
    run("plot", tmp_path / "many.h5", "-o", tmp_path / "one.svg")
    on_ranks(3, run_on, "plot", tmp_path / "many.h5", "-o", tmp_path / "three.svg")
    picture = (tmp_path / "one.svg").read_text()
    assert picture == (tmp_path / "three.svg").read_text()
    assert "1 far point not shown" in picture
    assert "$a_{$" in picture


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fill", [1e36, 1e308])
def test_a_fill_value_does_not_take_over_the_principal_plane(tmp_path, fill):
    def texts_in_picture(name, points):
        np.save(tmp_path / f"{name}.npy", points)
        run("dbscan", tmp_path / f"{name}.npy", "--eps", 1, "-o", tmp_path / f"{name}.h5")
        run("plot", tmp_path / f"{name}.h5", "-o", tmp_path / f"{name}.svg")
        return (tmp_path / f"{name}.svg").read_text()

    plain, filled = texts_in_picture("plain", POINTS), texts_in_picture("filled", [*POINTS, [fill] * 3])
    axes = re.findall(r"principal component .*? variance", plain)
    assert len(axes) == 2
    assert all(axis in filled for axis in axes)
    assert "1 far point not shown" in filled
