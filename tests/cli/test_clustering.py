"""The flow that the clustering commands share, and what later commands read back from it."""

import argparse
import shutil

import h5py
import numpy as np
import pytest

from hpcclust.cli import options
from hpcclust.cli.clustering import Outcome, run_clustering
from hpcclust.errors import InputError
from hpcclust.io.reread import check_unchanged, read_again
from hpcclust.io.result import load_result
from hpcclust.parallel.team import Team
from tests.io.reading import saved
from tests.ranks import hpcclust

TABLE = "Day;x;y\nMon;1;5\nTue;?;?\nWed;3;5\nThu;8;5\n"


def split_at_zero(comm, *words):
    """Run the flow with a driver whose labels say whether the first column is above 0."""
    parser = argparse.ArgumentParser()
    options.add_input(parser, weights=True)
    options.add_metric(parser, period=True)
    options.add_output(parser)
    parser.set_defaults(quiet=False)
    seen = []

    def cluster(prepared):
        seen.append(prepared.data)
        above = prepared.data[:, 0] > 0
        return Outcome(above.astype(int), 2, {"core": above}, {"centers": np.eye(2)}, {"objective": 1.5})

    with Team(comm, 1) as team:
        run_clustering(team, parser.parse_args(map(str, words)), "split", {"at": np.float32(0)}, cluster)
    return seen[0]


@pytest.mark.parametrize("n_ranks", [1, 3, 8])
def test_the_result_is_plain_hdf5_in_input_order(tmp_path, on_ranks, n_ranks):
    words = saved(tmp_path, TABLE), "--drop-missing", "--standardize", "-o", tmp_path / "r.h5"
    points = np.concatenate(on_ranks(n_ranks, split_at_zero, *words))
    np.testing.assert_allclose(points, np.array([[-3, 0], [-1, 0], [4, 0]]) / np.std([1, 3, 8]))
    with h5py.File(tmp_path / "r.h5") as file:
        assert file["labels"][()].tolist() == [0, -2, 0, 1]
        assert file["core"][()].tolist() == [False, False, False, True]
        assert list(file["timings"]) == ["startup", "read", "standardize", "write", "total"]
        assert {len(seconds) for seconds in file["timings"].values()} == {n_ranks}
        assert file["costs/read/points"][()].sum() == 3
        expected = {
            "format_version": 1,
            "algorithm": "split",
            "n_clusters": 2,
            "n_ranks": n_ranks,
            "objective": 1.5,
        }
        assert {name: file.attrs[name] for name in expected} == expected
    result = load_result(tmp_path / "r.h5")
    assert result.parameters == {"at": 0, "standardize": True}
    assert (result.source.columns, result.scaling.mean.tolist(), result.linkage) == (["x", "y"], [4, 5], None)


def test_the_summary_says_what_was_used_and_left_out(tmp_path, capsys):
    split_at_zero(None, saved(tmp_path, TABLE), "--drop-missing", "-o", tmp_path / "r.h5")
    assert capsys.readouterr().out.splitlines()[1:5] == [
        "Used 2 columns: x, y",
        "Left out 1 column (not numbers): Day",
        "Left out 1 row with a missing value, labelled -2",
        "split: 2 clusters",
    ]


@pytest.mark.parametrize("other", ["--metric=haversine", "--metric=precomputed", "--period=10"])
def test_standardize_is_refused_where_units_matter(tmp_path, other):
    with pytest.raises(InputError, match=f"--standardize cannot go with {other.split('=')[0]}"):
        split_at_zero(None, tmp_path / "not read.csv", "--standardize", other, "-o", tmp_path / "r.h5")


def test_haversine_takes_degrees_latitude_first(tmp_path):
    words = saved(tmp_path, "lon,lat\n180,-90\n"), "--metric", "haversine", "-o", tmp_path / "r.h5"
    with pytest.raises(InputError, match="latitude first"):
        split_at_zero(None, *words)
    assert split_at_zero(None, *words, "--columns", "lat,lon").tolist() == [[-np.pi / 2, np.pi]]


@pytest.mark.parametrize("check", [check_unchanged, lambda *args: read_again(Team(None, 1), *args)])
def test_a_moved_or_changed_input_is_noticed(tmp_path, check):
    (tmp_path / "job").mkdir()
    split_at_zero(
        None, saved(tmp_path / "job", TABLE), "--drop-missing", "--weights=y", "-o", tmp_path / "job/r.h5"
    )
    folder = shutil.move(tmp_path / "job", tmp_path / "archive")
    check(load_result(folder / "r.h5"))
    moved = shutil.move(folder / "table.csv", tmp_path / "moved.csv")
    result = load_result(folder / "r.h5")
    with pytest.raises(InputError, match=r"has moved.*--input"):
        check(result)
    check(result, [moved])
    for changed in (TABLE.replace("8", "9"), TABLE.replace("8;5", "8;6"), TABLE + "Fri;0;0\n", "x\n1\n"):
        moved.write_text(changed)
        with pytest.raises(InputError, match="has changed"):
            check(result, [moved])


def test_only_results_of_a_known_version_load(tmp_path):
    split_at_zero(None, saved(tmp_path, "1,2\n"), "-o", tmp_path / "r.h5")
    with h5py.File(tmp_path / "r.h5", "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="format_version 2"):
        load_result(tmp_path / "r.h5")
    with pytest.raises(InputError, match="not a result"):
        load_result(tmp_path / "table.csv")


def test_a_result_whose_arrays_are_cut_or_gone_is_refused(tmp_path):
    split_at_zero(None, saved(tmp_path, "1,2\n3,4\n"), "-o", path := tmp_path / "r.h5")
    with h5py.File(path, "r+") as file:
        del file["core"]
    with pytest.raises(InputError, match="has no /core"):
        load_result(path).read("core")
    with h5py.File(path, "r+") as file:
        file["core"] = [True]
    with pytest.raises(InputError, match="/core is not one value for each of 2 rows"):
        load_result(path)


def test_a_row_index_is_refused_until_it_is_chosen(tmp_path):
    table = saved(tmp_path, "step,heat\n" + "".join(f"{row},{row % 3}\n" for row in range(9)))
    with pytest.raises(InputError, match="column step counts the rows"):
        split_at_zero(None, table, "-o", tmp_path / "r.h5")
    assert split_at_zero(None, table, "--columns", "step,heat", "-o", tmp_path / "r.h5").shape == (9, 2)


def test_a_bare_array_is_clustered_as_it_is_with_a_note(tmp_path, capsys):
    np.save(tmp_path / "wave.npy", np.column_stack([np.arange(9), np.sin(np.arange(9))]))
    assert split_at_zero(None, tmp_path / "wave.npy", "-o", tmp_path / "r.h5").shape == (9, 2)
    assert "column 0 counts the rows" in capsys.readouterr().err


def test_bad_input_under_mpiexec_is_one_message_and_loses_nothing(tmp_path):
    table, old = saved(tmp_path, "x,y\n" + "1.5,2\n" * 50 + "3,oops\n"), saved(tmp_path, "old", "r.h5")
    run = hpcclust("kmeans", table, "-k", 2, "-o", old, "--overwrite", n_ranks=2)
    assert (run.returncode, run.stderr.count("line 52, column y: 'oops'")) == (2, 1)
    assert "Traceback" not in run.stderr
    assert (sorted(tmp_path.iterdir()), old.read_text()) == ([old, table], "old")
