"""Every script in jobs/, on a real SLURM."""

import csv
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from hpcclust.io.result import load_result
from tests.cluster.conftest import ALGORITHMS
from tests.cluster.slurm import private_slurm, slurm, wait_until
from tests.ranks import ROOT, hpcclust, launch

COMMAND = [sys.executable, "-m", "hpcclust"]
CHECKPOINT = ["--checkpoint", "saved.h5", "--checkpoint-every", 0.5]


@pytest.fixture(scope="module")
def jobs():
    """A copy of jobs/ in a folder with a space in its name, and a cluster to submit them to."""
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        folder.chmod(0o755)  # Munge insists that everyone can reach its socket.
        scripts = shutil.copytree(ROOT / "jobs", folder / "my jobs")
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("HPCCLUST_SITE", str(scripts / "site.sh"))
        patch.setenv("HPCCLUST_VENV", sys.prefix)
        with private_slurm(folder):
            yield scripts


class Job:
    def __init__(self, *words):
        self.id = slurm("sbatch", "--parsable", "--output=job.log", *words)

    def __getitem__(self, field):
        return re.search(rf"\b{field}=(\S+)", slurm("scontrol", "show", "job", self.id))[1]

    def end(self):
        """Its state, exit status and number of restarts."""
        wait_until(lambda: not slurm("squeue", "--noheader"), 600)
        return self["JobState"], self["ExitCode"], int(self["Restarts"])

    def warn(self):
        """As SLURM does before the time limit."""
        slurm("scancel", "--batch", "--signal=USR1", self.id)


def log():
    return Path("job.log").read_text()


def long_fit(points, n_init):
    return ["hcm", points, "-k", 200, "--tol", 0, "--n-init", n_init]


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize(
    ("script", "options", "layout"),
    [
        ("cluster.sbatch", ["--nodes=2", "--ntasks=3"], (3, 1)),
        ("hybrid.sbatch", ["--cpus-per-task=2"], (2, 2)),
    ],
)
def test_one_run(jobs, points, labels_alone, name, script, options, layout):
    result = "a 'result' `touch evaluated`.h5"
    job = Job(*options, jobs / script, name, points, *ALGORITHMS[name], "-o", result)
    assert job.end() == ("COMPLETED", "0:0", 0), log()
    attributes = load_result(result).attributes
    assert (attributes["n_ranks"], attributes["n_threads"]) == layout
    np.testing.assert_array_equal(load_result(result).labels, labels_alone[name])
    assert not Path("evaluated").exists()


def test_one_run_under_open_mpi(jobs, points, labels_alone, open_mpi, monkeypatch):
    monkeypatch.setenv("SLURM_MPI_TYPE", "pmix")
    job = Job("--ntasks=3", jobs / "cluster.sbatch", "dbscan", points, *ALGORITHMS["dbscan"], "-o", "r.h5")
    assert job.end() == ("COMPLETED", "0:0", 0), log()
    np.testing.assert_array_equal(load_result("r.h5").labels, labels_alone["dbscan"])


def test_bad_input_fails_the_job_with_status_2(jobs):
    job = Job("--ntasks=2", jobs / "cluster.sbatch", "hcm", "absent.h5", "-k", 2, "-o", "r.h5")
    assert job.end() == ("FAILED", "2:0", 0)
    assert log().count("absent.h5") == 1


@pytest.mark.parametrize(
    ("library", "plugin"), [("MPICH", "none"), ("MPICH", "pmix"), ("Open MPI", "none"), ("Open MPI", "pmi2")]
)
def test_the_wrong_plugin_is_refused(jobs, points, request, library, plugin):
    if library == "Open MPI":
        request.getfixturevalue("open_mpi")
    job = launch(None, "srun", f"--mpi={plugin}", "-n2", *COMMAND, "hcm", points, "-k", 2, "-o", "r.h5")
    assert job.returncode == 2
    assert job.stderr.count(f"the MPI library, {library}") == 1
    assert not Path("r.h5").exists()


