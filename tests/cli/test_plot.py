import numpy as np
import pandas as pd
from matplotlib.image import imread
from sklearn.datasets import make_blobs

from tests.cli.in_process import run, run_on
from tests.cli.results import CENTERS


def test_other_kinds_of_plot_get_names_of_their_own(results):
    run("plot", results / "hcm.h5", "--kind", "convergence")
    run("plot", results / "chameleon.h5", "--kind", "dendrogram")
    run("plot", results / "hcm.h5", "--columns", "MASS,x")
    for name in ("hcm-convergence.png", "chameleon-dendrogram.png", "hcm.png"):
        assert np.ptp(imread(results / name)[..., :3], axis=2).max() > 0.4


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
