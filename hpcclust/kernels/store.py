"""The files of the kernel cache: where they lie, and how processes share them.

An entry is one file, put in place by a rename and led by a checksum, so that a reader gets the
right kernel or none. Nothing here raises: the worst that a broken cache costs is a compilation.
"""

import hashlib
import os
import stat
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

LONGEST_WAIT_SECONDS = 60
_CHECKSUM_BYTES = 32


def cache_folders() -> Iterator[Path]:
    """The places to look in, and to write to the first of that allows it."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "hpcclust")
    else:
        yield Path(__file__).with_name("__pycache__")
        with suppress(RuntimeError):  # The user has no home.
            yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hpcclust")
    with suppress(OSError):
        temporary = Path(tempfile.gettempdir(), f"hpcclust-{os.getuid()}")
        temporary.mkdir(mode=0o700, exist_ok=True)
        # Entries are pickles of machine code: nobody else may be able to put one here.
        status = temporary.lstat()
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield temporary


@dataclass(frozen=True)
class Entry:
    name: str
    source_digest: str
    """Part of the checksum, so that a kernel of older source is ignored and then replaced."""

    def read(self) -> bytes | None:
        for folder in cache_folders():
            with suppress(OSError):
                content = (folder / self.name).read_bytes()
                if content[:_CHECKSUM_BYTES] == self._checksum(payload := content[_CHECKSUM_BYTES:]):
                    return payload
        return None

    def write(self, payload: bytes) -> Path | None:
        """Returns the file, or None if no folder would take it."""
        for folder in cache_folders():
            unfinished = folder / f"{uuid.uuid4().hex}.partial"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                unfinished.write_bytes(self._checksum(payload) + payload)
                return unfinished.replace(folder / self.name)
            except OSError:
                with suppress(OSError):
                    unfinished.unlink()
        return None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Let one process go first, while the others wait until it has written the entry or failed.

        Those that waited do not queue up again: if the entry is still missing, they all compile at once.
        """
        with ExitStack() as stack:
            if lock := self._usable_lock():
                stack.callback(_release, lock)
                if not lock.is_locked:
                    self._wait_for(lock)
                    _release(lock)
            yield

    def _usable_lock(self) -> Any:
        """A lock that this process now holds, or that another does."""
        from filelock import FileLock, SoftFileLock

        for folder in cache_folders():
            # Some NFS and Lustre mounts have no locks; there the existence of a file stands for one.
            # The library's own fallback uses one file for both kinds, and lets two processes in.
            for kind, suffix in ((partial(FileLock, fallback_to_soft=False), "lock"), (SoftFileLock, "busy")):
                with suppress(OSError):
                    _try_to_take(lock := kind(folder / f"{self.name}.{suffix}"))
                    return lock
        return None

    def _wait_for(self, lock: Any) -> None:
        start = time.monotonic()
        with suppress(OSError):
            while (waited := time.monotonic() - start) < LONGEST_WAIT_SECONDS:
                time.sleep(0.02 + waited / 20)
                if self.read() is not None or _try_to_take(lock):
                    return

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(f"{self.name} {self.source_digest}".encode() + payload).digest()


def _try_to_take(lock: Any) -> bool:
    from filelock import Timeout

    with suppress(Timeout):
        lock.acquire(blocking=False)
    return bool(lock.is_locked)


def _release(lock: Any) -> None:
    with suppress(OSError):
        lock.release()
