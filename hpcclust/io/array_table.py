"""Tables made of stored arrays: what npy, .bin and HDF5 files have in common."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from hpcclust.algorithms.checks import float_type
from hpcclust.arrays import Array, Bools, Floats
from hpcclust.io.messages import row_name
from hpcclust.io.packing import Packing, with_gaps
from hpcclust.io.table import Column, Table, copy_columns, make_column

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_BYTES = 2**23
_STRETCH_VALUES = 2**21


class Strip(NamedTuple):
    """Values of one type that lie side by side in each row: a whole array, or fields of its records."""

    field: str | None
    """The first of the fields."""
    dtype: np.dtype[Any]
    width: int

    def of(self, stored: Array) -> Array:
        """As a view of shape (rows, width)."""
        if self.field is None or self.dtype.hasobject:
            return (stored if self.field is None else stored[self.field]).reshape(len(stored), self.width)
        first = stored[self.field]
        return as_strided(first, (len(first), self.width), (first.strides[0], first.itemsize))


class Place(NamedTuple):
    """Where a column is stored."""

    array: str
    strip: Strip
    position: int


class _Run(NamedTuple):
    """Picked columns that are neighbours in a strip too, and so are copied together."""

    strip: Strip
    positions: slice
    targets: slice


@dataclass
class ArrayTable(Table):
    places: list[Place]

    @abstractmethod
    def open(self, name: str) -> AbstractContextManager[Any]:
        """A stored array, which has `shape` and `dtype` and gives its rows by slicing."""

    @abstractmethod
    def read_into(self, array: Any, start: int, out: Array) -> None:
        """Copy rows to an array of the same type."""

    def packing(self, name: str) -> Packing:
        return Packing()

    def fill(self, rows: range, picks: Sequence[int], out: Floats) -> Iterator[Floats]:
        by_array = self._runs(picks)
        for number, (name, runs) in enumerate(by_array.items(), 1):
            packing = self.packing(name)
            with self.open(name) as array:
                as_stored = None if packing.is_scaled else _as_stored_rows(out, array, runs[0])
                for batch in batches(array, rows):
                    part = slice(batch.start - rows.start, batch.stop - rows.start)
                    if as_stored is None:
                        self._convert(array[batch], batch.start, packing, runs, picks, out[part])
                    else:
                        self.read_into(array, batch.start, as_stored[part])
                        if (absent := packing.unpack(out[part])[1]) is not None:
                            out[part][absent] = np.nan
                    if number == len(by_array):
                        yield out[part]

    def numbers(self, rows: range, picks: Sequence[int], dtype: np.dtype[Any]) -> Iterator[Floats]:
        for stretch in self._stretches(rows):
            yield from self.fill(stretch, picks, np.empty((len(stretch), len(picks)), dtype))

    def cells(self, picks: Sequence[int]) -> Iterator[list["pa.Array"]]:
        for rows in self._stretches(range(self.n_rows)):
            found: list[Any] = [None] * len(picks)
            for name, runs in self._runs(picks).items():
                with self.open(name) as array:
                    stored = array[rows.start : rows.stop]
                for strip, positions, targets in runs:
                    columns = strip.of(stored)[:, positions].T
                    found[targets] = [_to_arrow(*self.packing(name).unpack(column)) for column in columns]
            yield found

    def stores_apart(self, pick: int, others: Sequence[int]) -> bool:
        return all(self.places[other].array != self.places[pick].array for other in others)

    def locate(self, row: int, pick: int) -> tuple[str, str]:
        name, strip, position = self.places[pick]
        with self.open(name) as array:
            return row_name(row), as_text(strip.of(array[row : row + 1])[0, position])[:60]

    def _convert(
        self,
        stored: Array,
        first_row: int,
        packing: Packing,
        runs: list[_Run],
        picks: Sequence[int],
        out: Floats,
    ) -> None:
        for strip, positions, targets in runs:
            values, absent = packing.unpack(strip.of(stored)[:, positions])
            present = values if absent is None else np.where(absent, 0, values)
            self.check_exact(present, first_row, picks[targets])
            with np.errstate(over="ignore", invalid="ignore"):
                copy_columns(with_gaps(values, absent), out[:, targets])

    def _stretches(self, rows: range) -> Iterator[range]:
        step = max(1, _STRETCH_VALUES // len(self.columns))
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def _runs(self, picks: Sequence[int]) -> dict[str, list[_Run]]:
        def run_of(target: int) -> tuple[str, Strip, int]:
            name, strip, position = self.places[picks[target]]
            return name, strip, position - target

        runs: dict[str, list[_Run]] = {}
        for (name, strip, shift), run in groupby(range(len(picks)), run_of):
            targets = list(run)
            first, stop = targets[0], targets[-1] + 1
            runs.setdefault(name, []).append(
                _Run(strip, slice(first + shift, stop + shift), slice(first, stop))
            )
        return runs


def describe_array(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> list[tuple[Column, Place]]:
    """The columns of a 1-D or 2-D array, or of a 1-D array of records."""
    if dtype.names is None:
        strip = Strip(None, dtype, math.prod(shape[1:]))
        return [(_column(str(index), dtype), Place(name, strip, index)) for index in range(strip.width)]
    columns: list[Column] = []
    for field in dtype.names:
        column = _column(field, dtype[field].base)
        columns += column.elements(math.prod(dtype[field].shape)) if dtype[field].shape else [column]
    places = [Place(name, strip, index) for strip in _strips(dtype) for index in range(strip.width)]
    return list(zip(columns, places, strict=True))


def _strips(records: Any) -> list[Strip]:
    strips: list[Strip] = []
    end = None
    for field in records.names:
        kind, offset = records.fields[field][:2]
        strip = Strip(field, kind.base, math.prod(kind.shape))
        if offset == end and strip.dtype == strips[-1].dtype and strip.dtype.kind in "biuf":
            strips[-1] = strips[-1]._replace(width=strips[-1].width + strip.width)
        else:
            strips.append(strip)
        end = offset + kind.itemsize
    return strips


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


def _as_stored_rows(out: Floats, array: Any, run: _Run) -> Array | None:
    """A view of `out` in the array's own type, if the array's rows are those of `out` byte for byte."""
    width, row_bytes = out.shape[1], array.dtype.itemsize * math.prod(array.shape[1:])
    if run.strip.dtype == out.dtype and run.targets == slice(0, width) and row_bytes == width * out.itemsize:
        return out.view(array.dtype).reshape(len(out), *array.shape[1:])
    return None


def _to_arrow(values: Array, absent: Bools | None) -> "pa.Array":
    import pyarrow as pa

    if values.dtype.kind == "f":
        return pa.array(with_gaps(values, absent).astype(float_type(values.dtype)), from_pandas=True)
    if values.dtype.kind in "biu":
        return pa.array(values.astype(values.dtype.newbyteorder("=")), mask=absent)
    return pa.array(map(as_text, values), pa.string())


def as_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
