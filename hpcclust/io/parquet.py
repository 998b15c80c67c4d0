"""Parquet files. A rank decodes only the row groups that hold its rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from hpcclust.arrays import Floats
from hpcclust.errors import InputError
from hpcclust.io.table import Table, listed, make_column, reading, row_name

_BATCH_VALUES = 2**18


@dataclass
class ParquetTable(Table):
    def numbers(self, rows: range, picks: Sequence[int], dtype: np.dtype[Any]) -> Iterator[Floats]:
        kind, start = pa.from_numpy_dtype(dtype), rows.start
        for columns in self._batches(rows, picks):
            with reading(self.path, pa.ArrowException):
                floats = [
                    self._cast(column, kind, start, pick) for column, pick in zip(columns, picks, strict=True)
                ]
                yield pa.record_batch(floats, [""] * len(picks)).to_tensor(null_to_nan=True).to_numpy()
            start += len(columns[0])

    def cells(self, picks: Sequence[int]) -> Iterator[list[pa.Array]]:
        return self._batches(range(self.n_rows), picks)

    def locate(self, row: int, pick: int) -> tuple[str, str]:
        (column,) = next(self._batches(range(row, row + 1), [pick]))
        return row_name(row), str(column[0])[:60] if column[0].is_valid else "null"

    def _batches(self, rows: range, picks: Sequence[int]) -> Iterator[list[pa.Array]]:
        names = [self.columns[pick].name for pick in picks]
        with _open(self.path) as file:
            edges = [0, *accumulate(file.metadata.row_group(n).num_rows for n in range(file.num_row_groups))]
            groups = [
                n for n, (low, high) in enumerate(pairwise(edges)) if low < rows.stop and high > rows.start
            ]
            start = edges[groups[0]] if groups else 0
            size = max(256, _BATCH_VALUES // len(picks))
            for batch in file.iter_batches(size, groups, list(dict.fromkeys(names)), pa.cpu_count() > 1):
                wanted = batch[max(0, rows.start - start) : rows.stop - start]
                start += len(batch)
                if len(wanted):
                    yield [wanted.column(name) for name in names]
                if start >= rows.stop:
                    return
        if rows:
            raise InputError(f"{self.path} is damaged: it claims {self.n_rows:,} rows, but holds {start:,}")

    def _cast(self, column: pa.Array, kind: pa.DataType, first_row: int, pick: int) -> pa.Array:
        if column.type == kind:
            return column
        if pa.types.is_decimal(column.type):  # Only the way through text rounds to the nearest float.
            return column.cast(pa.string()).cast(kind)
        try:
            return column.cast(kind)
        except pa.ArrowInvalid:
            self.check_exact(column.fill_null(0).to_numpy()[:, None], first_row, [pick])
            return column.cast(kind, safe=False)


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
        columns = [
            make_column(field.name, _number_type(field.type), "the row index" if field.name in index else "")
            for field in schema
        ]
    return ParquetTable(path, columns, True, n_rows, True)


@contextmanager
def _open(path: Path) -> Iterator[parquet.ParquetFile]:
    with reading(path, pa.ArrowException, ValueError, KeyError), pa.OSFile(str(path)) as raw:
        # With a buffer, a row group is never in memory whole.
        yield parquet.ParquetFile(raw, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True)


def _number_type(kind: pa.DataType) -> np.dtype[Any] | None:
    if pa.types.is_floating(kind):
        return np.dtype(f"f{kind.byte_width}")
    return np.dtype(np.float64) if pa.types.is_integer(kind) or pa.types.is_decimal(kind) else None
