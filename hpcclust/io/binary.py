"""Files that hold one array after a header: NumPy's .npy and the .bin of PDSDBSCAN."""

import math
import tokenize
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy

from hpcclust.arrays import Array
from hpcclust.errors import InputError
from hpcclust.io.array_table import ArrayTable, count_columns, describe_array
from hpcclust.io.messages import reading
from hpcclust.io.table import check_shape, copy_columns

_LONGEST_HEADER = 2**22
"""Room for the names of as many fields as there may be columns."""
_HEADER_ERRORS = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError)


class StoredArray(NamedTuple):
    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]


class MappedArray:
    """Maps the file anew for each slice: pages that stayed mapped would count as the process's memory."""

    def __init__(self, stored: StoredArray) -> None:
        self._stored = stored
        self.shape, self.dtype = stored.shape, stored.dtype

    def __getitem__(self, key: Any) -> Array:
        path, offset, shape, dtype, order = self._stored
        with reading(path, ValueError):
            return np.asarray(np.memmap(path, dtype, "r", offset, shape, order)[key])


@dataclass
class BinaryTable(ArrayTable):
    stored: StoredArray

    @contextmanager
    def open(self, name: str) -> Iterator[MappedArray]:
        yield MappedArray(self.stored)

    def read_into(self, array: Any, start: int, out: Array) -> None:
        if self.stored.order == "F":
            copy_columns(array[start : start + len(out)], out)
            return
        with reading(self.path), self.path.open("rb") as file:
            file.seek(self.stored.offset + start * out[:1].nbytes)
            if file.readinto(out.view(np.uint8).data) != out.nbytes:
                raise InputError(f"{self.path} was cut short while it was being read")


def binary_table(stored: StoredArray) -> BinaryTable:
    path, _, shape, dtype, _ = stored
    if len(shape) not in ((1,) if dtype.names else (1, 2)):
        raise InputError(f"{path} holds an array of shape {shape}; points need the shape (rows, columns)")
    check_shape(path, shape[0], count_columns(shape, dtype))
    described = describe_array("", shape, dtype)
    columns, places = [column for column, _ in described], [place for _, place in described]
    return BinaryTable(path, columns, bool(dtype.names), shape[0], True, places, stored)


def inspect_npy(path: Path) -> StoredArray:
    with reading(path, *_HEADER_ERRORS), path.open("rb") as file:
        version = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(file, _LONGEST_HEADER)
        offset = file.tell()
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled Python objects, which are never loaded; save it as numbers, "
            "with numpy.save(name, array.astype(float))"
        )
    if dtype.kind == "c":
        raise InputError(f"{path} holds complex numbers; save their real and imaginary parts as columns")
    stored = _checked(StoredArray(path, offset, shape, dtype, "F" if by_column else "C"))
    if version > (2, 0):  # Its field names are UTF-8, for which NumPy has no public header reader.
        with reading(path, *_HEADER_ERRORS):
            return stored._replace(dtype=npy.open_memmap(path, "r", max_header_size=_LONGEST_HEADER).dtype)
    return stored


def inspect_bin(path: Path) -> StoredArray:
    with reading(path):
        shape = tuple(np.fromfile(path, "<i4", 2).tolist())
    if len(shape) < 2:
        raise InputError(f"{path} is cut short: a .bin file starts with two int32, its rows and columns")
    return _checked(StoredArray(path, 8, shape, np.dtype("<f4"), "C"))


def write_npy(file: IO[bytes], n_rows: int, batches: Iterable[Array]) -> None:
    """Write a 1-D array that comes in batches of one type."""
    for number, batch in enumerate(batches):
        if number == 0:
            header = npy.header_data_from_array_1_0(batch) | {"shape": (n_rows,)}
            npy.write_array_header_2_0(file, header)
        file.write(batch.data)


def _checked(stored: StoredArray) -> StoredArray:
    path, offset, shape, dtype, _ = stored
    claimed, held = math.prod(shape) * dtype.itemsize, path.stat().st_size - offset
    if claimed != held or min(shape, default=0) < 0:
        cause = "is cut short or damaged" if claimed > held else "holds more than one array, or is damaged"
        raise InputError(
            f"{path} {cause}: its header claims {dtype} values of shape {shape}, "
            f"which take {claimed:,} bytes, but {held:,} follow"
        )
    return stored
