import json
import shlex
import shutil

import numpy as np
import pytest
from sklearn import metrics

from hpcclust import InputError, load_result
from tests.cli.in_process import run, run_on
from tests.cli.results import POINTS, READ, TRUTH


def test_suggest_names_a_bad_row_that_its_sample_might_miss(tmp_path):
    points = np.ones((30_000, 20))
    points[29_000] = 0
    np.save(tmp_path / "points.npy", points)
    with pytest.raises(InputError, match=r"row 29000 .* all zeros"):
        run("suggest", tmp_path / "points.npy", "--metric", "cosine")


@pytest.mark.parametrize(
    "options", [f"{READ} --standardize --weights mass", "condensed.npy --metric precomputed"]
)
def test_suggested_commands_run_and_find_the_clusters(on_ranks, results, tmp_path, monkeypatch, options):
    source, *options = options.split()
    source = shutil.copy(results / source, tmp_path / f"it's $(a) {source}")
    monkeypatch.chdir(tmp_path)
    facts = json.loads(run("suggest", source, *options, "--json", "-o", "curves.png"))
    assert json.loads(on_ranks(3, run_on, "suggest", source, *options, "--json")[0][1]) == facts
    assert len(facts["commands"]) == 2
    for name, command in facts["commands"].items():
        run(*shlex.split(command)[1:])
        assert metrics.adjusted_rand_score(TRUTH, load_result(f"{name}.h5").labels) > 0.9


def test_suggest_says_when_scales_differ(tmp_path):
    np.save(tmp_path / "even.npy", POINTS)
    np.save(tmp_path / "uneven.npy", POINTS * [1, 1000, 1])
    assert "--standardize" not in run("suggest", tmp_path / "even.npy", "--max-k", 4)
    assert "scales differ widely" in run("suggest", tmp_path / "uneven.npy", "--max-k", 4)
