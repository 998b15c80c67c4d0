"""A text file as chunks of whole lines in UTF-8."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from hpcclust.errors import InputError
from hpcclust.io.messages import reading
from hpcclust.limits import LONGEST_LINE

CHUNK_BYTES = 4 * 2**20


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


def _as_bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data
