import re
import shutil

import h5py
import numpy as np
import pytest

from tests.cli.in_process import run_on


@pytest.mark.parametrize(
    ("name", "dataset", "place", "value", "complaint"),
    [
        ("hcm", "labels", 100, lambda old: (old + 1) % 3, "nearest centre.*first row 100"),
        ("hcm", "labels", 5, lambda old: 0, "misses a value.*first row 5"),
        ("hcm", "labels", 7, lambda old: 3, "one of the 3 clusters.*first row 7"),
        ("hcm", "centers", (1, 1), lambda old: old + 1e-6, "input's units.*first cluster 1"),
        ("hcm", "scaling/centers", (1, 1), lambda old: np.nan, "finite centre"),
        ("hcm", "scaling/deviation", 0, lambda old: old * 1.001, "deviation 1"),
        ("dbscan", "core", 200, lambda old: not old, "min_samples neighbours.*first row 200"),
        ("chameleon", "labels", 250, lambda old: (old + 1) % 3, "top branches.*first row 250"),
        ("chameleon", "linkage", (0, 0), lambda old: old + 1, "is a tree"),
        ("chameleon", "subclusters", 9, lambda old: 10**6, "sub-clusters.*first row 9"),
    ],
)
def test_verify_fails_a_result_that_was_tampered_with(
    on_ranks, results, tmp_path, name, dataset, place, value, complaint
):
    path = shutil.copy(results / f"{name}.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file[dataset][place] = value(file[dataset][place])
    (status, printed), other = on_ranks(2, run_on, "verify", path, "--quiet")
    assert status == other[0] == 1
    assert re.search(f"FAILED .*{complaint}", printed), printed
