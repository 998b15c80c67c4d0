"""Delimited text. PyArrow parses it, a chunk at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hpcclust.arrays import Floats
from hpcclust.errors import InputError
from hpcclust.io.messages import counted
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import Table
from hpcclust.io.text_cells import MISSING, is_missing, is_number, is_word
from hpcclust.io.text_file import Chunk
from hpcclust.io.text_layout import Layout, settle_layout

_BLOCK_BYTES = 2**19
"""What one of the parser's threads takes."""


@dataclass
class TextTable(Table):
    layout: Layout
    size: int
    is_text = True

    def numbers(self, rows: range, picks: Sequence[int], dtype: np.dtype[Any]) -> Iterator[Floats]:
        for chunk in self._chunks(rows):
            for batch in self._parse(chunk, picks, pa.float64()).to_batches():
                if batch.num_rows:
                    yield batch.to_tensor(null_to_nan=True).to_numpy()

    def cells(self, picks: Sequence[int]) -> Iterator[list[pa.Array]]:
        for chunk in self._chunks(range(self.n_rows)):
            table = self._parse(chunk, picks, pa.string())
            if table.num_rows:
                yield table.combine_chunks().to_batches()[0].columns

    def locate(self, row: int, pick: int) -> tuple[str, str]:
        for chunk in self._chunks(range(self.n_rows)):
            n_rows = self._parse(chunk, [pick], pa.string()).num_rows
            if row < n_rows:
                before, cells = next(islice(self.layout.dialect.records(chunk.data), row, None))
                return f"line {self.layout.file.line_at(chunk.offset) + before}", cells[pick][:60]
            row -= n_rows
        raise InputError(f"{self.path} changed while it was being read")

    def _chunks(self, rows: range) -> Iterator[Chunk]:
        """The estimated rows stand for an equal part of the bytes."""
        file, dialect, start = self.layout.file, self.layout.dialect, self.layout.start
        if len(rows) == self.n_rows:
            return dialect.rows(file, start, None)

        def edge(row: int) -> int:
            return file.next_line(start + (self.size - start) * row // self.n_rows) if row else start

        return dialect.rows(file, edge(rows.start), edge(rows.stop))

    def _parse(self, chunk: Chunk, picks: Sequence[int], kind: pa.DataType) -> pa.Table:
        names = [str(position) for position in range(len(self.columns))]
        picked = [names[pick] for pick in picks]
        parsing = csv.ParseOptions(
            delimiter=self.layout.dialect.separator, newlines_in_values=chunk.spans_lines
        )
        converting = csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(picked, kind),
            include_columns=picked,
            null_values=MISSING,
            decimal_point=self.layout.decimal,
        )

        def parse(data: bytes, block_size: int) -> pa.Table:
            reading = csv.ReadOptions(
                use_threads=pa.cpu_count() > 1, block_size=block_size, column_names=names
            )
            return csv.read_csv(pa.BufferReader(data), reading, parsing, converting)

        try:
            return parse(chunk.data, max(_BLOCK_BYTES, 64 * math.ceil(self.layout.row_bytes)))
        except pa.ArrowInvalid:
            pass  # The parser takes no row longer than a block, and no spaces around a missing value.
        try:
            return parse(self.layout.dialect.trim(chunk.data), len(chunk.data))
        except pa.ArrowInvalid as error:
            problem = self._find_problem(chunk, picks if kind == pa.float64() else [])
            raise InputError(f"{self.path}, {problem or error}") from error

    def _find_problem(self, chunk: Chunk, picks: Sequence[int]) -> str | None:
        first_line, decimal = self.layout.file.line_at(chunk.offset), self.layout.decimal
        for before, cells in self.layout.dialect.records(chunk.data):
            line = f"line {first_line + before}"
            if len(cells) != len(self.columns):
                text = self.layout.dialect.separator.join(cells)[:60]
                return f"{line} has {counted(len(cells), 'cell')}, not {len(self.columns)}: {text!r}"
            for pick in picks:
                cell = cells[pick]
                if is_missing(cell) or is_number(cell, decimal):
                    continue
                if is_number(cell):
                    remedy = f"the decimal mark is taken to be {decimal!r}; set it with --decimal"
                elif is_word(cell):
                    remedy = "mend the cell, or leave the column out with --columns"
                else:
                    remedy = "write it like -1234.5, with no thousands marks, units or brackets"
                return f"{line}, {self.column_name(pick)}: {cell[:60]!r} is not a number; {remedy}"
        return None


def inspect_text(path: Path, spec: InputSpec, gzipped: bool) -> TextTable:
    layout = settle_layout(path, spec, gzipped)
    size = layout.file.estimate_size()
    n_rows = max(1, round((size - layout.start) / layout.row_bytes))
    splittable = not gzipped and layout.file.encoding is None
    return TextTable(path, layout.columns, layout.named, n_rows, splittable, layout, size)
