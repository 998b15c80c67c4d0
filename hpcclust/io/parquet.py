"""Parquet files. A rank decodes only the row groups that hold its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from hpcclust.arrays import Array, Floats
from hpcclust.errors import InputError
from hpcclust.io.messages import counted, listed, reading, row_name
from hpcclust.io.table import Column, Table, check_shape, make_column

_BATCH_VALUES = 2**18
_SAMPLE_ROWS = 500


@dataclass
class ParquetTable(Table):
    """A column of lists that are equally long, such as embeddings, counts as a column for each element."""

    lists: dict[str, range]
    """The positions in `columns` of each list's elements."""

    def numbers(self, rows: range, picks: Sequence[int], dtype: np.dtype[Any]) -> Iterator[Floats]:
        kind = pa.from_numpy_dtype(dtype)
        runs = [(name, list(run)) for name, run in groupby(picks, lambda pick: self.columns[pick].list_name)]
        for start, batch in self._batches(rows, picks):
            with reading(self.path, pa.ArrowException):
                parts = [
                    self._from_columns(batch, run, kind, start)
                    if name is None
                    else self._from_lists(batch, name, run, kind, start)
                    for name, run in runs
                ]
            yield np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.hstack(parts)

    def cells(self, picks: Sequence[int]) -> Iterator[list[pa.Array]]:
        return (self._cells(batch, picks, start) for start, batch in self._batches(range(self.n_rows), picks))

    def locate(self, row: int, pick: int) -> tuple[str, str]:
        _, batch = next(self._batches(range(row, row + 1), [pick]))
        ((cell,),) = self._cells(batch, [pick], row)
        return row_name(row), str(cell)[:60] if cell.is_valid else "null"

    def stores_apart(self, pick: int, others: Sequence[int]) -> bool:
        return self.columns[pick].list_name is None

    def _batches(self, rows: range, picks: Sequence[int]) -> Iterator[tuple[int, pa.RecordBatch]]:
        """The stored columns that hold the picked ones, in batches with their first rows."""
        names = list(dict.fromkeys(self.columns[pick].list_name or self.columns[pick].name for pick in picks))
        width = sum(len(self.lists.get(name, [name])) for name in names)
        # Each stored column costs a few microseconds in each batch, so many of them need long batches.
        size = max(256, _BATCH_VALUES * min(16, 1 + len(names) // 16) // width)
        with _open(self.path) as file:
            edges = [0, *accumulate(file.metadata.row_group(n).num_rows for n in range(file.num_row_groups))]
            groups = [
                n for n, (low, high) in enumerate(pairwise(edges)) if low < rows.stop and high > rows.start
            ]
            start = edges[groups[0]] if groups else 0
            for batch in file.iter_batches(size, groups, names, pa.cpu_count() > 1):
                if len(wanted := batch[max(0, rows.start - start) : rows.stop - start]):
                    yield max(start, rows.start), wanted
                start += len(batch)
                if start >= rows.stop:
                    return
        if rows:
            raise InputError(f"{self.path} is damaged: it claims {self.n_rows:,} rows, but holds {start:,}")

    def _from_columns(self, batch: pa.RecordBatch, picks: list[int], kind: pa.DataType, start: int) -> Floats:
        return _as_rows([self._cast(batch[self.columns[pick].name], kind, start, [pick]) for pick in picks])

    def _from_lists(
        self, batch: pa.RecordBatch, name: str, picks: list[int], kind: pa.DataType, start: int
    ) -> Floats:
        held = self.lists[name]
        values = self._cast(self._elements(batch, name, start), kind, start, held)
        # `to_numpy` would import pandas.
        rows: Array = (_as_rows([values]) if values.null_count else np.from_dlpack(values)).reshape(
            len(batch), len(held)
        )
        return rows if picks == list(held) else rows.take(np.subtract(picks, held.start), axis=1)

    def _cells(self, batch: pa.RecordBatch, picks: Sequence[int], start: int) -> list[pa.Array]:
        elements = {
            name: self._elements(batch, name, start) for name in self.lists.keys() & batch.schema.names
        }

        def cells_of(pick: int) -> pa.Array:
            name = self.columns[pick].list_name
            if name is None:
                return batch[self.columns[pick].name]
            return elements[name][pick - self.lists[name].start :: len(self.lists[name])]

        return [cells_of(pick) for pick in picks]

    def _elements(self, batch: pa.RecordBatch, name: str, start: int) -> pa.Array:
        """A column's lists end to end, with nulls for a list that is null."""
        lists, width = batch[name], len(self.lists[name])
        try:
            fixed = lists.cast(pa.list_(lists.type.value_field, width))
        except pa.ArrowInvalid:
            lengths = lists.value_lengths().to_pylist()
            row = next(row for row, length in enumerate(lengths) if length not in (width, None))
            raise InputError(
                f"{self.path}, {row_name(start + row)}, column {listed([name])}: the list has "
                f"{counted(lengths[row], 'value')}, not {width}; mend it, "
                "or leave the column out with --columns"
            ) from None
        if fixed.null_count:
            fixed = fixed.fill_null(pa.scalar([None] * width, fixed.type))
        return fixed.flatten()

    def _cast(self, column: pa.Array, kind: pa.DataType, first_row: int, picks: Sequence[int]) -> pa.Array:
        """`column` holds the values of these picks, row after row."""
        if column.type == kind:
            return column
        if pa.types.is_decimal(column.type):  # Only the way through text rounds to the nearest float.
            return column.cast(pa.string()).cast(kind)
        try:
            return column.cast(kind)
        except pa.ArrowInvalid:
            self.check_exact(column.fill_null(0).to_numpy().reshape(-1, len(picks)), first_row, picks)
            return column.cast(kind, safe=False)


def _as_rows(columns: list[pa.Array]) -> Floats:
    return pa.record_batch(columns, [""] * len(columns)).to_tensor(null_to_nan=True).to_numpy()


def inspect_parquet(path: Path) -> ParquetTable:
    with _open(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        if n_rows < 0 or n_rows != sum(
            file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)
        ):
            raise InputError(
                f"{path} is damaged: its row groups do not hold the {n_rows:,} rows that it claims"
            )
        if len(set(schema.names)) < len(schema):
            raise InputError(f"{path} has two columns of one name: {listed(schema.names)}")
        columns: list[Column] = []
        lists = {}
        for field in schema:
            if not _holds_number_lists(field.type):
                reason = "the row index" if field.name in index else ""
                columns.append(make_column(field.name, _number_type(field.type), reason))
            elif width := _usual_length(file, field):
                check_shape(path, n_rows, len(columns) + width)
                lists[field.name] = range(len(columns), len(columns) + width)
                columns += make_column(field.name, _number_type(field.type.value_type)).elements(width)
            else:
                columns.append(Column(field.name, None, "lists of unequal length"))
    return ParquetTable(path, columns, True, n_rows, True, lists)


def _holds_number_lists(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and _number_type(kind.value_type) is not None


def _usual_length(file: parquet.ParquetFile, field: pa.Field) -> int:
    """The length that most of a column's first lists have, or 0. A few odd ones are bad cells."""
    if pa.types.is_fixed_size_list(field.type):
        return field.type.list_size
    for batch in file.iter_batches(_SAMPLE_ROWS, columns=[field.name]):
        if lengths := batch[field.name].value_lengths().drop_null().to_pylist():
            length, count = Counter(lengths).most_common(1)[0]
            return length if count > len(lengths) / 2 else 0
    return 0


@contextmanager
def _open(path: Path) -> Iterator[parquet.ParquetFile]:
    with reading(path, pa.ArrowException, ValueError, KeyError), pa.OSFile(str(path)) as raw:
        # With a buffer, a row group is never in memory whole.
        yield parquet.ParquetFile(raw, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True)


def _number_type(kind: pa.DataType) -> np.dtype[Any] | None:
    if pa.types.is_floating(kind):
        return np.dtype(f"f{kind.byte_width}")
    return np.dtype(np.float64) if pa.types.is_integer(kind) or pa.types.is_decimal(kind) else None
