"""What `doctor` looks at: MPI, its launchers, the cores and the kernel cache."""

import os
import socket
import sys
import textwrap
import uuid
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from hpcclust.errors import InputError
from hpcclust.io.messages import counted
from hpcclust.kernels.store import Entry, cache_folders
from hpcclust.parallel.launch import find_launcher, library_name, srun_plugin
from hpcclust.parallel.team import Team
from hpcclust.scaling.machine import Node, processor_name, survey_nodes, versions
from hpcclust.scaling.starter import JobFailed, Layout, Starter, installed_mpiexecs

_TRIAL_SECONDS = 30
_COMPILE_SECONDS = 900
_MOST_SHOWN = 8


class Finding(NamedTuple):
    what: str
    fix: str


@dataclass
class Checkup:
    facts: dict[str, Any] = field(default_factory=dict)
    lines: list[tuple[str, str]] = field(default_factory=list)
    """The facts for a reader, each under a heading."""
    problems: list[Finding] = field(default_factory=list)
    """These stop a parallel job."""
    advice: list[Finding] = field(default_factory=list)
    """These cost time, or are easy to trip over."""

    def as_dict(self) -> dict[str, Any]:
        findings = {"problems": self.problems, "advice": self.advice}
        return self.facts | {key: [finding._asdict() for finding in found] for key, found in findings.items()}

    def __str__(self) -> str:
        paragraphs = ["\n".join(f"{heading:<14}{text}" for heading, text in self.lines)]
        for kind, findings in (("Problem", self.problems), ("Advice", self.advice)):
            paragraphs += [f"{_wrap(kind, what)}\n{_wrap('Fix', fix)}" for what, fix in findings]
        return "\n\n".join(paragraphs + ["No problems found."] * (not self.problems))


def _wrap(heading: str, text: str) -> str:
    indents: dict[str, Any] = {"initial_indent": f"{heading:<14}", "subsequent_indent": " " * 14}
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False, **indents)


def check_up(team: Team, try_launchers: bool, compile_kernels: bool) -> Checkup:
    """Collective. Rank 0's is the one to show."""
    checkup = Checkup({"versions": versions(), "processor": processor_name(), "host": socket.gethostname()})
    checkup.lines.append(("Software", checkup.facts["versions"]))
    _check_mpi(checkup, try_launchers)
    _check_cores(checkup, survey_nodes(team))
    if compile_kernels:
        _compile(checkup, team)
    _check_cache(checkup, team)
    return checkup


def _check_mpi(checkup: Checkup, try_launchers: bool) -> None:
    try:
        library = checkup.facts["mpi"] = library_name()
    except InputError as error:
        checkup.facts["mpi"] = ""
        checkup.lines.append(("MPI library", "none"))
        what, _, fix = str(error).partition(". ")
        checkup.advice.append(Finding(f"Only one process can run, since {what}.", f"{fix}."))
        return
    checkup.lines.append(("MPI library", library))
    if launcher := find_launcher():
        # A job whose launcher does not match has been refused before it gets here.
        verdict = (
            "one rank cannot show whether it matches" if launcher.size == 1 else "it matches the library"
        )
        checkup.lines.append(("Launcher", f"{launcher.name}; {verdict}"))
    elif try_launchers:
        _try_launchers(checkup, library)
    from_package = Path(sys.prefix) != Path(sys.base_prefix) and any(Path(sys.prefix, "lib").glob("libmpi.*"))
    if from_package and "SLURM_JOB_ID" in os.environ and "MPI4PY_LIBMPI" not in os.environ:
        what = "This environment's own MPI wins over `module load`, and may not use the fast network."
        checkup.advice.append(
            Finding(what, "`pip uninstall mpich`, or set MPI4PY_LIBMPI to the cluster's libmpi.")
        )


def _try_launchers(checkup: Checkup, library: str) -> None:
    failures = {path: _trial(path) for path in installed_mpiexecs()}
    checkup.facts["launchers"] = {path: not failure for path, failure in failures.items()}
    for path, failure in failures.items():
        checkup.lines.append(
            ("Launcher", f"{path} {'fails' if failure else 'matches: it started two ranks'}")
        )
    working = [path for path, failure in failures.items() if not failure]
    other_ways = f"Load the module of {library}, or use `srun --mpi={srun_plugin(library)}` under SLURM."
    if not failures:
        checkup.advice.append(Finding("There is no mpiexec on the PATH.", other_ways))
    for path in (path for path in failures if path not in working):
        if working:
            fix = f"Use {working[0]}; to make it the default, put its folder first on the PATH."
            checkup.advice.append(Finding(f"{path} cannot start a job of {library}.", fix))
        else:
            checkup.problems.append(Finding(f"{path} cannot start a job: {failures[path]}", other_ways))


