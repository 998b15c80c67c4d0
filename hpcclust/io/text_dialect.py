"""Lines of text as rows that the parser can take, with comments blanked and aligning spaces removed."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hpcclust.errors import InputError
from hpcclust.io.table import NotSplittable
from hpcclust.io.text_file import Chunk, TextFile
from hpcclust.limits import LONGEST_LINE

COMMENT = r"[ \t]*+#(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!)"
"""The start of a comment line. A spreadsheet's error values are cells."""

_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_QUOTE, _SPACE, _TAB, _NEWLINE = b'" \t\n'


@dataclass(frozen=True)
class Dialect:
    separator: str
    """A space stands for any run of spaces and tabs."""
    comment: str = COMMENT

    def rows(self, file: TextFile, start: int, stop: int | None) -> Iterator[Chunk]:
        """Chunks that the parser can take, with as many lines as they had in the file.

        A part of a file, which has a `stop`, can be read only if no quotation spans lines.
        """
        open_rows = b""
        for offset, data, _ in file.lines(start, stop):
            # Files that were joined leave byte-order marks inside.
            unmarked = data if data.isascii() else data.replace(codecs.BOM_UTF8, b"")
            offset, data = offset - len(open_rows), open_rows + unmarked
            rows, n_closed = self._without_comments(data, guard=False), len(data)
            if spans_lines := not _has_plain_quotes(rows, self.separator):
                n_closed = self._closed_length(data, may_span=stop is None)
                rows = self._without_comments(data[:n_closed], guard=True)
            open_rows = data[n_closed:]
            if open_rows and stop is not None:
                raise NotSplittable(f"{file.path} has a quotation that spans lines")
            if len(open_rows) > LONGEST_LINE:
                break
            if rows:
                yield Chunk(offset, self._squeeze(rows), spans_lines)
        if open_rows:
            raise InputError(
                f"{file.path}, line {file.line_at(offset + n_closed)}: a quotation starts in this row "
                "and does not end at the end of a cell"
            )

    def records(self, data: bytes) -> Iterator[tuple[int, list[str]]]:
        """The rows of a chunk as trimmed cells, each with the number of lines before it. This is slow."""
        csv.field_size_limit(2 * LONGEST_LINE)
        lines = io.StringIO(data.decode(), newline="")
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.separator != " ")
        before = 0
        for cells in reader:
            if cells:
                yield before, [cell.strip(" \t") for cell in cells]
            before = reader.line_num

    def tidy(self, data: bytes) -> bytes:
        """The first lines of a file as `rows` would give them, but with no check of the quotations."""
        return self._squeeze(self._without_comments(data, guard=b'"' in data))

    def trim(self, data: bytes) -> bytes:
        """Remove the spaces around cells. This is slow."""
        ends, pad = self._cell_ends, " " if self.separator == "\t" else r" \t"
        quoted = rf"(?<![^{ends}])[{pad}]*+({_QUOTED})"
        pattern = rf"{quoted}|(?<![^{ends}])[{pad}]++|(?<![{pad}])[{pad}]++(?=[{ends}])"
        return re.sub(pattern.encode(), rb"\1", data)

    @property
    def _cell_ends(self) -> str:
        return r"\r\n" + (r" \t" if self.separator == " " else re.escape(self.separator))

    def _without_comments(self, data: bytes, guard: bool) -> bytes:
        """Empty the comment lines and the lines of spaces; with `guard`, not inside quotations."""
        blank = {" ": b"", "\t": b" "}.get(self.separator, b" \t")
        if b"#" not in data and not any(_starts_a_line(mark, data) for mark in blank):
            return data
        spaces = rf"|[{blank.decode()}]++(?=[\r\n])" if blank else ""
        pattern = rf"\n(?:{self.comment}[^\r\n]*+{spaces})"
        if guard:
            pattern = rf"((?<![^{self._cell_ends}]){_QUOTED})|{pattern}"
            return re.sub(pattern.encode(), lambda found: found[1] or b"\n", b"\n" + data)[1:]
        return re.sub(pattern.encode(), b"\n", b"\n" + data)[1:]

    def _closed_length(self, data: bytes, may_span: bool) -> int:
        """How many bytes the whole rows at the start take."""
        ends = self._cell_ends
        on_one_line = _QUOTED.replace('[^"]', r'[^"\r\n]')
        spanning = rf"|{_QUOTED}(?=[{ends}])" if may_span else ""
        cell = rf'(?>(?:{on_one_line}|(?!"))[^{ends}]*+{spanning})'
        row = rf"{self.comment}[^\n]*+\n|{cell}(?:(?!\n)[{ends}]{cell})*+\n"
        found = re.match(rf"(?:{row})*+".encode(), data)
        return found.end() if found else 0

    def _squeeze(self, data: bytes) -> bytes:
        """Leave one space between cells, and none at the ends of a line."""
        if self.separator != " ":
            return data
        text = np.frombuffer(data, np.uint8)
        blank = text <= _SPACE
        if not (blank[:1].any() or b"\t" in data or (blank[1:] & blank[:-1]).any()):
            return data
        gap = (text == _SPACE) | (text == _TAB)
        if b'"' in data:
            inside = np.logical_xor.accumulate(text == _QUOTE)
            if not inside[-1]:
                gap &= ~inside
        # Of each run the last character stays, unless the line ends there; then one may still begin a line.
        keep = ~gap
        keep[:-1] |= ~(gap[1:] | (text[1:] == _NEWLINE) | (text[1:] == ord("\r")))
        kept = (np.where(gap, np.uint8(_SPACE), text) if b"\t" in data else text)[keep]
        leading = kept == _SPACE
        leading[1:] &= kept[:-1] == _NEWLINE
        return (kept[~leading] if leading.any() else kept).tobytes()


def _has_plain_quotes(data: bytes, separator: str) -> bool:
    """Whether every quotation starts a cell and ends on its line."""
    if b'"' not in data:
        return True
    text = np.frombuffer(data + bytes(-len(data) % 64), np.uint8)
    marks, newlines, separators = (
        np.packbits(text == character, bitorder="little").view("<u8")
        for character in f'"\n{separator}'.encode()
    )
    # A running parity of the marks, one bit a character: within each word, and then from word to word.
    inside = marks.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    borders = marks | newlines | separators
    after_border = (borders << 1) | np.append(np.uint64(1), borders[:-1] >> 63)
    return not (inside & (newlines | (marks & ~after_border))).any()


def _starts_a_line(mark: int, data: bytes) -> bool:
    if mark not in data:
        return False
    text = np.frombuffer(data, np.uint8)
    return data[0] == mark or bool(((text[1:] == mark) & (text[:-1] == _NEWLINE)).any())
