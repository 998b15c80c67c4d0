"""The timings file: a table of runs, and a table of their costs by phase and rank."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

import h5py
import numpy as np

from hpcclust.arrays import Array
from hpcclust.errors import InputError
from hpcclust.io.output import Output, check_version
from hpcclust.parallel.meter import PhaseCost
from hpcclust.scaling.study import NAME

COST = np.dtype([(cost.name, cost.type) for cost in fields(PhaseCost)])
_KIND = "timings"


@dataclass
class Run:
    study: str
    command: str
    data: str
    points: int
    ranks: int
    threads: int
    repeat: int
    strong: bool
    weak: bool
    started: str
    host: str = ""
    processor: str = ""
    nodes: int = 0
    cores: int = 0
    oversubscribed: bool = False
    mpi: str = ""
    versions: str = ""
    labels_sha256: str = ""
    error: str = ""
    costs: dict[str, Array] = field(default_factory=dict, repr=False)
    """For each phase in order, one `COST` a rank. A failed run has none."""

    @property
    def problem(self) -> tuple[str, str, str, int]:
        """Runs of one problem must give the same labels."""
        return self.study, self.command, self.data, self.points

    @property
    def seconds(self) -> float:
        """The slowest rank's `total`."""
        return float(self.costs["total"]["seconds"].max())

    def __str__(self) -> str:
        return f"{self.study}: {self.points:,} points on {self.ranks}x{self.threads}"


_COLUMNS = [column.name for column in fields(Run) if column.name != "costs"]


def label_conflicts(runs: Iterable[Run]) -> list[str]:
    """A sentence for each layout whose labels differ from those of the first run of its problem."""
    first: dict[tuple[str, str, str, int], Run] = {}
    conflicts = [
        f"{run}: the labels differ from those on {reference.ranks}x{reference.threads}"
        for run in runs
        if not run.error
        if (reference := first.setdefault(run.problem, run)).labels_sha256 != run.labels_sha256
    ]
    return list(dict.fromkeys(conflicts))


def write_timings(output: Output, runs: Sequence[Run]) -> None:
    blocks = [(row, phase, costs) for row, run in enumerate(runs) for phase, costs in run.costs.items()]
    lengths = [len(costs) for *_, costs in blocks]
    costs = np.concatenate([np.empty(0, COST), *(costs for *_, costs in blocks)])
    columns = {f"runs/{name}": _column([getattr(run, name) for run in runs]) for name in _COLUMNS}
    columns["costs/run"] = np.repeat(np.array([row for row, *_ in blocks], np.int64), lengths)
    columns["costs/phase"] = np.repeat(_column([phase for _, phase, _ in blocks]), lengths)
    columns["costs/rank"] = np.concatenate([np.arange(length) for length in [0, *lengths]])
    columns |= {f"costs/{name}": costs[name] for name in COST.names or ()}
    with output.open_hdf5() as file:
        file.attrs["kind"] = _KIND
        for name, values in columns.items():
            file.create_dataset(name, data=values, compression="gzip", shuffle=True, fletcher32=True)


def _column(values: list) -> Array:
    """Text gets a fixed width, since HDF5 compresses no other."""
    if values and isinstance(values[0], str):
        encoded = [value.encode(errors="replace") for value in values]
        return np.array(encoded, h5py.string_dtype(length=max(1, *map(len, encoded))))
    return np.array(values)


def read_timings(path: Path) -> list[Run]:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        with h5py.File(path, locking=False) as file:
            if file.attrs.get("kind") != _KIND:
                raise ValueError("it was not written by `hpcclust sweep`")
            check_version(path, int(file.attrs["format_version"]))
            return _read_runs(file)
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError) as error:
        raise InputError(f"{path} cannot be read as a timings file: {error}") from error


def _read_runs(file: h5py.File) -> list[Run]:
    stored = [file["runs"][name] for name in _COLUMNS]
    columns = [(column.asstr() if column.dtype.kind == "S" else column)[:].tolist() for column in stored]
    runs = [Run(*row) for row in zip(*columns, strict=True)]
    table = file["costs"]
    rows, phases = table["run"][:], table["phase"][:]
    costs = np.empty(len(rows), COST)
    for name in COST.names or ():
        costs[name] = table[name][:]
    for start in np.flatnonzero(table["rank"][:] == 0):
        run = runs[rows[start]]
        run.costs[phases[start].decode()] = costs[start : start + run.ranks]
    for run in runs:
        if not NAME.fullmatch(run.study):
            raise ValueError(f"{run.study!r} cannot be the name of a study")
        if not run.error and "total" not in run.costs:
            raise ValueError(f"it holds no times for {run}")
    return runs
