import csv
from dataclasses import replace

import h5py
import numpy as np
import pytest

from hpcclust.errors import InputError
from hpcclust.io.output import Output
from hpcclust.scaling.figures import draw_series
from hpcclust.scaling.projection import Network, fit_model
from hpcclust.scaling.series import collect_series
from hpcclust.scaling.timings import read_timings, write_timings
from tests.ranks import ROOT, hpcclust
from tests.scaling.made_up import make_run


def test_timings_come_back_as_written(tmp_path):
    failed = replace(make_run(5, 3, 0, error="zu groß"), costs={})
    for runs in ([make_run(10, 2, 1.5), failed, make_run(10, 1, 2)], [failed]):
        write_timings(Output(tmp_path / "t.h5", overwrite=True), runs)
        np.testing.assert_equal(list(map(vars, read_timings(tmp_path / "t.h5"))), list(map(vars, runs)))


@pytest.mark.parametrize(
    ("study", "change", "message"),
    [
        ("s", lambda file: file.attrs.update(format_version=2), "format_version 2"),
        ("s", lambda file: file.attrs.pop("kind"), "not written by `hpcclust sweep`"),
        ("s", lambda file: file.pop("costs"), "t.h5"),
        ("../elsewhere", lambda file: None, "cannot be the name of a study"),
    ],
)
def test_other_files_are_refused(tmp_path, study, change, message):
    write_timings(Output(tmp_path / "t.h5"), [make_run(10, 1, 1, study=study)])
    with h5py.File(tmp_path / "t.h5", "r+") as file:
        change(file)
    with pytest.raises(InputError, match=message):
        read_timings(tmp_path / "t.h5")


def test_report_combines_files_and_marks_what_is_no_speedup(tmp_path):
    common = {"command": "hcm <script>", "labels_sha256": "same"}
    files = {
        "a.h5": [make_run(10, 1, 6, **common), make_run(10, 4, 1, oversubscribed=True, **common)],
        "b.h5": [make_run(10, 2, 4, **common | {"labels_sha256": "other"}), make_run(10, 8, 0, error="<b>")],
    }
    for name, runs in files.items():
        write_timings(Output(tmp_path / name), runs)
    job = hpcclust("report", *files, "a.h5", "-o", "new/report", cwd=tmp_path)
    assert job.returncode == 0, job.stderr
    folder = tmp_path / "new" / "report"
    rows = csv.DictReader((folder / "table.csv").read_text().splitlines())
    assert [(row["use"], row["repeats"], row["speedup"], row["efficiency"]) for row in rows] == [
        ("timed", "1", "1.0", "1.0"),
        ("timed", "1", "1.5", "0.75"),
        ("oversubscribed", "1", "", ""),
    ]
    page = (folder / "report.html").read_text()
    assert "2x1: the labels differ" in page and "8x1: failed, &lt;b&gt;" in page and "<script>" not in page
    assert page.count('src="data:') == page.count("src=") == len(list(folder.glob("*.svg")))
    assert (folder / "s-strong.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in hpcclust("report", "a.h5", "-o", folder, cwd=tmp_path).stderr
    assert (folder / "report.html").read_text() == page


def test_the_stored_timings_give_the_stored_figures():
    folder = ROOT / "experiments"
    drawn = {}
    for series in collect_series(read_timings(folder / "timings.h5") + read_timings(folder / "counts.h5")):
        for drawing in draw_series(series, fit_model(series, Network(10, 5))):
            drawn[f"{series.name}-{drawing.name}.png"] = drawing.figure
    assert set(drawn) == {path.name for path in folder.glob("figures/*.png")}
    assert "PROJECTION" in drawn["dbscan-projection.png"].get_suptitle()
