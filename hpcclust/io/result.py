"""The result file: writing it from all ranks, and loading it. docs/files.md gives the layout."""

import json
import os
import platform
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from hpcclust import __version__
from hpcclust.arrays import Array, Floats, Ints
from hpcclust.errors import InputError
from hpcclust.io.funnel import shared_hdf5, write_rows
from hpcclust.io.hdf5_file import is_hdf5, open_dataset, open_hdf5
from hpcclust.io.output import Output
from hpcclust.io.source import Source
from hpcclust.io.spec import InputSpec
from hpcclust.parallel.meter import PhaseCost
from hpcclust.parallel.team import Team

if TYPE_CHECKING:
    from hpcclust.algorithms.standardize import Scaling
    from hpcclust.io.block import Block

DROPPED = -2
"""The label of a row that --drop-missing left out."""

_PER_ROW = {"labels": "i", "core": "b", "subclusters": "i"}
"""The arrays that have a value for each input row, and their kinds of type."""
_BATCH_ROWS = 2**20
_LIBRARIES = ("numpy", "numba", "h5py", "mpi4py", "pyarrow", "scipy")
_COSTS = [cost.name for cost in fields(PhaseCost) if cost.name != "seconds"]


@dataclass
class Outcome:
    """What an algorithm found."""

    labels: Ints
    """For the kept rows of this rank."""
    n_clusters: int
    per_row: Mapping[str, Array] = field(default_factory=dict)
    """More arrays like `labels`. A dropped row gets False or -2."""
    arrays: Mapping[str, Any] = field(default_factory=dict)
    """Small arrays, of which rank 0's are stored."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Numbers and strings, stored as root attributes."""
    summary: str = ""
    """What a command prints besides the counts of clusters and noise."""


def write_result(
    team: Team,
    output: Output,
    algorithm: str,
    parameters: Mapping[str, Any],
    block: "Block",
    outcome: Outcome,
    scaling: "Scaling | None",
    clock: Callable[[], tuple[float, float]],
) -> None:
    """Write a result, timing that as the phase `write`. `clock` gives startup and total. Collective."""
    with shared_hdf5(team, output) as file:
        with team.phase("write"):
            label_type = np.int32 if outcome.n_clusters < 2**31 else np.int64
            labels = outcome.labels.astype(label_type, copy=False)
            for name, values in {"labels": labels, **outcome.per_row}.items():
                shape = (block.source.n_rows, *values.shape[1:])
                dataset = None if file is None else file.create_dataset(name, shape, values.dtype)
                write_rows(team, dataset, block.expand(values, False if values.dtype == bool else DROPPED))
            if file is not None:
                file.update(outcome.arrays)
                if scaling is not None:
                    file.update({"scaling/mean": scaling.mean, "scaling/deviation": scaling.deviation})
                file.attrs.update(
                    outcome.attributes,
                    algorithm=algorithm,
                    n_clusters=outcome.n_clusters,
                    n_ranks=team.size,
                    n_threads=team.threads.count,
                    parameters=json.dumps(parameters, default=_plain),
                    input=json.dumps(_describe_source(block.source, output.path)),
                    versions=json.dumps(_versions()),
                )
        measured = team.gather_all((clock(), team.meter.phases))
        if file is not None:
            _store_timings(file, measured)


