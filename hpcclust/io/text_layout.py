"""Settling a text table's separator, header and columns from its first rows."""

import codecs
import re
from collections import Counter
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcclust.errors import InputError
from hpcclust.io.messages import counted
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import Column, check_shape, make_column
from hpcclust.io.text_cells import (
    decimal_mark,
    is_integer,
    is_missing,
    is_number,
    is_number_column,
    is_word,
    means_number,
)
from hpcclust.io.text_file import COMMENT, Dialect, TextFile
from hpcclust.limits import LONGEST_LINE

_SEPARATORS = "\t;|, "
"""In order of preference: a comma or a space is the likelier to stand inside a cell."""
_SAMPLE_BYTES = 2**16
_SAMPLE_ROWS = 500
_FEWEST_ROWS = 4


class Layout(NamedTuple):
    file: TextFile
    dialect: Dialect
    decimal: str
    columns: list[Column]
    named: bool
    start: int
    """The offset after the header."""
    row_bytes: float


class _Row(NamedTuple):
    line: int
    """Its place among the sampled lines."""
    cells: list[str]


class _Sample(NamedTuple):
    file: TextFile
    start: int
    lines: list[bytes]
    is_whole: bool

    def offset(self, line: int) -> int:
        return self.start + sum(map(len, self.lines[:line]))

    def number(self, line: int) -> int:
        return self.file.line_at(self.start) + line

    def rows(self, dialect: Dialect, most: int, first_line: int = 0) -> list[_Row]:
        data = dialect.tidy(b"".join(self.lines[first_line:]))
        return [_Row(first_line + line, cells) for line, cells in islice(dialect.records(data), most)]


def settle_layout(path: Path, spec: InputSpec, gzipped: bool) -> Layout:
    sample = _take_sample(_text_file(path, spec.encoding, gzipped), spec.skip_lines)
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
    names, first_line = _find_header(sample, dialect, rows, width, spec.header)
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


def _text_file(path: Path, encoding: str, gzipped: bool) -> TextFile:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding} is not an encoding that Python knows") from None
    is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    file = TextFile(path, gzipped, None if is_utf8 else encoding)
    start = file.head(_SAMPLE_BYTES)
    if b"\0" in start:
        raise InputError(
            f"{path} is not HDF5, npy, Parquet, .bin or {encoding} text; if it is text, "
            "name its encoding with --encoding, such as utf-16"
        )
    return replace(file, encoding="utf-8") if is_utf8 and b"\r" in start and b"\n" not in start else file


def _take_sample(file: TextFile, n_skipped: int) -> _Sample:
    """Enough of the first lines to hold a few rows, however wide."""
    start, n_rows = 0, 0
    lines: list[bytes] = []
    is_row = re.compile(rf"(?!{COMMENT}|\s*+$)".encode()).match
    for offset, data, _ in file.lines(size=_SAMPLE_BYTES):
        if offset == 0 and data.startswith(codecs.BOM_UTF8):
            start, data = len(codecs.BOM_UTF8), data[len(codecs.BOM_UTF8) :]
        more = data.splitlines(keepends=True)
        start += sum(map(len, more[:n_skipped]))
        more, n_skipped = more[n_skipped:], max(0, n_skipped - len(more))
        if n_rows >= _FEWEST_ROWS or (offset - start > 2 * LONGEST_LINE or len(lines) > 2**20):
            return _Sample(file, start, lines, False)
        lines += more
        n_rows += sum(1 for _ in islice(filter(is_row, more), _FEWEST_ROWS))
    return _Sample(file, start, lines, True)


def _has_plain_rows(sample: _Sample) -> bool:
    """False where all rows but a header start with "#" and a word, which makes them no comments."""
    plain = (line for line in sample.lines if line.strip() and not re.match(COMMENT.encode(), line))
    first_two = list(islice(plain, 2))
    has_numbers = any(
        means_number(cell) for line in first_two for cell in re.split(r"[\s;|,]", line.decode())
    )
    return len(first_two) == 2 or has_numbers


def _choose_separator(sample: _Sample, comment: str, decimal: str | None) -> str:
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


