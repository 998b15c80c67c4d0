import json
import re

import numpy as np
from scipy.spatial.distance import cdist

from hpcclust import load_result
from tests.cli.in_process import run
from tests.cli.results import CENTERS


def test_info_gives_the_centres_in_the_inputs_units(results):
    centers = json.loads(run("info", results / "hcm.h5", "--json"))["centers"]
    assert cdist(CENTERS, centers).min(axis=1).max() < 0.5
    assert all(f" {value:.6g}" in run("info", results / "hcm.h5") for value in centers[0])


def test_info_sums_up_the_clusters_that_it_does_not_list(results, tmp_path):
    run("hcm", results / "square.npy", "-k", 25, "-o", tmp_path / "many.h5")
    smallest = np.sort(np.bincount(load_result(tmp_path / "many.h5").labels))[:5]
    assert re.search(rf"5 more +{smallest.sum()} ", run("info", tmp_path / "many.h5"))
