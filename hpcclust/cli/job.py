"""Running a command as one job: it ends on every rank, with one message, whatever goes wrong."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from hpcclust.errors import BAD_INPUT, InputError
from hpcclust.io import crashes
from hpcclust.kernels.compiling import compiling
from hpcclust.parallel.launch import abort, is_first_process, join_world, lowest_failed_rank

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

Command = Callable[["Team"], int | None]

_GRACE_SECONDS = 2.0
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_STARTED = time.perf_counter()


class Clock:
    """Divides a command's time into `startup` and `total`. Create it when the imports are done."""

    def __init__(self) -> None:
        self._start = time.perf_counter() - compiling.seconds

    @property
    def startup(self) -> float:
        """Imports, starting MPI, and all loading or compiling of kernels so far."""
        return self._start - _STARTED + compiling.seconds

    @property
    def total(self) -> float:
        return time.perf_counter() - compiling.seconds - self._start


class _Stopped(BaseException):
    """Unwinds the stack after a signal, so that temporary files are removed."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)


def run_job(command: Command, n_threads: int | None = None, quiet: bool = False) -> int:
    """Run `command(team)` on the launcher's processes, or on this one, and return the exit status."""
    try:
        world = join_world()
    except InputError as error:
        return refuse(str(error))
    try:
        _stop_on_signals()
        crashes.watch.start()
        return _run_to_common_end(world, command, n_threads, quiet)
    except _Stopped as stop:
        _fail(world, f"stopped by {stop.signal.name}", 128 + stop.signal)
    except BrokenPipeError:
        abort(world, 128 + signal.SIGPIPE)
    except MemoryError as error:
        _fail(world, f"out of memory; use more nodes, or fewer ranks on each. {error}", 1)
    except BaseException:
        _fail(world, f"failed\n{traceback.format_exc().rstrip()}", 1)


def refuse(message: str) -> int:
    """Report, once, a mistake that every process finds before MPI has started."""
    if is_first_process():
        _say(f"error: {message}")
    else:
        time.sleep(_GRACE_SECONDS)  # A launcher may kill the first process as soon as another fails.
    return BAD_INPUT


def _run_to_common_end(world: Any, command: Command, n_threads: int | None, quiet: bool) -> int:
    status, message = 0, None
    try:
        status = _run_in_team(world, command, n_threads, quiet) or 0
    except InputError as error:
        status, message = BAD_INPUT, f"error: {error}"
    sys.stdout.flush()
    if world is not None:
        try:
            # Lower ranks give up first, so that one message is printed.
            patience = _GRACE_SECONDS * (1 + 2 * world.rank / world.size)
            speaker = lowest_failed_rank(world, message is not None, patience)
        except TimeoutError:
            _say(str(message))
            abort(world, BAD_INPUT)
        if speaker not in (None, world.rank):
            return BAD_INPUT
    if message:
        _say(message)
    return status


def _run_in_team(world: Any, command: Command, n_threads: int | None, quiet: bool) -> int | None:
    # A BLAS would start a thread for each core of the node in every rank, and fight the team's own.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    from hpcclust.cli.progress import attach
    from hpcclust.parallel.team import Team

    with Team(world, n_threads) as team, attach(team, quiet):
        os.environ["OMP_NUM_THREADS"] = str(team.threads.count)  # PyArrow sizes its pool by this.
        return command(team)


def _stop_on_signals() -> None:
    """Python runs a handler only between kernels, so a thread ends a process that is slow to stop."""

    def stop(number: int, _frame: object) -> None:
        raise _Stopped(number)

    def watch() -> None:
        # A command that has put in its own handler, to save a checkpoint, takes the time it needs.
        while signal.getsignal(number := os.read(reader, 1)[0]) is not stop:
            pass
        time.sleep(_GRACE_SECONDS)
        os._exit(128 + number)

    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    threading.Thread(target=watch, daemon=True).start()


def _fail(world: Any, message: str, status: int) -> NoReturn:
    _say(message if world is None else f"rank {world.rank}: {message}")
    abort(world, status)


def _say(message: str) -> None:
    sys.stderr.write(f"hpcclust: {message}\n")
    sys.stderr.flush()
