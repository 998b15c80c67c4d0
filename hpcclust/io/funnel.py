"""Writing one HDF5 file from all ranks: rows stream to rank 0 in pieces of bounded size."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar, cast

import h5py
import numpy as np

from hpcclust.arrays import Array
from hpcclust.io.output import Output
from hpcclust.parallel.team import Team

Value = TypeVar("Value")

_PIECE_BYTES = 4 * 2**20


def claim_output(team: Team, path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> Output:
    """An `Output` that rank 0 has checked. Collective."""
    return on_first_rank(team, lambda: Output(path, overwrite, inputs))


def on_first_rank(team: Team, function: Callable[[], Value]) -> Value:
    """Call a function on rank 0 and give every rank its result, or its InputError. Collective."""
    with team.agreement():
        value = function() if team.rank == 0 else None
    return cast(Value, team.broadcast(value))


@contextmanager
def shared_hdf5(team: Team, output: Output) -> Iterator[h5py.File | None]:
    """The open file on rank 0, and None elsewhere. Collective; a failure to write is raised on all ranks."""
    with ExitStack() as stack:
        with team.agreement():
            file = stack.enter_context(output.open_hdf5()) if team.rank == 0 else None
        yield file
        with team.agreement():
            stack.close()


def write_rows(team: Team, dataset: h5py.Dataset | None, rows: Array, start: int = 0) -> None:
    """Store all ranks' rows, in rank order, from row `start` of rank 0's dataset. Collective."""
    edges = team.block_edges(len(rows))
    step = max(1, _PIECE_BYTES // (rows.itemsize * math.prod(rows.shape[1:])))
    if dataset is None:
        for first in range(0, len(rows), step):
            team.transfer({0: np.ascontiguousarray(rows[first : first + step])}, {})
        return
    dataset[start : start + len(rows)] = rows
    buffer = np.empty((step, *rows.shape[1:]), rows.dtype)
    for rank in range(1, team.size):
        for first in range(edges[rank], edges[rank + 1], step):
            piece = buffer[: edges[rank + 1] - first]
            team.transfer({}, {rank: piece})
            dataset[start + first : start + first + len(piece)] = piece
