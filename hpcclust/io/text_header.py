"""Telling a header from a title and from a first row, or saying which option would."""

import re
from itertools import pairwise

from hpcclust.errors import InputError
from hpcclust.io.messages import counted
from hpcclust.io.text_cells import (
    is_integer,
    is_missing,
    is_number_column,
    is_word,
    means_number,
)
from hpcclust.io.text_dialect import Dialect
from hpcclust.io.text_sample import Row, Sample


def find_header(
    sample: Sample, dialect: Dialect, rows: list[Row], width: int, has_header: bool | None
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
    if has_header or _is_header(sample, Row(first.line, names), body, is_numeric):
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


def _spans_lines(row: Row) -> bool:
    return any("\n" in cell or "\r" in cell for cell in row.cells)


def _refuse_title(sample: Sample, rows: list[Row], is_numeric: list[bool]) -> None:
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


def _is_header(sample: Sample, first: Row, body: list[list[str]], is_numeric: list[bool]) -> bool:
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
