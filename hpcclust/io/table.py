"""What every input format looks like to the rest of the program."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from hpcclust.arrays import Array, Floats
from hpcclust.errors import InputError
from hpcclust.io.messages import listed, row_name
from hpcclust.limits import MOST_COLUMNS, MOST_ROWS

if TYPE_CHECKING:
    import pyarrow as pa

_ID_NAME = re.compile(
    r"(?i:id|idx|index|row|rowid|row_?(n[or]|num|number|idx|index)|level_0"
    r"|unnamed: \d+|.*[ _.-]id)|.*[a-z]I[Dd]"
)


class Column(NamedTuple):
    name: str
    dtype: np.dtype[Any] | None
    """None if it does not hold numbers."""
    left_out: str = ""
    """Why it is not clustered unless it is asked for."""
    list_name: str | None = None
    """The name of the list or array of which it is one element."""

    def elements(self, count: int) -> list["Column"]:
        """The columns that stand for one whose cells are lists."""
        return [self._replace(name=f"{self.name}_{index}", list_name=self.name) for index in range(count)]


def make_column(name: str, dtype: np.dtype[Any] | None, left_out: str = "") -> Column:
    reason = "not numbers" if dtype is None else "row ids" if _ID_NAME.fullmatch(name) else ""
    return Column(name, dtype, left_out or reason)


BESIDE = "stored beside the points"
"""The reason for a column that can be asked for by name but is no part of the table proper."""


class NotSplittable(InputError):
    """Reading a part of a file has shown that it must be read from its start."""


@dataclass
class Table(ABC):
    """One input file. It holds no open file, so one rank can inspect it and send it to the others."""

    path: Path
    columns: list[Column]
    named: bool
    """Without names of their own, the columns are called 0, 1, ..."""
    n_rows: int
    """For text an estimate, which serves to divide the file."""
    splittable: bool
    is_text: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_shape(self.path, self.n_rows, len(self.columns))

    @abstractmethod
    def numbers(self, rows: range, picks: Sequence[int], dtype: np.dtype[Any]) -> Iterator[Floats]:
        """The picked columns in C-ordered batches of bounded size, with NaN for a missing value."""

    def fill(self, rows: range, picks: Sequence[int], out: Floats) -> Iterator[Floats]:
        """Put `numbers` in an array, giving its parts as they are completed. Not for text."""
        for batch in self.numbers(rows, picks, out.dtype):
            part, out = out[: len(batch)], out[len(batch) :]
            part[...] = batch
            yield part

    @abstractmethod
    def cells(self, picks: Sequence[int]) -> Iterator[list["pa.Array"]]:
        """The picked columns of all rows in batches, as they are stored: text stays text."""

    @abstractmethod
    def locate(self, row: int, pick: int) -> tuple[str, str]:
        """For a message: where a row stands, and one of its cells as it is stored."""

    def stores_apart(self, pick: int, others: Sequence[int]) -> bool:
        """Whether a column can be read without decoding the others."""
        return False

    def column_name(self, pick: int) -> str:
        return f"column {listed([self.columns[pick].name])}"

    def check_exact(self, values: Array, first_row: int, picks: Sequence[int]) -> None:
        """Refuse 64-bit integers that float64 would round, and so might make equal."""
        if values.dtype.kind not in "iu" or values.itemsize < 8 or not values.size:
            return
        if int(values.min()) >= -(2**53) and int(values.max()) <= 2**53:
            return
        with np.errstate(invalid="ignore"):
            rounded = np.argwhere(values.astype(np.float64).astype(values.dtype) != values)
        if len(rounded):
            row, column = rounded[0]
            raise InputError(
                f"{self.path}, {row_name(first_row + row)}, {self.column_name(picks[column])}: "
                f"no float holds {values[row, column]} exactly; subtract an offset from the column, "
                "or leave it out with --columns"
            )


def copy_columns(source: Array, target: Array) -> None:
    """`target[...] = source`, which NumPy does slowly for rows of a few values."""
    width, size = target.shape[1], target.itemsize
    if width > 1 and source.dtype == target.dtype and source.strides[1] == target.strides[1] == size:
        target.view(f"V{width * size}")[...] = source.view(f"V{width * size}")
    elif width <= 4 and not (source.flags.c_contiguous and target.flags.c_contiguous):
        for column in range(width):
            target[:, column] = source[:, column]
    else:
        target[...] = source


def check_shape(path: Path, n_rows: int, n_columns: int) -> None:
    if n_rows > MOST_ROWS:
        raise InputError(f"{path} claims {n_rows:,} rows; the limit is {MOST_ROWS:,}")
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"{path} has {n_columns:,} columns; the limit is {MOST_COLUMNS:,}. Each point must be a row"
        )
