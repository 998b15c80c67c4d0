"""Settling a text table's separator, header and columns from its first rows."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcclust.errors import InputError
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import Column, check_shape, make_column
from hpcclust.io.text_cells import (
    decimal_mark,
    is_missing,
    is_number,
    is_number_column,
    means_number,
)
from hpcclust.io.text_dialect import COMMENT, Dialect
from hpcclust.io.text_file import TextFile
from hpcclust.io.text_header import find_header
from hpcclust.io.text_sample import Row, Sample, take_sample

_SEPARATORS = "\t;|, "
"""In order of preference: a comma or a space is the likelier to stand inside a cell."""
_SAMPLE_ROWS = 500


class Layout(NamedTuple):
    file: TextFile
    dialect: Dialect
    decimal: str
    columns: list[Column]
    named: bool
    start: int
    """The offset after the header."""
    row_bytes: float


def settle_layout(path: Path, spec: InputSpec, gzipped: bool) -> Layout:
    sample = take_sample(path, spec, gzipped)
    separator = spec.separator
    if hint := re.fullmatch(rb'"?sep=([\t;|, ])"?\s*', b"".join(sample.lines[:1])):  # As Excel reads it.
        separator = separator or hint[1].decode()
        sample = sample._replace(start=sample.offset(1), lines=sample.lines[1:])
    comment = COMMENT if _has_plain_rows(sample) else rf"{COMMENT}(?![^\s#])"
    dialect = Dialect(separator or _choose_separator(sample, comment, spec.decimal), comment)
    rows = sample.rows(dialect, _SAMPLE_ROWS)
    if not rows:
        raise InputError(f"{path} has no rows")
    width = _common_width(rows[1:] + rows[:1] * (len(rows) != 2))
    check_shape(path, 0, width)
    names, first_line = find_header(sample, dialect, rows, width, spec.header)
    body = [row.cells for row in rows if row.line >= first_line and len(row.cells) == width]
    if not body:
        raise InputError(f"{path} has no rows below its header")
    columns = _describe_columns(names, body, sample.is_whole and len(rows) < _SAMPLE_ROWS)
    if columns[0].dtype is None:  # Such a row may well start with "#", as a colour or an id does.
        ends = r" \t" if dialect.separator == " " else re.escape(dialect.separator)
        dialect = replace(dialect, comment=rf"{COMMENT}(?!(?!\s)(?:[^{ends}\n]*+[{ends}]){{{width - 1}}})")
    numbers = [cell for row in body for cell, column in zip(row, columns, strict=True) if column.dtype]
    row_lengths = [len(sample.lines[row.line]) for row in rows[-len(body) :]]
    return Layout(
        sample.file,
        dialect,
        spec.decimal or decimal_mark(numbers),
        columns,
        names is not None,
        sample.offset(first_line),
        sum(row_lengths) / len(row_lengths),
    )


def _has_plain_rows(sample: Sample) -> bool:
    """False where all rows but a header start with "#" and a word, which makes them no comments."""
    plain = (line for line in sample.lines if line.strip() and not re.match(COMMENT.encode(), line))
    first_two = list(islice(plain, 2))
    has_numbers = any(
        means_number(cell) for line in first_two for cell in re.split(r"[\s;|,]", line.decode())
    )
    return len(first_two) == 2 or has_numbers


def _choose_separator(sample: Sample, comment: str, decimal: str | None) -> str:
    text = b"".join(sample.lines)

    def merit(separator: str) -> tuple[bool, ...]:
        rows = sample.rows(Dialect(separator, comment), 40)
        width = _common_width(rows)
        cells = [cell for row in rows if len(row.cells) == width for cell in row.cells[:200]]
        has_numbers = any(map(means_number, cells))
        is_regular = sum(len(row.cells) == width for row in rows[-20:]) >= 0.9 * len(rows[-20:])
        is_clean = not any(map(_holds_numbers, cells))
        return has_numbers and width > 1, is_clean and has_numbers, is_regular, width > 1

    present = [mark for mark in _SEPARATORS if mark.encode() in text or (mark == " " and b"\t" in text)]
    if decimal == "," and b'"' not in text:
        present = [mark for mark in present if mark != ","]
    return max(present, key=merit, default=";")


def _holds_numbers(cell: str) -> bool:
    """Whether it looks like several cells that the wrong separator has left together."""
    if is_number(cell) or is_missing(cell):
        return not cell  # Tabs that only align leave empty cells.
    parts = re.split(r"[\t;|,]", cell[:1000])
    words = cell[:1000].split()
    return (len(parts) > 1 and any(is_number(part.strip()) for part in parts)) or all(map(is_number, words))


def _common_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0


def _describe_columns(names: list[str] | None, body: list[list[str]], is_whole: bool) -> list[Column]:
    columns = []
    for position, cells in enumerate(zip(*body, strict=True)):
        name = names[position] if names else ""
        is_last = position == len(body[0]) - 1
        if not any(cells) and (is_whole or (not name and (is_last or names))):
            left_out = "empty"
        elif names and position == 0 and not name and all(names[1:-1]) and len(names) > 1 and names[1]:
            name, left_out = "Unnamed: 0", "an unnamed row index"
        else:
            left_out = ""
        dtype = np.dtype(np.float64) if is_number_column(cells) else None
        columns.append(make_column(name or str(position), dtype, left_out))
    return columns