@pytest.mark.parametrize("fault", ["exception", "kill"])
def test_a_fault_on_one_rank_ends_a_plain_step(jobs, points, fault):
    faulty = [sys.executable, "-m", "tests.cli.faulty", fault, 1, "iterate"]
    job = launch(None, "srun", "--mpi=pmi2", "-N2", *faulty, "hcm", points, "-k", 2, "-o", "r.h5", timeout=60)
    assert job.returncode not in (0, 124)


def test_a_warned_job_resumes_to_the_same_result(jobs, points):
    job = Job("--ntasks=2", jobs / "cluster.sbatch", *long_fit(points, 100), *CHECKPOINT, "-o", "resumed.h5")
    wait_until(Path("saved.h5").exists)
    job.warn()
    assert job.end() == ("COMPLETED", "0:0", 1), log()
    assert "Resuming" in log()
    assert hpcclust(*long_fit(points, 100), "-o", "whole.h5").returncode == 0
    for name in ("labels", "centers"):
        assert load_result("resumed.h5").read(name).tobytes() == load_result("whole.h5").read(name).tobytes()


def test_the_time_limit_requeues_a_bounded_number_of_times(jobs, points, monkeypatch):
    monkeypatch.setenv("HPCCLUST_MOST_REQUEUES", "1")
    limit = ["--ntasks=2", "--time=2", "--signal=B:USR1@80"]
    job = Job(*limit, jobs / "cluster.sbatch", *long_fit(points, 10**6), *CHECKPOINT, "-o", "r.h5")
    wait_until(lambda: Path("job.log").exists() and "Resuming" in log())
    job.warn()
    assert job.end() == ("FAILED", "75:0", 1), log()
    assert "Not requeueing" in log()


@pytest.mark.parametrize(("options", "state"), [([], "CANCELLED"), (["--signal=USR1"], "FAILED")])
def test_scancel_saves_and_never_requeues(jobs, points, options, state):
    job = Job("--ntasks=2", jobs / "cluster.sbatch", *long_fit(points, 10**6), *CHECKPOINT, "-o", "r.h5")
    wait_until(Path("saved.h5").exists)
    slurm("scancel", *options, job.id)
    assert job.end()[::2] == (state, 0), log()
    assert "hpcclust: saved" in log()


def test_a_warning_does_not_stop_a_run_without_a_checkpoint(jobs, points):
    job = Job("--ntasks=2", jobs / "cluster.sbatch", *long_fit(points, 100), "-o", "r.h5")
    wait_until(lambda: slurm("squeue", "--noheader", "--steps", "--format=%j").count("hpcclust"))
    job.warn()
    assert job.end() == ("COMPLETED", "0:0", 0), log()


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_study_is_a_set_of_jobs_and_a_report(jobs, name):
    small = "[profiles.small]\nranks = [1, 2, 6, 64]\nthreads = [2]\npoints = [3000]\nrepeats = 1\n"
    study, folder = Path("my studies", f"{name}.toml"), Path("100%j $(touch evaluated)")
    study.parent.mkdir()
    study.write_text((ROOT / "experiments" / study.name).read_text() + small)
    submission = launch(None, jobs / "submit-study.sh", study, folder, "--profile", "small")
    assert submission.returncode == 0, submission.stderr
    assert "Left out 64x1" in submission.stderr
    wait_until(lambda: not slurm("squeue", "--noheader"), 600)
    rows = list(csv.DictReader((folder / "report" / "table.csv").read_text().splitlines()))
    assert {f"{row['ranks']}x{row['threads']}" for row in rows} == {"1x1", "2x1", "1x2", "6x1"}
    assert 'class="warning"' not in (folder / "report" / "report.html").read_text()
    assert len(list(folder.glob("*.log"))) == 5
    assert not Path("evaluated").exists()
