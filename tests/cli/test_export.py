import csv

import h5py
import numpy as np
import pandas as pd
import pytest

from hpcclust.cli.main import build_parser
from hpcclust.errors import InputError
from hpcclust.io import array_table, export, text_file
from hpcclust.parallel.team import Team
from tests.cli.test_clustering import split_at_zero
from tests.io.reading import saved
from tests.ranks import hpcclust

TABLE = """\
id;label;x;y
007;=1+2;-1,5;2
12345678901234567890;"a; ""b"", c";?;3
1E5;-cmd;2,5;4
NA;@x;3;5
"""
LABELS = [0, -2, 1, 1]
IDS = ["007", "12345678901234567890", "1E5", "NA"]


@pytest.fixture
def result(tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 30)
    monkeypatch.setattr(export, "_BATCH_ROWS", 3)
    monkeypatch.setattr("hpcclust.io.result._BATCH_ROWS", 3)
    monkeypatch.setattr(array_table, "_STRETCH_VALUES", 8)
    split_at_zero(None, saved(tmp_path, TABLE), "--drop-missing", "-o", tmp_path / "r.h5")
    return tmp_path / "r.h5"


def exported(result, name, *words):
    args = build_parser("export").parse_args(["export", str(result), "-o", str(result.parent / name), *words])
    args.module.run(Team(None, 1), args)
    return args.output


def test_labels_alone_need_no_input(result):
    (result.parent / "table.csv").unlink()
    assert exported(result, "a.csv").read_text() == "label\n0\n-2\n1\n1\n"
    assert np.load(exported(result, "a.npy")).tolist() == LABELS
    frame = pd.read_parquet(exported(result, "a.parquet", "--also", "core"))
    assert frame.to_dict("list") == {"label": LABELS, "core": [False, False, True, True]}


def test_csv_keeps_ids_as_written_and_text_as_text(result):
    assert list(csv.reader(exported(result, "a.csv", "--with-input").read_text().splitlines())) == [
        ["id", "label", "x", "y", "label_2"],
        ["007", "'=1+2", "-1.5", "2", "0"],
        ["12345678901234567890", 'a; "b", c', "?", "3", "-2"],
        ["1E5", "'-cmd", "2.5", "4", "1"],
        ["NA", "'@x", "3", "5", "1"],
    ]


@pytest.mark.parametrize(("name", "load"), [("a.parquet", pd.read_parquet), ("a.npy", np.load)])
def test_typed_formats_keep_text_and_parse_what_was_clustered(result, name, load):
    table = load(exported(result, name, "--with-input"))
    assert (list(table["id"]), table["label"][0], list(table["label_2"])) == (IDS, "=1+2", LABELS)
    np.testing.assert_array_equal(table["x"], [-1.5, np.nan, 2.5, 3])


def test_columns_come_from_several_files_of_any_format(result):
    folder = result.parent
    with h5py.File(folder / "a.h5", "w") as file:
        file.update({"x": np.linspace(-1, 1, 5), "id": 2**60 + np.arange(5), "=name": [b"a"] * 5})
    pd.DataFrame({"id": [7], "=name": pd.Categorical(["b"]), "x": [2.0]}).to_parquet(folder / "b.parquet")
    split_at_zero(None, folder / "a.h5", folder / "b.parquet", "-o", result, "--overwrite")
    lines = exported(result, "a.csv", "--columns", "id,=name").read_text().splitlines()
    assert lines == ["id,'=name,label", *(f"{2**60 + row},a,{int(row > 2)}" for row in range(5)), "7,b,1"]


def test_lists_are_exported_as_their_elements(result):
    table = result.parent / "a.parquet"
    pd.DataFrame(
        {"at": [[1.5, 2], None, [-3, 4]], "when": pd.to_datetime(["2020-01-02"] * 3, utc=True)}
    ).to_parquet(table)
    split_at_zero(None, table, "--drop-missing", "-o", result, "--overwrite")
    assert (
        exported(result, "a.csv", "--columns", "at").read_text() == "at_0,at_1,label\n1.5,2,1\n,,-2\n-3,4,0\n"
    )
    assert hpcclust("export", result, "--with-input", "-o", result.parent / "a.npy").returncode == 0
    assert np.load(result.parent / "a.npy")["when"][0].startswith("2020-01-02")


def test_export_loses_nothing_and_notices_a_change(result):
    with pytest.raises(InputError, match="is an input"):
        exported(result, "table.csv", "--overwrite")
    with pytest.raises(InputError, match="cannot tell the format"):
        exported(result, "a.xlsx")
    saved(result.parent, TABLE.replace("2,5", "2,6"))
    with pytest.raises(InputError, match="has changed"):
        exported(result, "a.csv", "--with-input")
    assert not (result.parent / "a.csv").exists()


def test_export_under_mpiexec_writes_and_speaks_once(result):
    run = hpcclust("export", result, "--columns", "id", "-o", result.parent / "a.csv", n_ranks=2)
    assert (run.returncode, run.stdout.count("Wrote 4 rows")) == (0, 1)
    assert (result.parent / "a.csv").read_text().splitlines()[:2] == ["id,label", "007,0"]
