"""Whatever happens to one rank, the job ends."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.ranks import MPIEXEC, ROOT, hpcclust, launch

TIMED_OUT = 124


@pytest.fixture
def arguments(tmp_path):
    np.save(tmp_path / "points.npy", np.random.default_rng(0).random((300, 2)))
    return ["hcm", str(tmp_path / "points.npy"), "-k", "3", "-o", str(tmp_path / "result.h5")]


@pytest.mark.parametrize(
    ("fault", "rank", "phase", "status", "message"),
    [
        ("exception", 1, "iterate", 1, "ZeroDivisionError"),
        ("exception", 0, "write", 1, "ZeroDivisionError"),
        ("exit", 1, "read", 1, "SystemExit"),
        ("memory", 1, "read", 1, "rank 1: out of memory"),
        ("lone-refusal", 0, "read", 2, "error: only this rank saw it"),
        ("interrupt", 1, "read", 130, "rank 1: stopped by SIGINT"),
        ("terminate", 0, "write", 143, "rank 0: stopped by SIGTERM"),
        ("kill", 1, "seed", None, None),
        ("interrupt-kernel", 1, "read", None, None),
    ],
)
def test_a_fault_on_one_rank_ends_the_job(tmp_path, arguments, fault, rank, phase, status, message):
    job = launch(
        2, sys.executable, "-m", "tests.cli.faulty", fault, rank, phase, *arguments, cwd=ROOT, timeout=100
    )
    assert job.returncode not in (0, TIMED_OUT)
    if status:
        assert job.returncode == status
        assert job.stderr.count(message) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["points.npy"]


def test_ctrl_c_at_mpiexec_ends_the_job(tmp_path, arguments):
    command = [MPIEXEC, "-n", "2", sys.executable, "-m", "tests.cli.faulty", "stall", "1", "read", *arguments]
    job = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    try:
        assert job.stdout.readline().startswith("stalled")
        job.send_signal(signal.SIGINT)
        assert job.wait(30) != 0
    finally:
        job.terminate()
        job.communicate()
    assert not (tmp_path / "result.h5").exists()


def test_bad_input_on_the_last_rank_is_reported_once_by_the_console_script(tmp_path, arguments):
    np.save(tmp_path / "points.npy", np.r_[np.ones((299, 2)), [[np.nan, 0]]])
    job = hpcclust(*arguments, n_ranks=3)
    assert job.returncode == 2
    assert len(job.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"},
        {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "4", "PMIX_RANK": "0"},
    ],
    ids=["plain srun", "Open MPI's mpiexec"],
)
def test_a_launcher_of_another_mpi_is_refused(tmp_path, arguments, variables):
    job = hpcclust(*arguments, env=os.environ | variables)
    assert job.returncode == 2
    assert "cannot join them into one job" in job.stderr
    assert "srun --mpi=" in job.stderr
    assert not (tmp_path / "result.h5").exists()


def test_without_an_mpi_library_only_one_process_runs(arguments):
    no_mpi = os.environ | {"MPI4PY_LIBMPI": "absent.so"}
    launched = hpcclust(*arguments, n_ranks=2, env=no_mpi)
    assert launched.returncode == 2
    assert launched.stderr.count("hpcclust[mpich]") == 1
    assert hpcclust(*arguments, env=no_mpi | {"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}).returncode == 0
