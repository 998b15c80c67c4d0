"""The commands that work on a result, for each kind of result."""

import json
import re
import shlex
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy.spatial.distance import cdist, pdist
from sklearn import metrics
from sklearn.datasets import make_blobs

from hpcclust import InputError, load_result
from tests.cli.in_process import run, run_on

CENTERS = [[0, 0, 0], [9, 0, 5], [0, 9, 5]]
POINTS, TRUTH = make_blobs(300, centers=CENTERS, random_state=0)
READ = "table.csv --drop-missing --columns x,y,z"
RESULTS = {
    "hcm": f"hcm {READ} -k 3 --standardize --weights mass --tol 0",
    "dbscan": f"dbscan {READ} --eps 0.25 --standardize --weights mass",
    "periodic": f"dbscan {READ} --eps 1.6 --period 20 --metric manhattan",
    "cosine": f"dbscan {READ} --eps 0.002 --metric cosine",
    "haversine": "dbscan table.csv --drop-missing --columns x,y --eps 70 --metric haversine",
    "matrix": "dbscan condensed.npy --eps 1 --metric precomputed",
    "chameleon": f"chameleon {READ} -k 3",
    "chameleon-matrix": "chameleon square.npy -k 3 --metric precomputed",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    table = pd.DataFrame(POINTS, columns=["x", "y", "z"])
    table = table.assign(mass=np.arange(300) % 2 + 1, kind=np.array(["ash", "elm", "oak"])[TRUTH])
    table.loc[[5, 299], "y"] = np.nan
    table.to_csv(folder / "table.csv", index=False)
    table[["kind", "z", "y", "x"]].rename(columns=str.upper).to_csv(folder / "reordered.csv", index=False)
    np.save(folder / "condensed.npy", pdist(POINTS))
    np.save(folder / "square.npy", cdist(POINTS, POINTS))
    for name, command in RESULTS.items():
        algorithm, source, *options = command.split()
        run(algorithm, folder / source, *options, "-o", folder / f"{name}.h5")
    return folder


@pytest.mark.parametrize("name", RESULTS)
def test_every_command_takes_every_result_on_any_ranks(on_ranks, folder, tmp_path, name):
    path = folder / f"{name}.h5"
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
    on_three("predict", path, folder / new[0], *new[1:], "-o", tmp_path / "again.h5")
    np.testing.assert_array_equal(load_result(tmp_path / "again.h5").labels, labels)

    on_three("plot", path, "-o", tmp_path / "picture.svg")
    assert f"{facts['n_clusters']} clusters in {used.sum()} points" in (tmp_path / "picture.svg").read_text()


def test_scores_are_in_standardised_units_and_truth_can_be_text(folder, tmp_path):
    labels = load_result(folder / "dbscan.h5").labels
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
    for truth in (["kind"], [folder / "reordered.csv", "--truth-column", "kind"], *files):
        scores = json.loads(run("score", folder / "dbscan.h5", "--json", "--truth", *truth))
        assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_predict_gives_the_nearest_core_point_within_eps(folder, tmp_path):
    new = np.random.default_rng(0).uniform(-25, 25, (4000, 3)).astype(np.float32)
    np.save(tmp_path / "new.npy", new)
    run("predict", folder / "periodic.h5", tmp_path / "new.npy", "-o", tmp_path / "new.h5")
    model = load_result(folder / "periodic.h5")
    distances = np.abs((new[:, None] - POINTS[model.core] + 10) % 20 - 10).sum(axis=2)
    expected = np.where(distances.min(axis=1) <= 1.6, model.labels[model.core][distances.argmin(axis=1)], -1)
    assert (expected >= 0).sum() > 50
    np.testing.assert_array_equal(load_result(tmp_path / "new.h5").labels, expected)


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
    on_ranks, folder, tmp_path, name, dataset, place, value, complaint
):
    path = shutil.copy(folder / f"{name}.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file[dataset][place] = value(file[dataset][place])
    (status, printed), other = on_ranks(2, run_on, "verify", path, "--quiet")
    assert status == other[0] == 1
    assert re.search(f"FAILED .*{complaint}", printed), printed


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
def test_mistakes_are_named(folder, monkeypatch, command, message):
    monkeypatch.chdir(folder)
    with pytest.raises(InputError, match=message):
        run(*command.split())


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


def test_score_needs_the_input_unchanged_unless_the_truth_is_elsewhere(folder, tmp_path):
    source, result = shutil.copy(folder / "table.csv", tmp_path), tmp_path / "result.h5"
    run("hcm", source, *READ.split()[1:], "-k", 3, "-o", result)
    pd.read_csv(source)[::-1].to_csv(source, index=False)
    with pytest.raises(InputError, match="has changed"):
        run("score", result, "--truth", "kind")
    scores = json.loads(run("score", result, "--truth", result, "--json"))
    assert (scores["ari"], "silhouette" in scores) == (1, False)


def test_suggest_names_a_bad_row_that_its_sample_might_miss(tmp_path):
    points = np.ones((30_000, 20))
    points[29_000] = 0
    np.save(tmp_path / "points.npy", points)
    with pytest.raises(InputError, match=r"row 29000 .* all zeros"):
        run("suggest", tmp_path / "points.npy", "--metric", "cosine")


def test_info_gives_the_centres_in_the_inputs_units(folder):
    centers = json.loads(run("info", folder / "hcm.h5", "--json"))["centers"]
    assert cdist(CENTERS, centers).min(axis=1).max() < 0.5
    assert all(f" {value:.6g}" in run("info", folder / "hcm.h5") for value in centers[0])


def test_other_kinds_of_plot_get_names_of_their_own(folder):
    run("plot", folder / "hcm.h5", "--kind", "convergence")
    run("plot", folder / "chameleon.h5", "--kind", "dendrogram")
    run("plot", folder / "hcm.h5", "--columns", "MASS,x")
    for name in ("hcm-convergence.png", "chameleon-dendrogram.png", "hcm.png"):
        assert np.ptp(imread(folder / name)[..., :3], axis=2).max() > 0.4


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


@pytest.mark.parametrize(
    "options", [f"{READ} --standardize --weights mass", "condensed.npy --metric precomputed"]
)
def test_suggested_commands_run_and_find_the_clusters(on_ranks, folder, tmp_path, monkeypatch, options):
    source, *options = options.split()
    source = shutil.copy(folder / source, tmp_path / f"it's $(a) {source}")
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
