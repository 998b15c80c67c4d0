"""The first lines of a text file, from which its layout is settled."""

import codecs
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hpcclust.errors import InputError
from hpcclust.io.spec import InputSpec
from hpcclust.io.text_dialect import COMMENT, Dialect
from hpcclust.io.text_file import TextFile
from hpcclust.limits import LONGEST_LINE

_SAMPLE_BYTES = 2**16
_FEWEST_ROWS = 4


class Row(NamedTuple):
    line: int
    """Its place among the sampled lines."""
    cells: list[str]


class Sample(NamedTuple):
    file: TextFile
    start: int
    lines: list[bytes]
    is_whole: bool

    def offset(self, line: int) -> int:
        return self.start + sum(map(len, self.lines[:line]))

    def number(self, line: int) -> int:
        return self.file.line_at(self.start) + line

    def rows(self, dialect: Dialect, most: int, first_line: int = 0) -> list[Row]:
        data = dialect.tidy(b"".join(self.lines[first_line:]))
        return [Row(first_line + line, cells) for line, cells in islice(dialect.records(data), most)]


def take_sample(path: Path, spec: InputSpec, gzipped: bool) -> Sample:
    """Enough of the first lines to hold a few rows, however wide."""
    file, n_skipped = _text_file(path, spec.encoding, gzipped), spec.skip_lines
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
            return Sample(file, start, lines, False)
        lines += more
        n_rows += sum(1 for _ in islice(filter(is_row, more), _FEWEST_ROWS))
    return Sample(file, start, lines, True)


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