def _common_width(rows: list[_Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0


def _find_header(
    sample: _Sample, dialect: Dialect, rows: list[_Row], width: int, has_header: bool | None
) -> tuple[list[str] | None, int]:
    """The names, if there are any, and the line at which the rows start."""
    first, *rest = rows
    body = [row.cells for row in rest if len(row.cells) == width]
    is_numeric = [is_number_column(cells) for cells in zip(*body or [first.cells], strict=True)]
    if has_header is False:
        return None, 0
    _refuse_title(sample, rows, is_numeric)
    names = _fit_names(first.cells, body, width)
    if names is None:
        other = sample.number(next(row.line for row in rows if len(row.cells) == width))
        raise InputError(
            f"{sample.file.path}, line {sample.number(first.line)} has {counted(len(first.cells), 'cell')}, "
            f"but line {other} has {width}. If it is a title, skip it with --skip-lines {other - 1}; "
            "else mend the row, or give the layout with --separator and --decimal"
        )
    if has_header or _is_header(sample, _Row(first.line, names), body, is_numeric):
        return names, rest[0].line if rest and _spans_lines(first) else first.line + 1
    # numpy.savetxt writes its header as a comment.
    for line in reversed(range(first.line)):
        if text := sample.lines[line].strip():
            records = dialect.records(dialect.tidy(text.lstrip(b"#") + b"\n"))
            names = next(records, (0, []))[1]
            if len(names) == width and not any(map(means_number, names)):
                return names, line + 1
            break
    return None, 0


def _spans_lines(row: _Row) -> bool:
    return any("\n" in cell or "\r" in cell for cell in row.cells)


def _refuse_title(sample: _Sample, rows: list[_Row], is_numeric: list[bool]) -> None:
    """Refuse a line of names that is not the first line."""
    for row in rows[1:40]:
        above = [cell for cell, numeric in zip(row.cells, is_numeric, strict=False) if numeric]
        fits = len(row.cells) == len(is_numeric)
        if fits and any(map(means_number, above)):
            return
        if fits and above and all(map(is_word, above)) and not all(map(means_number, rows[0].cells)):
            raise InputError(
                f"{sample.file.path}, line {sample.number(row.line)}: {above[0][:60]!r} is not a number. "
                f"If this line is the header, skip the title with --skip-lines {sample.number(row.line) - 1}"
            )


def _fit_names(cells: list[str], body: list[list[str]], width: int) -> list[str] | None:
    """The first row, brought to the table's width where it plainly is a header."""
    if len(cells) == width:
        return cells
    if any(map(means_number, cells)) or not body:
        return None
    if len(cells) == width + 1 and not cells[-1]:
        return cells[:-1]
    if len(cells) == width - 1 and not any(row[-1] for row in body):
        return [*cells, ""]
    row_names = [row[0] for row in body]  # R gives them no name.
    counts = row_names == [str(number) for number in range(1, len(body) + 1)] and len(body) > 2
    return ["", *cells] if len(cells) == width - 1 and (counts or all(map(is_word, row_names))) else None


def _is_header(sample: _Sample, first: _Row, body: list[list[str]], is_numeric: list[bool]) -> bool:
    above = [cell for cell, numeric in zip(first.cells, is_numeric, strict=True) if numeric]
    words = [cell for cell in above if is_word(cell)]
    numbers = [cell for cell in above if means_number(cell)]
    # pandas numbers its columns from 0 when they have no names.
    are_positions = numbers == [str(position) for position in range(len(numbers))]
    if len(first.cells) > 1 and is_word(first.cells[0]) and not any(first.cells[1:]) and len(above) > 1:
        raise InputError(
            f"{sample.file.path}, line {sample.number(first.line)}: {first.cells[0][:60]!r} looks like a "
            f"title; skip it and any empty rows with --skip-lines {sample.number(first.line)} or more"
        )
    if not above:
        return not any(map(means_number, first.cells))
    if words and not numbers and not all(re.fullmatch(r"[-+.]?\d[\d\W]*", word) for word in words):
        return True
    if (
        numbers
        and are_positions
        and first.cells[0] in ("", "Unnamed: 0")
        and not is_missing(body[0][0] if body else "")
    ):
        return True
    if words:
        column = first.cells.index(words[0])
        raise InputError(
            f"{sample.file.path}, line {sample.number(first.line)}, column {column}: {words[0][:60]!r} "
            "is not a number. If this line holds the names of the columns, say --header yes"
        )
    below = [cell for row in body for cell, numeric in zip(row, is_numeric, strict=True) if numeric]
    if len(body) > 2 and all(map(is_integer, numbers)) and sum(map(is_integer, below)) < 0.1 * len(below):
        steps = {int(after) - int(before) for before, after in pairwise(numbers)}
        is_series = steps == {1} or (len(numbers) > 3 and len(steps) == 1 and min(steps) > 0)
        if numbers and (are_positions or is_series):
            raise InputError(
                f"{sample.file.path}, line {sample.number(first.line)} could be a row or the names of the "
                f"columns ({', '.join(numbers[:4])}); say --header yes or --header no"
            )
    return False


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