@dataclass(frozen=True)
class Result:
    """A stored result. Arrays with a value for each row are read when they are first used."""

    path: Path
    algorithm: str
    n_clusters: int
    parameters: dict[str, Any]
    attributes: dict[str, Any] = field(repr=False)
    """All root attributes, such as `n_ranks`, `objective` and `versions`."""
    source: Source = field(repr=False)
    """The input: its files (`source.spec.paths`), `columns`, `n_rows` and so on."""
    timings: dict[str, Floats] = field(repr=False)
    """Seconds on each rank, by phase."""
    datasets: tuple[str, ...]
    """The names that `read` takes."""

    def read(self, name: str, rows: range | None = None) -> Array:
        """A stored array, or some of its rows."""
        if name not in self.datasets:
            raise InputError(f"{self.path} has no /{name}; it is damaged, or a result of another kind")
        with open_dataset(self.path, name) as dataset:
            return dataset[() if rows is None else slice(rows.start, rows.stop)]

    def batches(self, name: str) -> Iterator[Array]:
        """An array that has a value for each row, in pieces of bounded size."""
        for start in range(0, self.source.n_rows, _BATCH_ROWS):
            yield self.read(name, range(start, start + _BATCH_ROWS))

    @cached_property
    def labels(self) -> Ints:
        """One for each input row: a cluster from 0, -1 for noise, -2 for a row that was left out."""
        return self.read("labels")

    @cached_property
    def core(self) -> Array | None:
        return self._optional("core")

    @cached_property
    def centers(self) -> Floats | None:
        return self._optional("centers")

    @cached_property
    def linkage(self) -> Floats | None:
        return self._optional("linkage")

    @cached_property
    def scaling(self) -> "Scaling | None":
        """What --standardize did to the points."""
        if "scaling/mean" not in self.datasets:
            return None
        from hpcclust.algorithms.standardize import Scaling

        return Scaling(self.read("scaling/mean"), self.read("scaling/deviation"))

    def _optional(self, name: str) -> Array | None:
        return self.read(name) if name in self.datasets else None


def load_result(path: str | os.PathLike[str]) -> Result:
    """Open a file that `hpcclust hcm`, `dbscan`, `chameleon` or `predict` wrote."""
    path = Path(path)
    if path.is_file() and not is_hdf5(path):
        raise InputError(f"{path} is not a result of hpcclust: it is not an HDF5 file")
    with open_hdf5(path) as file:
        if "algorithm" not in file.attrs or "labels" not in file:
            raise InputError(f"{path} is not a result of hpcclust: it has no /labels or no algorithm")
        attributes = {name: _plain(value) for name, value in file.attrs.items()}
        attributes |= {name: json.loads(attributes[name]) for name in ("parameters", "input", "versions")}
        source = _restore_source(attributes["input"], path)
        for name in _PER_ROW.keys() & file.keys():
            if (file[name].shape, file[name].dtype.kind) != ((source.n_rows,), _PER_ROW[name]):
                raise InputError(
                    f"{path} is damaged: /{name} is not one value for each of {source.n_rows:,} rows"
                )
        names: list[str] = []
        file.visit_links(names.append)
        groups = {name.rpartition("/")[0] for name in names}
        return Result(
            path,
            attributes["algorithm"],
            attributes["n_clusters"],
            attributes["parameters"],
            attributes,
            source,
            {phase: seconds[()] for phase, seconds in file["timings"].items()},
            tuple(name for name in names if name not in groups),
        )


def _store_timings(file: h5py.File, measured: list[tuple[tuple[float, float], dict[str, PhaseCost]]]) -> None:
    timings, costs = (file.create_group(name, track_order=True) for name in ("timings", "costs"))
    timings["startup"] = [startup for (startup, _), _ in measured]
    for phase in measured[0][1]:
        by_rank = [phases.get(phase, PhaseCost()) for _, phases in measured]
        timings[phase] = [cost.seconds for cost in by_rank]
        for name in _COSTS:
            costs[f"{phase}/{name}"] = [getattr(cost, name) for cost in by_rank]
    timings["total"] = [total for (_, total), _ in measured]


def _describe_source(source: Source, result: Path) -> dict[str, Any]:
    described = asdict(source)
    options = described.pop("spec")
    paths = [path.resolve() for path in options.pop("paths")]
    relative = [os.path.relpath(path, result.resolve().parent) for path in paths]
    return {"paths": list(map(str, paths)), "relative_paths": relative, **described, "options": options}


def _restore_source(described: dict[str, Any], result: Path) -> Source:
    """The input is looked for where it was, and else where it would be had it moved with the result."""
    paths = [Path(path) for path in described["paths"]]
    moved = [Path(os.path.normpath(result.resolve().parent / path)) for path in described["relative_paths"]]
    if not all(map(os.path.exists, paths)) and all(map(os.path.exists, moved)):
        paths = moved
    spec = InputSpec(tuple(paths), **described["options"])
    spec = replace(spec, columns=spec.columns and tuple(spec.columns))
    return Source(spec, **{item.name: described[item.name] for item in fields(Source) if item.name != "spec"})


def _versions() -> dict[str, str]:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"hpcclust": __version__, "python": platform.python_version(), **loaded}


def _plain(value: Any) -> Any:
    """A value as JSON and Python users take it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value
