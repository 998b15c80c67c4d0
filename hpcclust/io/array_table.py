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
from hpcclust.arrays import Array, Floats
from hpcclust.io.table import Column, Table, make_column, row_name

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_BYTES = 4 * 2**20


class Place(NamedTuple):
    """Where a column is stored."""

    array: str
    field: str | None
    position: int
    """Among the values that the array, or the field, has in each row."""


@dataclass
class ArrayTable(Table):
    places: list[Place]

    @abstractmethod
    def open(self, name: str) -> AbstractContextManager[Any]:
        """A stored array, which has `shape` and `dtype` and gives its rows by slicing."""

    def read_into(self, array: Any, start: int, out: Floats) -> None:
        """Copy rows that need no conversion."""
        out[...] = array[start : start + len(out)]

    def unpack(self, name: str, stored: Array) -> Array:
        """The values that stored ones stand for; NaN where there is none."""
        return stored

    def is_plain(self, name: str) -> bool:
        """Whether `unpack` changes nothing."""
        return True

    def numbers(self, rows: range, picks: Sequence[int], dtype: np.dtype[Any]) -> Iterator[Floats]:
        out = np.empty((len(rows), len(picks)), dtype)
        for name, targets in self._by_array(picks).items():
            places = [self.places[picks[target]] for target in targets]
            with self.open(name) as array:
                whole = [place.position for place in places] == list(range(len(picks)))
                if (
                    whole
                    and array.dtype == dtype
                    and array.shape[1:] == out.shape[1:]
                    and self.is_plain(name)
                ):
                    self.read_into(array, rows.start, out)
                    continue
                for batch in batches(array, rows):
                    stored = array[batch]
                    part = out[batch.start - rows.start : batch.stop - rows.start]
                    for field, run in groupby(targets, lambda target: self.places[picks[target]].field):
                        columns = list(run)
                        values = _values(stored, field)[:, [self.places[picks[c]].position for c in columns]]
                        values = self.unpack(name, values)
                        self.check_exact(values, batch.start, [picks[column] for column in columns])
                        with np.errstate(over="ignore", invalid="ignore"):
                            part[:, columns] = values
        yield out

    def cells(self, picks: Sequence[int]) -> Iterator[list["pa.Array"]]:
        step = max(1, 8 * _BATCH_BYTES // (8 * len(picks)))
        for start in range(0, self.n_rows, step):
            found = {}
            for name, targets in self._by_array(picks).items():
                with self.open(name) as array:
                    parts = [
                        array[batch] for batch in batches(array, range(self.n_rows)[start : start + step])
                    ]
                stored = np.concatenate(parts)
                for target in targets:
                    _, field, index = self.places[picks[target]]
                    found[target] = _to_arrow(self.unpack(name, _values(stored, field)[:, index]))
            yield [found[target] for target in range(len(picks))]

    def locate(self, row: int, pick: int) -> tuple[str, str]:
        name, field, index = self.places[pick]
        with self.open(name) as array:
            return row_name(row), str(_values(array[row : row + 1], field)[0, index])

    def _by_array(self, picks: Sequence[int]) -> dict[str, list[int]]:
        targets: dict[str, list[int]] = {}
        for target, pick in enumerate(picks):
            targets.setdefault(self.places[pick].array, []).append(target)
        return targets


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


def _to_arrow(values: Array) -> "pa.Array":
    import pyarrow as pa

    if values.dtype.kind == "f":
        return pa.array(values.astype(float_type(values.dtype)), from_pandas=True)
    if values.dtype.kind in "biuM":
        return pa.array(values.astype(values.dtype.newbyteorder("=")))
    texts = [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values]
    return pa.array(texts, pa.string())
