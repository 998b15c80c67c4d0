"""The checkpoint of an HCM fit. docs/hcm.md gives the layout."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py

from hpcclust.algorithms.hcm.types import Run
from hpcclust.errors import InputError
from hpcclust.io.funnel import claim_output, on_first_rank
from hpcclust.io.hdf5_file import is_hdf5, open_hdf5
from hpcclust.io.output import check_version
from hpcclust.parallel.team import Team

_KIND = "hcm checkpoint"


class Suspended(Exception):
    """Raised on every rank once a fit that was asked to stop has been saved."""


class Checkpoint:
    """A `Saver` that saves after the first sweep, then every `interval` seconds, and when asked to stop.

    Creating it checks the file against `parameters`, and is collective. `data` must name the points
    before the fit starts.
    """

    def __init__(
        self,
        team: Team,
        path: Path,
        parameters: Mapping[str, Any],
        interval: float,
        must_stop: Callable[[], bool],
        inputs: Iterable[Path] = (),
    ) -> None:
        self.data: Mapping[str, Any] = {}
        self._team, self._parameters, self._interval, self._must_stop = team, parameters, interval, must_stop
        self._output = claim_output(team, path, overwrite=True, inputs=inputs)
        self._next_save = time.monotonic()
        self._stored_data, self.run, self._best = on_first_rank(team, self._read)

    def restore(self) -> tuple[Run | None, Run | None]:
        if self.run:
            self._compare(self._stored_data, self.data, "other data")
        return self.run, self._best

    def is_due(self) -> bool:
        return self._must_stop() or (self._team.rank == 0 and time.monotonic() >= self._next_save)

    def save(self, run: Run, best: Run | None) -> None:
        on_first_rank(self._team, lambda: self._write(run, best))
        self._next_save = time.monotonic() + self._interval
        if self._team.any(self._must_stop()):
            raise Suspended(run.place)

    def _write(self, run: Run, best: Run | None) -> None:
        with self._output.open_hdf5() as file:
            file.attrs.update(kind=_KIND, parameters=json.dumps(self._parameters), data=json.dumps(self.data))
            for name, saved in {"run": run, "best": best}.items():
                if saved:
                    group = file.create_group(name)
                    group.attrs.update(
                        number=saved.number, measured=saved.measured, stop_reason=saved.stop_reason
                    )
                    group.create_dataset("centers", data=saved.centers, fletcher32=True)
                    group.create_dataset("history", data=saved.history, fletcher32=True)

    def _read(self) -> tuple[Mapping[str, Any], Run | None, Run | None]:
        path = self._output.path
        if not path.exists():
            return {}, None, None
        foreign = InputError(f"{path} exists and is not an HCM checkpoint; choose another name")
        if not is_hdf5(path):
            raise foreign
        with open_hdf5(path) as file:
            if str(file.attrs.get("kind")) != _KIND:
                raise foreign
            check_version(path, int(file.attrs["format_version"]))
            self._compare(json.loads(file.attrs["parameters"]), self._parameters, "other parameters")
            best = _read_run(file["best"]) if "best" in file else None
            return json.loads(file.attrs["data"]), _read_run(file["run"]), best

    def _compare(self, stored: Mapping[str, Any], given: Mapping[str, Any], what: str) -> None:
        for name, value in given.items():
            if stored.get(name) != value:
                raise InputError(
                    f"{self._output.path} is a checkpoint for {what}: {name} was {stored.get(name)} "
                    f"and is now {value}; delete it or choose another name to start afresh"
                )


def _read_run(group: h5py.Group) -> Run:
    number, measured, reason = (group.attrs[name] for name in ("number", "measured", "stop_reason"))
    return Run(int(number), group["centers"][:], group["history"][:].tolist(), float(measured), reason)
