"""What the cells of a text file look like. The parser has the last word on their values."""

import re
from collections.abc import Sequence

MISSING = (
    "", "?", "NA", "N/A", "n/a", "na", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", "#N/A", "-", "--",
)  # fmt: skip
_MISSING = frozenset(MISSING)
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(([0-9]++[{mark}]?[0-9]*+|[{mark}][0-9]++)(e[-+]?[0-9]++)?|inf|infinity|nan)", re.I
    )
    for mark in (".", ",", ".,")
}
_DRESSED = re.compile(
    r"\[*[-+\u2212\u2013(<>]?[$€£]?\s?(\d{1,3}([,.'\u2019\s]\d{3})+|\d+)([.,]\d+)?([ed][-+\u2212]?\d+)?"
    r"\s?[-%$€£)]?\]*",
    re.I,
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_NUMBER_SHARE = 0.1
"""Of a column's cells. A few numbers among names leave it text; a few bad cells do not make it text."""


def is_missing(cell: str) -> bool:
    return cell in _MISSING


def is_number(cell: str, decimal: str = ".,") -> bool:
    return cell not in _MISSING and _NUMBER[decimal].fullmatch(cell) is not None


def is_integer(cell: str) -> bool:
    return _INTEGER.fullmatch(cell) is not None


def means_number(cell: str) -> bool:
    """A number, or one dressed with thousands marks or a currency, which the parser will refuse."""
    return is_number(cell) or (len(cell) < 40 and _DRESSED.fullmatch(cell) is not None)


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not means_number(cell)


def is_number_column(cells: Sequence[str]) -> bool:
    """A column with no value at all counts too: its numbers may come later."""
    present = [cell for cell in cells if not is_missing(cell)]
    return sum(map(means_number, present)) >= _NUMBER_SHARE * len(present)


def decimal_mark(cells: Sequence[str]) -> str:
    """A comma only if the cells prove it: 1,234 could be a thousand and more."""
    numbers = [cell for cell in cells if ("," in cell or "." in cell) and is_number(cell)]
    proven = any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in numbers)
    return "," if proven and not any("." in cell for cell in numbers) else "."
