import importlib
import json
import os
import pkgutil
import sys

from numba.extending import is_jitted

import hpcclust.kernels as kernels
from hpcclust.parallel.team import Team
from hpcclust.scaling.checkup import check_up
from hpcclust.scaling.machine import Node, Seat
from hpcclust.scaling.rehearsal import rehearse
from tests.ranks import MPIEXEC, hpcclust, launch


def test_under_a_launcher_it_describes_the_job():
    job = hpcclust("doctor", "--json", "--threads", 1000, n_ranks=2)
    facts = json.loads(job.stdout)
    assert (job.returncode, facts["ranks"], facts["nodes"], facts["oversubscribed"]) == (0, 2, 1, True)
    assert any("2000 threads share" in advice["what"] for advice in facts["advice"])


def test_alone_it_tries_each_mpiexec(tmp_path):
    """The stranger starts a process, but no MPI job."""
    stranger = tmp_path / "mpiexec"
    stranger.write_text(
        f"#!{sys.executable}\nimport os, sys\nif sys.argv[3:]: os.execv(sys.argv[3], sys.argv[3:])"
    )
    stranger.chmod(0o755)
    job = hpcclust("doctor", env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert job.returncode == 0
    assert f"{MPIEXEC} matches" in job.stdout and f"{stranger} fails" in job.stdout


def test_without_mpi_or_a_usable_cache_it_gives_the_fixes():
    job = hpcclust("doctor", env=os.environ | {"MPI4PY_LIBMPI": "absent.so", "NUMBA_CACHE_DIR": os.devnull})
    assert job.returncode == 0
    assert "hpcclust[mpich]" in job.stdout and "Set NUMBA_CACHE_DIR" in job.stdout


def test_with_no_launcher_that_works_it_is_a_problem(monkeypatch):
    monkeypatch.setattr("hpcclust.scaling.checkup.library_name", lambda: "Open MPI 5")
    monkeypatch.setattr("hpcclust.scaling.checkup.installed_mpiexecs", lambda: ["false"])
    (problem,) = check_up(Team(), try_launchers=True, compile_kernels=False).problems
    assert "srun --mpi=pmix" in problem.fix


def test_cores_are_limited_by_binding_and_by_quota():
    assert Node([Seat("a", "k", frozenset({core}), 9, 4) for core in (0, 0, 1)]).cores == 2
    assert Node([Seat(host, "k", frozenset(range(64)), 1.5, 1) for host in "aab"]).cores == 3


def variants_after_rehearsal(comm):
    with Team(comm, n_threads=1) as team:
        rehearse(team)
    names = [module.name for module in pkgutil.walk_packages(kernels.__path__, "hpcclust.kernels.")]
    members = [member for name in names for member in vars(importlib.import_module(name)).values()]
    return {kernel.__name__: len(kernel.signatures) for kernel in members if is_jitted(kernel)}


def test_compiling_ahead_reaches_every_kernel(on_ranks):
    on_ranks.stop()  # Other tests have left their kernels loaded in the ranks.
    first, second = on_ranks(2, variants_after_rehearsal)
    assert [name for name in first if not first[name] + second[name]] == []


def test_cached_kernels_load_without_numbas_linear_algebra():
    """A kernel that calls NumPy's helpers can bring in SciPy's BLAS: a quarter of a short command."""
    program = "import sys; from hpcclust.scaling.rehearsal import *; rehearse(Team()); print(*sys.modules)"
    launch(None, sys.executable, "-c", program, check=True)  # Fills the cache.
    modules = launch(None, sys.executable, "-c", program, check=True).stdout.split()
    assert "numba" in modules and "numba.np.arraymath" not in modules
