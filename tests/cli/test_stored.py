"""The commands that work on a result, for each kind of result."""

import json

import numpy as np
import pytest
from sklearn import metrics

from hpcclust import InputError, load_result
from tests.cli.in_process import run, run_on
from tests.cli.results import RESULTS, TRUTH


@pytest.mark.parametrize("name", RESULTS)
def test_every_command_takes_every_result_on_any_ranks(on_ranks, results, tmp_path, name):
    path = results / f"{name}.h5"
    labels = load_result(path).labels
    used = labels != -2

    def on_three(*words):
        (status, printed), *others = on_ranks(3, run_on, *words)
        assert others == [(status, "")] * 2
        assert status == 0, printed
        return printed

    facts = json.loads(on_three("info", path, "--json"))
    assert facts["sizes"] == np.bincount(labels[labels >= 0]).tolist()
    assert (facts["n_noise"], facts["n_dropped"]) == ((labels == -1).sum(), (~used).sum())
    assert f"{max(facts['sizes'])} " in run("info", path)

    assert on_three("verify", path) == run("verify", path)

    np.save(tmp_path / "truth.npy", TRUTH)
    scores = json.loads(on_three("score", path, "--truth", tmp_path / "truth.npy", "--json"))
    assert scores["ari"] == pytest.approx(metrics.adjusted_rand_score(TRUTH[used], labels[used]))
    assert f"{scores['silhouette']:.4f}" in run("score", path)

    new = ["square.npy"] if "matrix" in name else ["reordered.csv", "--drop-missing"]
    on_three("predict", path, results / new[0], *new[1:], "-o", tmp_path / "again.h5")
    np.testing.assert_array_equal(load_result(tmp_path / "again.h5").labels, labels)

    on_three("plot", path, "-o", tmp_path / "picture.svg")
    assert f"{facts['n_clusters']} clusters in {used.sum()} points" in (tmp_path / "picture.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("plot hcm.h5 --kind dendrogram", "needs a result of `hpcclust chameleon`"),
        ("plot dbscan.h5 --kind convergence", "needs a result of `hpcclust hcm`"),
        ("plot hcm.h5 --columns x", "two columns"),
        ("plot hcm.h5 --columns x,height", "no column 'height'"),
        ("plot hcm.h5 -o hcm.h5 --overwrite", "must end in .png"),
        ("score hcm.h5 --truth condensed.npy", "44,850 labels, but the result has 300 rows"),
        ("score hcm.h5 --truth missing.csv", "cannot read missing.csv"),
        ("score hcm.h5 --truth reordered.csv", "--truth-column"),
        ("predict hcm.h5 square.npy -o p.h5", "needs 3 columns"),
        ("predict hcm.h5 reordered.csv -o table.csv --overwrite", "writes a result file"),
        ("predict hcm.h5 reordered.csv -o hcm.h5 --overwrite", "is an input"),
        ("verify dbscan.h5 --input reordered.csv", "has changed"),
    ],
)
def test_mistakes_are_named(results, monkeypatch, command, message):
    monkeypatch.chdir(results)
    with pytest.raises(InputError, match=message):
        run(*command.split())