def _trial(mpiexec: str) -> str:
    """Why a job of two ranks fails, or nothing."""
    try:
        Starter([mpiexec]).describe(Layout(2, 1), _TRIAL_SECONDS)
    except JobFailed as failure:
        return str(failure)
    return ""


def _check_cores(checkup: Checkup, nodes: list[Node]) -> None:
    crowded = [node for node in nodes if node.threads > node.cores]
    ranks, cores = sum(len(node.seats) for node in nodes), sum(node.cores for node in nodes)
    checkup.facts |= {"ranks": ranks, "nodes": len(nodes), "cores": cores, "oversubscribed": bool(crowded)}
    checkup.facts["placement"] = [
        {"host": seat.host, "threads": seat.threads, "cores": _ranges(seat.cores)}
        for node in nodes
        for seat in node.seats
    ]
    checkup.lines.append(("Processor", checkup.facts["processor"]))
    checkup.lines += [("Node", _describe(node)) for node in nodes[:_MOST_SHOWN]]
    if len(nodes) > _MOST_SHOWN:
        checkup.lines.append(("", f"and more: {len(nodes)} nodes, {ranks} ranks and {cores} cores in all"))
    if crowded:
        node = crowded[0]
        what = f"{node.threads} threads share {counted(node.cores, 'core')} on {node.hosts[0]}."
        fix = "Start fewer ranks or threads, or give a rank more cores (`srun -c N`, `--bind-to none`)."
        checkup.advice.append(Finding(what, fix))
    elif "OMPI_COMM_WORLD_SIZE" in os.environ and nodes[0].cores < (os.cpu_count() or 1):
        what = f"The ranks may use {nodes[0].cores} of this node's {os.cpu_count()} cores."
        checkup.advice.append(
            Finding(what, "If the rest are yours, start more ranks or add `--bind-to none`.")
        )


def _describe(node: Node) -> str:
    threads = " or ".join(map(str, sorted({seat.threads for seat in node.seats})))
    sets = list(dict.fromkeys(_ranges(seat.cores) for seat in node.seats))
    binding = (
        f"free on cores {sets[0]}" if len(sets) == 1 else f"bound to cores {' | '.join(sets[:_MOST_SHOWN])}"
    )
    binding += " ..." * (len(sets) > _MOST_SHOWN)
    counts = f"{counted(len(node.seats), 'rank')} of {threads} thread{'s' * (threads != '1')}"
    return f"{', '.join(node.hosts)}: {counts} on {counted(node.cores, 'core')}, {binding}"


def _ranges(cores: frozenset[int]) -> str:
    """Such as "0-3,8"."""
    runs = [[core for _, core in run] for _, run in groupby(enumerate(sorted(cores)), lambda p: p[1] - p[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _compile(checkup: Checkup, team: Team) -> None:
    from hpcclust.scaling.rehearsal import rehearse

    rehearse(team)
    if team.size > 1:
        return
    if working := [path for path, works in checkup.facts.get("launchers", {}).items() if works]:
        Starter(working[:1]).run(Layout(2, 1), ["doctor", "--compile"], _COMPILE_SECONDS)
    else:
        what = "The few kernels that move points between ranks are not compiled."
        checkup.advice.append(Finding(what, "Run `hpcclust doctor --compile` on two ranks."))


def _check_cache(checkup: Checkup, team: Team) -> None:
    probe = Entry(team.broadcast(f"probe-{uuid.uuid4().hex}"), "")
    written = probe.write(bytes(1 << 16)) if team.rank == 0 else None
    is_writable = team.broadcast(written is not None)
    is_shared = not team.any(probe.read() is None)
    if written:
        written.unlink()
    folders = list(cache_folders())
    n_kernels = sum(len(list(folder.glob("*.nbc"))) for folder in folders)
    checkup.facts |= {"kernel_cache": written and str(written.parent), "compiled_kernels": n_kernels}
    place = written.parent if written else "nowhere to write"
    checkup.lines.append(("Kernel cache", f"{place}; {counted(n_kernels, 'kernel')} compiled"))
    move = "Set NUMBA_CACHE_DIR to a folder of your own that has room and that all nodes see."
    if not is_writable:
        checkup.advice.append(Finding("No cache folder can be written, so every job compiles again.", move))
    elif not is_shared:
        checkup.advice.append(
            Finding("The nodes do not share the kernel cache, so each compiles for itself.", move)
        )
    elif written and written.parent.name == f"hpcclust-{os.getuid()}":
        checkup.advice.append(Finding(f"{folders[0]} cannot be written, so the cache is temporary.", move))
    if is_writable and not n_kernels:
        checkup.advice.append(
            Finding("The first job will spend time compiling.", "Run `hpcclust doctor --compile`.")
        )
