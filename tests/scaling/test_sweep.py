import hashlib
import json
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from hpcclust.io.output import Output
from hpcclust.scaling.starter import JobFailed, Layout, Starter
from hpcclust.scaling.study import Profile, Study
from hpcclust.scaling.sweep import Sweep
from hpcclust.scaling.timings import label_conflicts, read_timings
from tests.ranks import hpcclust


def test_a_real_sweep_stores_each_ranks_costs_and_is_not_repeated(tmp_path):
    (tmp_path / "my.toml").write_text(
        'command = ["hcm", "-k", 3]\ngenerate = ["blobs"]\n'
        "profiles.workstation = {counted_ranks = [2, 3], counted_points_per_rank = [200]}"
    )
    job = hpcclust("sweep", "my.toml", "--only", "3x1", cwd=tmp_path)
    assert job.returncode == 0, job.stderr
    (run,) = read_timings(tmp_path / "timings.h5")
    assert (run.study, run.points, run.ranks) == ("my", 600, 3)
    assert run.oversubscribed == (run.cores < 3)
    assert list(run.costs) == ["startup", "read", "seed", "iterate", "write", "total"]
    assert run.costs["iterate"]["points"].tolist() == [200] * 3
    assert all(run.costs["iterate"][cost].min() > 0 for cost in run.costs["iterate"].dtype.names)
    assert "already holds" in hpcclust("sweep", "my.toml", "--only", "3x1", cwd=tmp_path).stdout
    assert hpcclust("sweep", "my.toml", "-o", "my.toml", "--overwrite", cwd=tmp_path).returncode == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my.toml", "timings.h5"]


def test_a_job_that_hangs_is_ended(tmp_path):
    launcher = tmp_path / "srun"
    launcher.write_text(f"#!{sys.executable}\nimport time; time.sleep(600)")
    launcher.chmod(0o755)
    with pytest.raises(JobFailed, match="not finished after"):
        Starter([str(launcher)]).run(Layout(2, 1), ["doctor"], timeout=0.1)


class Pretender(Starter):
    """Starts nothing. `labels(ranks)` gives a run's labels, or raises."""

    def __init__(self, labels):
        self.labels, self.started, self.points = labels, [], None

    def run(self, layout, arguments, timeout):
        if arguments[0] == "doctor":
            facts = dict.fromkeys(["host", "processor", "mpi", "versions"], "x")
            return json.dumps(
                facts | {"ranks": layout.ranks, "nodes": 1, "cores": 9, "oversubscribed": False}
            )
        if arguments[0] != "generate":
            self.started.append(layout.ranks)
            if arguments[1].exists():
                with h5py.File(arguments[1]) as file:
                    self.points = file["points"][:]
            with h5py.File(arguments[arguments.index("-o") + 1], "w") as file:
                file.update({"labels": self.labels(layout.ranks), "timings/total": np.ones(layout.ranks)})
                file.create_group("costs")
        return ""


def sweep(folder, labels, afresh=False, file=None):
    profile = Profile(ranks=(1, 2, 3), points=(2,), repeats=2)
    starter, output = Pretender(labels), Output(folder / "t.h5", overwrite=True)
    job = Sweep(Study("s", ("hcm",), ("blobs",), ("dbscan",), profile), starter, output, afresh, print)
    if file:
        job.use_file(file)
    job.run(profile.cases(9))
    return starter


def test_layouts_are_warmed_up_and_take_turns(tmp_path):
    assert sweep(tmp_path, lambda ranks: np.int8([0, 1])).started == [1, 2, 3] * 3
    runs = read_timings(tmp_path / "t.h5")
    assert [run.repeat for run in runs] == [0, 0, 0, 1, 1, 1]
    assert runs[0].labels_sha256 == hashlib.sha256(np.array([0, 1], "<i8")).hexdigest()
    assert not label_conflicts(runs)
    assert sweep(tmp_path, lambda ranks: [0, ranks // 3], afresh=True).started == [1, 2, 3] * 3
    assert label_conflicts(read_timings(tmp_path / "t.h5")) == [
        "s: 2 points on 3x1: the labels differ from those on 1x1"
    ]


def test_a_failure_is_recorded_and_only_it_is_run_again(tmp_path):
    def fail_on_two(ranks):
        if ranks == 2:
            raise JobFailed("node lost")
        return [0]

    sweep(tmp_path, fail_on_two)
    assert [run.error for run in read_timings(tmp_path / "t.h5")] == ["", "node lost", ""] * 2
    assert sweep(tmp_path, lambda ranks: [0]).started == [2, 2, 2]
    assert [run.error for run in read_timings(tmp_path / "t.h5")] == [""] * 6


def test_an_interrupted_sweep_resumes(tmp_path):
    countdown = iter(range(7, -1, -1))

    def interrupt_the_eighth(ranks):
        if not next(countdown):
            raise KeyboardInterrupt
        return [0]

    with pytest.raises(KeyboardInterrupt):
        sweep(tmp_path, interrupt_the_eighth)
    assert list(tmp_path.iterdir()) == [tmp_path / "t.h5"]
    assert sweep(tmp_path, lambda ranks: [0]).started == [2, 3, 2, 3]
    assert len(read_timings(tmp_path / "t.h5")) == 6


def test_a_users_file_gives_its_first_complete_rows(tmp_path):
    Path(tmp_path, "my power.txt").write_text("day;a;b\nMon;1.5;2\nTue;?;?\nWed;3.5;4\nThu;5.5;6\n")
    assert sweep(tmp_path, lambda ranks: [0], file=tmp_path / "my power.txt").points.tolist() == [
        [1.5, 2],
        [3.5, 4],
    ]
    assert {(run.study, run.command) for run in read_timings(tmp_path / "t.h5")} == {("s-my-power", "dbscan")}
