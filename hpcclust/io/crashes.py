"""Naming the file when the HDF5 library crashes on it, or loops for ever. Imports nothing heavy.

The library trusts a file's bookkeeping, and Python runs no signal handler until a call has returned.
So the handlers here are called from C. They allocate nothing that a corrupted heap could deny them.
"""

import ctypes
import faulthandler
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from hpcclust.errors import BAD_INPUT

_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE)
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int)


class _Reading(NamedTuple):
    patience: float
    on_crash: bytes
    on_loop: bytes


class _Watch:
    """Signal handlers belong to the process, so there is one of these, and only a command starts it."""

    def __init__(self) -> None:
        self._is_started = False
        self._readings: list[_Reading] = []
        self._last_words = b"hpcclust: crashed\n"
        self._last_beat = 0.0
        self._on_crash, self._on_timeout = _Handler(self._crashed), _Handler(self._timed_out)

    def start(self) -> None:
        set_handler = ctypes.CDLL(None).signal
        # A developer who asks for PYTHONFAULTHANDLER wants the traceback instead.
        for number in () if faulthandler.is_enabled() else _CRASHES:
            set_handler(number, self._on_crash)
        set_handler(signal.SIGVTALRM, self._on_timeout)
        signal.signal(signal.SIGPROF, self._on_beat)
        signal.siginterrupt(signal.SIGPROF, False)
        self._is_started = True

    @contextmanager
    def reading(self, path: Path, patience: float) -> Iterator[None]:
        """One call in this block may compute for `patience` seconds. Waiting for a disk does not count."""
        if not self._is_started:
            yield
            return
        error = f"hpcclust: error: cannot read {path}, which may be damaged: the HDF5 library"
        crash, loop = f"{error} crashed\n", f"{error} made no progress in {patience:g} s\n"
        self._readings.append(reading := _Reading(patience, os.fsencode(crash), os.fsencode(loop)))
        # Memory that the library has overwritten may be missed until much later.
        self._last_words = os.fsencode(f"hpcclust: crashed; the last HDF5 file that it read was {path}\n")
        self._beat()
        try:
            yield
        finally:
            self._readings.remove(reading)
            self._beat()

    def _on_beat(self, _number: int, frame: FrameType | None) -> None:
        # A handler that was due runs as soon as C calls `_timed_out`, which is no sign of life.
        if frame is None or frame.f_code is not _Watch._timed_out.__code__:
            self._beat()

    def _beat(self) -> None:
        """Put the deadline off. A timer calls this again soon, but only if Python gets to run."""
        patience = self._readings[-1].patience if self._readings else 0
        self._last_beat = time.thread_time()
        signal.setitimer(signal.ITIMER_PROF, patience / 10)
        signal.setitimer(signal.ITIMER_VIRTUAL, patience, patience)

    def _timed_out(self, _number: int) -> None:
        if not self._readings:
            return
        patience, _, on_loop = self._readings[-1]
        # The timer counts all threads, and MPI's may spin while the main one waits for a disk.
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and time.thread_time() - self._last_beat > patience / 2:
            _exit_with(on_loop, BAD_INPUT)
        signal.setitimer(signal.ITIMER_PROF, patience / 10)

    def _crashed(self, number: int) -> None:
        signal.alarm(2)  # Ends the process even if what crashed holds a lock that Python needs.
        if self._readings:
            _exit_with(self._readings[-1].on_crash, BAD_INPUT)
        _exit_with(self._last_words, 128 + number)


def _exit_with(message: bytes, status: int) -> None:
    try:
        os.write(2, message)
        time.sleep(0.2)  # A launcher drops the output that it has not yet forwarded.
    finally:
        os._exit(status)


watch = _Watch()
