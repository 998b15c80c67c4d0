"""Starting hpcclust's own commands as new jobs, through mpiexec or srun."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from hpcclust.errors import InputError
from hpcclust.parallel.cgroups import cpu_quota
from hpcclust.parallel.cores import allowed_cores
from hpcclust.parallel.launch import library_name, srun_plugin

_SECONDS_TO_END = 10


class Layout(NamedTuple):
    ranks: int
    threads: int

    @property
    def cores(self) -> int:
        return self.ranks * self.threads

    def __str__(self) -> str:
        return f"{self.ranks}x{self.threads}"


class JobFailed(Exception):
    """Its message is the job's own account."""


class Starter:
    """`launcher` is mpiexec or srun with any options but the counts. Without one, only one rank can start."""

    def __init__(self, launcher: Sequence[str]) -> None:
        if launcher and not shutil.which(launcher[0]):
            raise InputError(f"the launcher {launcher[0]} was not found")
        self.launcher = list(launcher)

    def run(self, layout: Layout, arguments: Sequence[str | Path], timeout: float) -> str:
        """What `hpcclust ARGUMENTS` prints."""
        command = [*self._launch(layout), sys.executable, "-m", "hpcclust", *map(str, arguments)]
        command += ["--threads", str(layout.threads)]
        pipe = subprocess.PIPE
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, errors="replace")
        try:
            output, complaints = job.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise JobFailed(f"not finished after {timeout:g} s") from None
        finally:
            _end(job)
        if job.returncode:
            raise JobFailed(f"exit status {job.returncode}: {complaints.strip()[-2000:]}")
        return output

    def describe(self, layout: Layout, timeout: float) -> dict[str, Any]:
        """The facts of `doctor`, from the ranks: only they know the cores that the launcher gave them."""
        lines = self.run(layout, ["doctor", "--json", "--no-trial"], timeout).splitlines()
        answers = [json.loads(line) for line in lines if line.startswith("{")]
        if [facts["ranks"] for facts in answers] != [layout.ranks]:
            raise JobFailed(f"the launcher's processes do not form one job of {layout.ranks} ranks")
        return answers[0]

    def _launch(self, layout: Layout) -> list[str]:
        if not self.launcher:
            assert layout.ranks == 1
            return []
        options = ["-n", str(layout.ranks)]
        if Path(self.launcher[0]).name == "srun":
            options += ["--cpus-per-task", str(layout.threads), "--kill-on-bad-exit"]
            options += ["--overcommit"] * (layout.cores > available_cores())
        elif self._is_open_mpi and (layout.threads > 1 or layout.cores > available_cores() // 2):
            # It would bind all of a rank's threads to one core, and counts two hardware threads as one slot.
            options += ["--oversubscribe", "--bind-to", "none"]
        return self.launcher + options

    @cached_property
    def _is_open_mpi(self) -> bool:
        answer = subprocess.run([self.launcher[0], "--version"], capture_output=True, errors="replace")
        return "open-mpi" in answer.stdout


def _end(job: "subprocess.Popen[str]") -> None:
    job.terminate()  # A launcher passes this on to its ranks, which it could not do if killed.
    try:
        job.wait(_SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        job.kill()


def installed_mpiexecs() -> list[str]:
    """The one beside this Python, whose library mpi4py prefers, and then the one on the PATH."""
    found = (shutil.which("mpiexec", path=Path(sys.executable).parent), shutil.which("mpiexec"))
    return list({Path(path).resolve(): path for path in found if path}.values())


def default_launcher() -> list[str]:
    """srun inside a SLURM job, otherwise mpiexec; nothing if there is no MPI."""
    try:
        library = library_name()
    except InputError:
        return []
    if "SLURM_JOB_ID" in os.environ:
        return ["srun", f"--mpi={os.environ.get('SLURM_MPI_TYPE') or srun_plugin(library)}"]
    beside_python_first = installed_mpiexecs()
    return beside_python_first[-1:] if "MPI4PY_LIBMPI" in os.environ else beside_python_first[:1]


def available_cores() -> int:
    """Those of the SLURM job, otherwise those that this process may use."""
    if allocation := os.environ.get("SLURM_JOB_CPUS_PER_NODE"):  # Such as "32(x2),16".
        groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", allocation)
        return sum(int(cores) * int(nodes or 1) for cores, nodes in groups)
    return max(1, math.floor(min(len(allowed_cores()), cpu_quota())))
