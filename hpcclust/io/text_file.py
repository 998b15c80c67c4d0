"""A text file as chunks of whole rows, with comments blanked and aligning spaces removed."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from hpcclust.errors import InputError
from hpcclust.io.messages import reading
from hpcclust.io.table import NotSplittable
from hpcclust.limits import LONGEST_LINE

CHUNK_BYTES = 4 * 2**20
COMMENT = r"[ \t]*+#(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!)"
"""The start of a comment line. A spreadsheet's error values are cells."""

_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_QUOTE, _SPACE, _TAB, _NEWLINE = b'" \t\n'


class Chunk(NamedTuple):
    offset: int
    data: bytes
    """Whole lines in UTF-8."""
    spans_lines: bool = False
    """Whether a quotation in it may hold a line break."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    gzipped: bool
    encoding: str | None
    """Given if the bytes must be decoded to get UTF-8 with line feeds. Offsets count in that form."""

    def lines(self, start: int = 0, stop: int | None = None, size: int | None = None) -> Iterator[Chunk]:
        """The lines between two offsets at which lines begin. The last one is given its line feed."""
        with self._open() as file:
            self._skip(file, offset := start)
            while stop is None or offset < stop:
                step = size or CHUNK_BYTES
                data = _as_bytes(file.read(step if stop is None else min(step, stop - offset)))
                if not data:
                    return
                if not data.endswith(b"\n"):
                    data += self._rest_of_line(file, offset, data)
                self._check_utf8(Chunk(offset, data))
                yield Chunk(offset, data if data.endswith(b"\n") else data + b"\n")
                offset += len(data)

    def next_line(self, offset: int) -> int:
        """Where the first line after an offset begins."""
        with self._open() as file:
            self._skip(file, offset)
            return offset + len(self._rest_of_line(file, offset, b""))

    def head(self, size: int) -> bytes:
        with self._open() as file:
            return _as_bytes(file.read(size))

    def line_at(self, offset: int) -> int:
        """The number, from 1, of the line that holds an offset. It reads the file up to there."""
        number, last = 1, b""
        with self._open() as file:
            while offset > 0 and (data := _as_bytes(file.read(min(offset, CHUNK_BYTES)))[:offset]):
                number += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
                offset, last = offset - len(data), data[-1:]
        return number

    def estimate_size(self) -> int:
        """Of the text, in bytes."""
        size = self.path.stat().st_size
        if not self.gzipped:
            return size
        with reading(self.path, EOFError, zlib.error), self.path.open("rb") as raw, gzip.open(raw) as file:
            return len(file.read(2**20)) * size // raw.tell()

    @contextmanager
    def _open(self) -> Iterator[IO[Any]]:
        opener: Any = gzip.open if self.gzipped else open
        with reading(self.path, EOFError, zlib.error), opener(self.path, "rb") as file:
            try:
                yield file if self.encoding is None else io.TextIOWrapper(file, self.encoding)
            except UnicodeError as error:
                raise InputError(
                    f"{self.path} is not {self.encoding} text ({error}); name its encoding with --encoding"
                ) from error

    def _skip(self, file: IO[Any], n_bytes: int) -> None:
        if self.encoding is None:
            file.seek(n_bytes)
            return
        while n_bytes > 0 and (text := file.read(max(1, n_bytes // 4))):  # A character has 4 bytes at most.
            n_bytes -= len(text.encode())

    def _rest_of_line(self, file: IO[Any], offset: int, before: bytes) -> bytes:
        rest = _as_bytes(file.readline(LONGEST_LINE + 1))
        if len(before) - before.rfind(b"\n") - 1 + len(rest) > LONGEST_LINE:
            raise InputError(
                f"{self.path}, line {self.line_at(offset + len(before))}: "
                f"the line is longer than the limit of {LONGEST_LINE // 2**20} MiB"
            )
        return rest

    def _check_utf8(self, chunk: Chunk) -> None:
        try:
            if not chunk.data.isascii():
                chunk.data.decode()
        except UnicodeDecodeError as error:
            raise InputError(
                f"{self.path}, line {self.line_at(chunk.offset + error.start)}: this is not UTF-8 text; "
                "name its encoding with --encoding, such as cp1252 or utf-16"
            ) from error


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


def _as_bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data
