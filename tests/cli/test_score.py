import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from hpcclust import InputError, load_result
from tests.cli.in_process import run
from tests.cli.results import POINTS, READ, TRUTH


def test_scores_are_in_standardised_units_and_truth_can_be_text(results, tmp_path):
    labels = load_result(results / "dbscan.h5").labels
    used = POINTS[labels != -2]
    points, clusters = ((POINTS - used.mean(axis=0)) / used.std(axis=0))[labels >= 0], labels[labels >= 0]
    expected = {
        "nmi": metrics.normalized_mutual_info_score(TRUTH[labels != -2], labels[labels != -2]),
        "silhouette": metrics.silhouette_score(points, clusters),
        "davies_bouldin": metrics.davies_bouldin_score(points, clusters),
        "calinski_harabasz": metrics.calinski_harabasz_score(points, clusters),
    }
    words = "\n".join(np.array(["red oak", "white oak", "elm"])[TRUTH])
    (tmp_path / "bare.txt").write_text(words)
    (tmp_path / "headed.txt").write_text(f"species\n{words}")
    with h5py.File(tmp_path / "known.h5", "w") as file:
        file.update({"points": POINTS, "truth": TRUTH * 7})
    files = [[tmp_path / name] for name in ("bare.txt", "headed.txt", "known.h5")]
    for truth in (["kind"], [results / "reordered.csv", "--truth-column", "kind"], *files):
        scores = json.loads(run("score", results / "dbscan.h5", "--json", "--truth", *truth))
        assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_score_needs_the_input_unchanged_unless_the_truth_is_elsewhere(results, tmp_path):
    source, result = shutil.copy(results / "table.csv", tmp_path), tmp_path / "result.h5"
    run("hcm", source, *READ.split()[1:], "-k", 3, "-o", result)
    pd.read_csv(source)[::-1].to_csv(source, index=False)
    with pytest.raises(InputError, match="has changed"):
        run("score", result, "--truth", "kind")
    scores = json.loads(run("score", result, "--truth", result, "--json"))
    assert (scores["ari"], "silhouette" in scores) == (1, False)


def test_distances_that_overflow_are_refused(tmp_path):
    np.save(tmp_path / "points.npy", [*POINTS, [1e200] * 3])
    run("dbscan", tmp_path / "points.npy", "--eps", 1, "-o", tmp_path / "as-noise.h5")
    assert json.loads(run("score", tmp_path / "as-noise.h5", "--json"))["silhouette"] > 0.7
    run("dbscan", tmp_path / "points.npy", "--eps", 1, "--min-samples", 1, "-o", tmp_path / "as-cluster.h5")
    with pytest.raises(InputError, match=r"reach 1e\+200"):
        run("score", tmp_path / "as-cluster.h5")
