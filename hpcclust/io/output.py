"""The one way to write a file: it appears whole or not at all, and nothing is lost to it."""

import io
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcclust.errors import InputError

if TYPE_CHECKING:
    import h5py

FORMAT_VERSION = 1


class Output:
    """A file that is to be written. Nothing here is collective.

    Create it before the long work, on the rank that writes and inside `team.agreement()`: that checks
    the path. `inputs` are files that it must not replace under any name.
    """

    def __init__(self, path: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
        self.path = path
        self._overwrite = overwrite
        self._inputs = tuple(inputs)
        # Writing through a link keeps the link, and keeps the rename on one file system.
        self._target = Path(os.path.realpath(path))
        with self._explained():
            self._check()
            self._check_links()
            probe = self._temporary_name()
            probe.touch(exist_ok=False)
            probe.unlink()

    @contextmanager
    def open(self) -> Iterator[io.BufferedWriter]:
        """A binary file, which takes the path's place when the block ends without an error."""
        with self._replacing() as temporary, temporary.open("xb") as file:
            yield file

    @contextmanager
    def open_hdf5(self) -> Iterator["h5py.File"]:
        """The same as an HDF5 file that has its `format_version`. It takes no locks."""
        import h5py

        with (
            self._replacing() as temporary,
            _PatientFile(temporary, "x+") as raw,
            h5py.File(raw, "w") as file,
        ):
            file.attrs["format_version"] = FORMAT_VERSION
            yield file

    @contextmanager
    def _replacing(self) -> Iterator[Path]:
        temporary = self._temporary_name()
        with self._explained():
            try:
                yield temporary
                with temporary.open("rb") as written:
                    os.fsync(written.fileno())
                self._check()  # Another job may have taken the name meanwhile.
                with suppress(OSError):  # A private file stays private; there may be none, or no modes.
                    shutil.copymode(self._target, temporary)
                temporary.replace(self._target)
            finally:
                temporary.unlink(missing_ok=True)

    def _check(self) -> None:
        if not self._target.parent.is_dir():
            raise InputError(f"cannot write {self.path}: there is no folder {self._target.parent}")
        if not self.path.exists():
            return
        if any(source.exists() and self.path.samefile(source) for source in self._inputs):
            raise InputError(f"{self.path} is an input of this command; choose another name for the output")
        if not self.path.is_file():
            kind = "a folder" if self.path.is_dir() else "not a plain file"
            raise InputError(f"cannot write {self.path}: it is {kind}")
        if not self._overwrite:
            raise InputError(f"{self.path} exists; choose another name, or replace it with --overwrite")

    def _check_links(self) -> None:
        if not (self._inputs and self.path.exists()):
            return
        from hpcclust.io.hdf5_storage import is_linked_from

        for source in self._inputs:
            if is_linked_from(self.path, source):
                raise InputError(
                    f"{self.path} holds data of the input {source}; choose another name for the output"
                )

    def _temporary_name(self) -> Path:
        return self._target.with_name(f".{self._target.name[:50]}.{os.urandom(4).hex()}.part")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror or error}") from error


class _PatientFile(io.FileIO):
    """Holds a write error back until it is closed, for HDF5 cannot close a file after one."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        with self._holding_errors():
            while rest and self._error is None:
                rest = rest[super().write(rest) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        with self._holding_errors():
            super().truncate(size)
        return size or 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._error:
            raise self._error

    @contextmanager
    def _holding_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._error = self._error or error


def check_version(path: Path, version: int) -> None:
    """Refuse a file from a later release."""
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version}, but this hpcclust reads only up to {FORMAT_VERSION}; "
            "upgrade hpcclust"
        )
