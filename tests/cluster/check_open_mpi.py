"""The system's Open MPI, in place of the environment's MPICH."""

import sys
from pathlib import Path

import numpy as np
import pytest

from hpcclust.io.result import load_result
from hpcclust.scaling.timings import read_timings
from tests.cluster.conftest import ALGORITHMS
from tests.ranks import MPIEXEC, hpcclust, launch

OPEN_MPIEXEC = ["mpiexec.openmpi", "--oversubscribe", "--bind-to", "none"]
COMMAND = [sys.executable, "-m", "hpcclust"]
OVER_2_GIB = """
from mpi4py import MPI
from tests.parallel.test_link import move_in_pieces
assert move_in_pieces(MPI.COMM_WORLD, 2_700_000) > 2**31
"""


@pytest.mark.parametrize("name", ALGORITHMS)
def test_labels_are_those_of_one_process(open_mpi, points, labels_alone, name):
    job = launch(None, *OPEN_MPIEXEC, "-n", 3, *COMMAND, name, points, *ALGORITHMS[name], "-o", "r.h5")
    assert job.returncode == 0, job.stderr
    assert load_result("r.h5").attributes["n_ranks"] == 3
    np.testing.assert_array_equal(load_result("r.h5").labels, labels_alone[name])


@pytest.mark.parametrize("fault", ["exception", "kill", "interrupt", "interrupt-kernel", "lone-refusal"])
def test_a_fault_on_one_rank_ends_the_job(open_mpi, points, fault):
    faulty = [sys.executable, "-m", "tests.cli.faulty", fault, 1, "iterate"]
    job = launch(None, *OPEN_MPIEXEC, "-n", 2, *faulty, "hcm", points, "-k", 3, "-o", "r.h5", timeout=60)
    assert job.returncode not in (0, 124)
    assert not Path("r.h5").exists()


@pytest.mark.parametrize("library", ["MPICH", "Open MPI"])
def test_the_other_librarys_mpiexec_is_refused(open_mpi, monkeypatch, points, library):
    if library == "MPICH":
        monkeypatch.delenv("MPI4PY_LIBMPI")
    launcher = OPEN_MPIEXEC if library == "MPICH" else [MPIEXEC]
    job = launch(None, *launcher, "-n", 2, *COMMAND, "hcm", points, "-k", 3, "-o", "r.h5")
    assert job.returncode == 2
    assert job.stderr.count(f"the MPI library, {library}") == 1
    assert not Path("r.h5").exists()


def test_a_sweep_gives_threads_their_cores(open_mpi):
    Path("s.toml").write_text(
        'command = ["hcm", "-k", 3]\ngenerate = ["blobs"]\n'
        "profiles.workstation = {ranks = [2], threads = [2], points = [1000], repeats = 1}"
    )
    job = hpcclust("sweep", "s.toml", "--launcher", OPEN_MPIEXEC[0])
    assert job.returncode == 0, job.stderr
    assert [(run.mpi[:8], run.oversubscribed) for run in read_timings(Path("timings.h5"))] == [
        ("Open MPI", False)
    ] * 2


@pytest.mark.parametrize("library", ["MPICH", "Open MPI"])
def test_exchanges_over_2_gib(request, library):
    """Needs about 12 GB of memory."""
    if library == "Open MPI":
        request.getfixturevalue("open_mpi")
    launcher = OPEN_MPIEXEC if library == "Open MPI" else [MPIEXEC]
    job = launch(None, *launcher, "-n", 2, sys.executable, "-m", "mpi4py", "-c", OVER_2_GIB)
    assert job.returncode == 0, job.stderr
