"""Running the cases of a study, and storing each run as it ends."""

import hashlib
import re
import shlex
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcclust.io.inputs import read_points
from hpcclust.io.output import Output
from hpcclust.io.spec import InputSpec
from hpcclust.parallel.team import Team
from hpcclust.scaling.starter import JobFailed, Layout, Starter
from hpcclust.scaling.study import Case, Study
from hpcclust.scaling.timings import COST, Run, read_timings, write_timings

_WARM_UP = -1
_LABELS_AT_ONCE = 1 << 22
_MACHINE_FACTS = ("host", "processor", "nodes", "cores", "oversubscribed", "mpi", "versions")


class Sweep:
    """Unless `afresh`, the runs that the output holds are kept, and run again only if they failed."""

    def __init__(
        self, study: Study, starter: Starter, output: Output, afresh: bool, say: Callable[[str], None]
    ) -> None:
        self.runs = read_timings(output.path) if output.path.exists() and not afresh else []
        self._afresh = afresh
        self._study, self._starter, self._output, self._say = study, starter, output, say
        self._data = shlex.join(study.generate)
        self._given_points: Any = None
        self._machines: dict[Layout, dict[str, Any]] = {}

    def use_file(self, path: Path) -> int:
        """Take the first complete rows of a file in place of generated points. Returns how many it has."""
        with Team() as alone:
            block = read_points(alone, InputSpec((path,), drop_missing=True))
        name = f"{self._study.name}-{re.sub(r'[^A-Za-z0-9]+', '-', path.stem)}"[:100]
        self._study = replace(self._study, name=name, command=self._study.input_command)
        self._data = f"first rows of {path.name} (checksum {block.source.checksum[:12]})"
        self._given_points = block.points
        return len(block.points)

    def run(self, cases: Sequence[Case]) -> list[Run]:
        """The runs that this call made."""
        done = {_identity(run) for run in self.runs if not run.error}
        made = []
        for _, of_one_size in groupby(cases, lambda case: case.points):
            wanted = [self._blank(case, repeat) for case in of_one_size for repeat in self._repeats(case)]
            if missing := [run for run in wanted if _identity(run) not in done]:
                # Beside the output, because every node of a cluster must see it.
                with tempfile.TemporaryDirectory(prefix=".sweep-", dir=self._output.path.parent) as folder:
                    made += self._run_one_size(missing, Path(folder))
        return made

    def _repeats(self, case: Case) -> range:
        return range(self._study.profile.repeats if case.strong or case.weak else 1)

    def _blank(self, case: Case, repeat: int) -> Run:
        problem = self._study.name, shlex.join(self._study.command), self._data, case.points
        return Run(*problem, *case.layout, repeat, case.strong, case.weak, started="")

    def _run_one_size(self, runs: list[Run], folder: Path) -> list[Run]:
        timed = {_layout(run): run for run in runs if run.strong or run.weak}
        warm_ups = [replace(run, repeat=_WARM_UP) for run in timed.values()]
        # Layouts take turns, so that a slow spell of the machine falls on all of them.
        queue = warm_ups + sorted(runs, key=lambda run: run.repeat)
        errors: dict[Layout, str] = {}
        try:
            self._write_points(runs[0].points, max(timed, default=Layout(1, 1)), folder / "points.h5")
        except JobFailed as failure:
            errors = {_layout(run): f"generating the points: {failure}" for run in runs}
        for run in queue:
            run.started = datetime.now(UTC).isoformat(timespec="seconds")
            # A layout that has failed or timed out is left for the next sweep.
            run.error = errors.get(_layout(run)) or self._measure(run, folder)
            errors[_layout(run)] = run.error
            if run.repeat != _WARM_UP:
                self._record(run)
        return runs

    def _write_points(self, n_points: int, layout: Layout, path: Path) -> None:
        if self._given_points is None:
            self._start(
                layout, ["generate", *self._study.generate, "-n", str(n_points), "-o", path, "--quiet"]
            )
        else:
            with Output(path).open_hdf5() as file:
                file["points"] = self._given_points[:n_points]

    def _measure(self, run: Run, folder: Path) -> str:
        """Fill the run in, or return what went wrong."""
        layout, result = _layout(run), folder / "result.h5"
        command, *options = self._study.command
        try:
            if layout not in self._machines:
                self._machines[layout] = self._starter.describe(layout, self._study.profile.timeout_seconds)
            vars(run).update({name: self._machines[layout][name] for name in _MACHINE_FACTS})
            self._start(
                layout, [command, folder / "points.h5", *options, "-o", result, "--overwrite", "--quiet"]
            )
        except JobFailed as failure:
            return str(failure)
        with h5py.File(result, locking=False) as file:
            run.labels_sha256, run.costs = _hash_labels(file["labels"]), _read_costs(file)
        return ""

    def _start(self, layout: Layout, arguments: list[str | Path]) -> str:
        return self._starter.run(layout, arguments, self._study.profile.timeout_seconds)

    def _record(self, run: Run) -> None:
        if not self._afresh and self._output.path.exists():
            self.runs = read_timings(self._output.path)  # Another sweep may have added to it meanwhile.
        self._afresh = False
        self.runs = [*(other for other in self.runs if _identity(other) != _identity(run)), run]
        write_timings(self._output, self.runs)
        remark = " (more ranks or threads than cores: counts only)" * run.oversubscribed
        self._say(f"{run}: " + (f"failed, {run.error}" if run.error else f"{run.seconds:.3f} s{remark}"))


def _identity(run: Run) -> tuple[Any, ...]:
    return run.problem, run.ranks, run.threads, run.repeat, run.strong, run.weak


def _layout(run: Run) -> Layout:
    return Layout(run.ranks, run.threads)


def _hash_labels(labels: h5py.Dataset) -> str:
    digest = hashlib.sha256()
    for start in range(0, len(labels), _LABELS_AT_ONCE):
        digest.update(labels[start : start + _LABELS_AT_ONCE].astype("<i8"))
    return digest.hexdigest()


def _read_costs(result: h5py.File) -> dict[str, np.ndarray]:
    costs = {}
    for phase, seconds in result["timings"].items():
        costs[phase] = np.zeros(len(seconds), COST)
        for name, values in {"seconds": seconds, **result["costs"].get(phase, {})}.items():
            costs[phase][name] = values[:]
    return costs
