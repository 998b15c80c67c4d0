"""Joining the MPI job that a launcher started, and leaving it without a hang. Imports nothing heavy."""

import atexit
import ctypes
import os
import re
import shutil
import subprocess
import sys
import time
import warnings
from array import array
from dataclasses import dataclass
from typing import Any, NoReturn

from hpcclust.errors import InputError

# Innermost first: an mpiexec inside a SLURM job inherits SLURM's variables.
_LAUNCHERS = (
    ("Open MPI's mpiexec", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("a PMI launcher (MPICH's mpiexec or srun --mpi=pmi2)", "PMI_RANK", "PMI_SIZE"),
    ("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_RANKS_WITHOUT_SIZE = ("PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID")
_POLL_SECONDS = 0.002


@dataclass(frozen=True)
class Launcher:
    """What the environment says about the program that started this process."""

    name: str
    rank: int
    size: int | None


def find_launcher() -> Launcher | None:
    if (
        "SLURM_PTY_PORT" in os.environ
        and os.isatty(0)
        and os.environ.get("SLURM_TASK_PID") != str(os.getpid())
    ):
        return None  # Typed at the prompt of `srun --pty bash`, whose other tasks do not run it.
    for name, rank, size in _LAUNCHERS:
        if rank in os.environ and size in os.environ:
            return Launcher(name, int(os.environ[rank]), int(os.environ[size]))
    for rank in _RANKS_WITHOUT_SIZE:
        if rank in os.environ:
            return Launcher(f"a launcher that sets {rank}", int(os.environ[rank]), None)
    return None


def is_first_process() -> bool:
    """Whether this process speaks for the job before MPI has started."""
    launcher = find_launcher()
    return launcher is None or launcher.rank == 0


def load_mpi() -> Any:
    """The module `mpi4py.MPI`, with MPI not yet started."""
    import mpi4py

    mpi4py.rc(initialize=False, finalize=True)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            "no MPI library could be loaded. On a cluster, `module load` its MPI; "
            "on a workstation, `pip install 'hpcclust[mpich]'`"
        ) from error
    return MPI


def library_name() -> str:
    """The MPI library that mpi4py loads, such as "MPICH 5.0.2"."""
    vendor, version = load_mpi().get_vendor()
    return f"{vendor} {'.'.join(map(str, version))}"


def srun_plugin(library: str) -> str:
    """The value of `srun --mpi` that usually suits a library."""
    return "pmix" if library.startswith("Open MPI") else "pmi2"


def join_world() -> Any:
    """The communicator of all the launcher's processes, or None for a process that runs alone."""
    launcher = find_launcher()
    if launcher is None or launcher.size == 1:
        return None
    mpi = load_mpi()
    if _would_abort_on_start(mpi):
        raise _mismatch(launcher)
    with warnings.catch_warnings(action="ignore"):  # mpi4py's own word on a mismatch, once a rank.
        mpi.Init_thread(mpi.THREAD_FUNNELED)
    if mpi.COMM_WORLD.Get_size() == 1 and (launcher.size or launcher.rank):
        raise _mismatch(launcher)
    if _is_pmi2_step():
        _end_step_if_killed()
    return mpi.COMM_WORLD


def _would_abort_on_start(mpi: Any) -> bool:
    """Some mismatches end the process inside MPI_Init, so they must be seen beforehand."""
    vendor, offers_pmix = mpi.get_vendor()[0], "PMIX_RANK" in os.environ
    if vendor == "MPICH" and offers_pmix and "PMI_RANK" not in os.environ:
        return not hasattr(ctypes.CDLL(mpi.__file__), "PMIx_Init")
    if (
        vendor == "Open MPI"
        and not offers_pmix
        and "SLURM_STEP_ID" in os.environ
        and shutil.which("ompi_info")
    ):
        components = subprocess.run(["ompi_info"], capture_output=True, text=True).stdout
        return not re.search(r"MCA pmix: (s1|s2|cray) ", components)
    return False


def _is_pmi2_step() -> bool:
    under_mpiexec = "MPI_LOCALNRANKS" in os.environ
    return {"PMI_RANK", "SLURM_STEP_ID", "SLURM_JOB_ID"} <= os.environ.keys() and not under_mpiexec


def _end_step_if_killed() -> None:
    """Unlike other launchers, `srun --mpi=pmi2` leaves the ranks waiting for one that was killed."""
    step = f"{os.environ['SLURM_JOB_ID']}.{os.environ['SLURM_STEP_ID']}"
    # The pipe closes without a line only if this process never reaches its exit handlers.
    script = 'read -r line || scancel --signal=KILL "$0"'
    guard = subprocess.Popen(["sh", "-c", script, step], stdin=subprocess.PIPE)
    atexit.register(guard.communicate, b"finished\n")


def _mismatch(launcher: Launcher) -> InputError:
    library = library_name()
    return InputError(
        f"{launcher.name} started these processes, but the MPI library, {library}, cannot join them into "
        f"one job. Start them with that library's own mpiexec or with `srun --mpi={srun_plugin(library)}`, "
        "or set MPI4PY_LIBMPI to the launcher's libmpi. `hpcclust doctor` shows what is installed"
    )


def lowest_failed_rank(world: Any, failed: bool, patience: float) -> int | None:
    """Meet the other ranks at the end of the job; None if none failed. Collective.

    A rank that failed waits only `patience` seconds, then raises TimeoutError: the others may be
    waiting for it in another collective.
    """
    mpi = load_mpi()
    lowest = array("q", [world.rank if failed else world.size])
    request = world.Iallreduce(mpi.IN_PLACE, lowest, mpi.MIN)
    deadline = time.monotonic() + patience
    while not request.Test():
        if failed and time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(_POLL_SECONDS)
    return lowest[0] if lowest[0] < world.size else None


def abort(world: Any, status: int) -> NoReturn:
    """End every rank now, whatever its threads are doing."""
    sys.stderr.flush()
    if world is not None:
        time.sleep(0.2)  # A launcher drops the output that it has not yet forwarded.
        world.Abort(status)
    os._exit(status)
