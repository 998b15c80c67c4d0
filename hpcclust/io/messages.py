"""Wording what was read, and what is wrong with it. Imports nothing heavy."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hpcclust.errors import InputError


def row_name(row: int) -> str:
    return f"row {row} (counting from 0)"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def listed(names: Sequence[str], most: int = 12, longest: int = 60) -> str:
    """Names for a message: not too many, and with no control character for a terminal to obey."""
    shown = [
        name if name.isprintable() and 0 < len(name) <= longest else repr(name[:longest])
        for name in names[:most]
    ]
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def listed_files(paths: Sequence[Path], most: int = 12) -> str:
    return listed([str(path) for path in paths], most, longest=1000)


@contextmanager
def reading(path: Path, *kinds: type[Exception]) -> Iterator[None]:
    """Turn what a library raises on a bad file into an error that names the file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if not isinstance(error, (OSError, *kinds)):
            raise
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError) and error.errno:
            raise InputError(f"cannot read {path}: {os.strerror(error.errno)}") from error
        raise InputError(f"cannot read {path}, which may be damaged or cut short: {error}") from error
