"""Tables made of stored arrays: what npy, .bin and HDF5 files have in common."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hpcclust.algorithms.checks import float_type
from hpcclust.arrays import Array, Bools, Floats
from hpcclust.io.packing import Packing, with_gaps
from hpcclust.io.table import Column, Table, make_column, row_name

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_BYTES = 2**20
_STRETCH_VALUES = 2**21


class Place(NamedTuple):
    """Where a column is stored."""

    array: str
    field: str | None
    position: int
    """Among the values that the array, or the field, has in each row."""


class _Run(NamedTuple):
    """Picked columns that are neighbours in an array too, and so are copied together."""

    field: str | None
    positions: slice
    targets: slice


@dataclass
class ArrayTable(Table):
    places: list[Place]

    @abstractmethod
    def open(self, name: str) -> AbstractContextManager[Any]:
        """A stored array, which has `shape` and `dtype` and gives its rows by slicing."""

    @abstractmethod
    def read_into(self, array: Any, start: int, out: Floats) -> None:
        """Copy whole rows that need no conversion."""

    def packing(self, name: str) -> Packing:
        return Packing()

    def numbers(self, rows: range, picks: Sequence[int], dtype: np.dtype[Any]) -> Iterator[Floats]:
        out = np.empty((len(rows), len(picks)), dtype)
        for name, runs in self._runs(picks).items():
            packing = self.packing(name)
            with self.open(name) as array:
                is_whole = array.shape[1:] == out.shape[1:] and runs[0].positions == slice(0, len(picks))
                if is_whole and array.dtype == dtype and not packing.changes_values:
                    self.read_into(array, rows.start, out)
                    continue
                for batch in batches(array, rows):
                    stored, part = array[batch], out[batch.start - rows.start : batch.stop - rows.start]
                    for field, positions, targets in runs:
                        values, absent = packing.unpack(_values(stored, field)[:, positions])
                        present = values if absent is None else np.where(absent, 0, values)
                        self.check_exact(present, batch.start, picks[targets])
                        with np.errstate(over="ignore", invalid="ignore"):
                            part[:, targets] = with_gaps(values, absent)
        yield out

    def stream(self, picks: Sequence[int], dtype: np.dtype[Any]) -> Iterator[Floats]:
        for rows in self._stretches():
            yield from self.numbers(rows, picks, dtype)

    def cells(self, picks: Sequence[int]) -> Iterator[list["pa.Array"]]:
        for rows in self._stretches():
            found: list[Any] = [None] * len(picks)
            for name, runs in self._runs(picks).items():
                with self.open(name) as array:
                    stored = array[rows.start : rows.stop]
                for field, positions, targets in runs:
                    columns = _values(stored, field)[:, positions].T
                    found[targets] = [_to_arrow(*self.packing(name).unpack(column)) for column in columns]
            yield found

    def locate(self, row: int, pick: int) -> tuple[str, str]:
        name, field, position = self.places[pick]
        with self.open(name) as array:
            return row_name(row), as_text(_values(array[row : row + 1], field)[0, position])[:60]

    def _stretches(self) -> Iterator[range]:
        step = max(1, _STRETCH_VALUES // len(self.columns))
        return (range(start, min(start + step, self.n_rows)) for start in range(0, self.n_rows, step))

    def _runs(self, picks: Sequence[int]) -> dict[str, list[_Run]]:
        runs: dict[str, list[_Run]] = {}
        places = enumerate(self.places[pick] for pick in picks)
        for (name, field, shift), run in groupby(
            places, lambda item: (*item[1][:2], item[1].position - item[0])
        ):
            targets = [target for target, _ in run]
            first, stop = targets[0], targets[-1] + 1
            runs.setdefault(name, []).append(
                _Run(field, slice(first + shift, stop + shift), slice(first, stop))
            )
        return runs


def describe_array(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> list[tuple[Column, Place]]:
    """The columns of a 1-D or 2-D array, or of a 1-D array of records."""
    if dtype.names is None:
        titles = [name.rpartition("/")[2] or "0"] if len(shape) == 1 else map(str, range(shape[1]))
        return [(_column(title, dtype), Place(name, None, index)) for index, title in enumerate(titles)]
    return [
        (
            _column(f"{field}_{index}" if dtype[field].shape else field, dtype[field].base),
            Place(name, field, index),
        )
        for field in dtype.names
        for index in range(math.prod(dtype[field].shape))
    ]


def count_columns(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    if dtype.names is None:
        return math.prod(shape[1:])
    return sum(math.prod(dtype[field].shape) for field in dtype.names)


def _column(name: str, dtype: np.dtype[Any]) -> Column:
    return make_column(name, dtype if dtype.kind in "biuf" else None)


def batches(array: Any, rows: range) -> Iterator[slice]:
    """Slices of bounded size that end where chunks do, so that no chunk is decompressed twice."""
    chunk = (getattr(array, "chunks", None) or (1,))[0]
    row_bytes = array.dtype.itemsize * math.prod(array.shape[1:])
    step = chunk * max(1, _BATCH_BYTES // (chunk * max(1, row_bytes)))
    for start in range(rows.start - rows.start % step, rows.stop, step):
        yield slice(max(start, rows.start), min(start + step, rows.stop))


def _values(stored: Array, field: str | None) -> Array:
    values = np.asarray(stored if field is None else stored[field])
    return values.reshape(len(values), math.prod(values.shape[1:]))


def _to_arrow(values: Array, absent: Bools | None) -> "pa.Array":
    import pyarrow as pa

    if values.dtype.kind == "f":
        return pa.array(with_gaps(values, absent).astype(float_type(values.dtype)), from_pandas=True)
    if values.dtype.kind in "biu":
        return pa.array(values.astype(values.dtype.newbyteorder("=")), mask=absent)
    return pa.array(map(as_text, values), pa.string())


def as_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
