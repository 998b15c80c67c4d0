import json

from scipy.spatial.distance import cdist

from tests.cli.in_process import run
from tests.cli.results import CENTERS


def test_info_gives_the_centres_in_the_inputs_units(results):
    centers = json.loads(run("info", results / "hcm.h5", "--json"))["centers"]
    assert cdist(CENTERS, centers).min(axis=1).max() < 0.5
    assert all(f" {value:.6g}" in run("info", results / "hcm.h5") for value in centers[0])
