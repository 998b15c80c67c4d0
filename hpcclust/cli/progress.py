"""Progress of long work on standard error: a bar on a terminal, sparse plain lines in a log."""

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any, NamedTuple

from hpcclust.kernels.compiling import compiling

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

BAR_SECONDS = (0.5, 0.2, 0.2)
LINE_SECONDS = (5.0, 5.0, 600.0)
"""The wait before the first report, and the shortest and longest between two."""


class _Step(NamedTuple):
    phase: str
    done: int
    total: int


@contextmanager
def attach(team: "Team", quiet: bool) -> Iterator[None]:
    """Show rank 0's phases and steps while the block runs, and say once that kernels are compiled."""
    if quiet or team.rank:
        yield
        return
    latest = _Step("", 0, 0)

    def note(phase: str, done: int, total: int) -> None:
        nonlocal latest
        latest = _Step(phase, done, total)

    @functools.cache
    def announce_compiling() -> None:
        print("Compiling kernels; later runs load them from the cache.", file=sys.stderr, flush=True)

    with ExitStack() as stack:
        stack.callback(setattr, team, "on_progress", team.on_progress)
        stack.callback(setattr, compiling, "on_cache_miss", compiling.on_cache_miss)
        team.on_progress, compiling.on_cache_miss = note, announce_compiling
        if sys.stderr.isatty():
            show, waits = stack.enter_context(_bar()), BAR_SECONDS
        else:
            show, waits = _print_line, LINE_SECONDS
        stack.enter_context(_ticking(lambda seconds: latest.phase and show(latest, seconds), *waits))
        yield


@contextmanager
def _ticking(
    tick: Callable[[float], object], first: float, shortest: float, longest: float
) -> Iterator[None]:
    """Call `tick(seconds)` ever more seldom, from a thread: one kernel call can take minutes."""
    start, finished = time.monotonic(), threading.Event()

    def keep_ticking() -> None:
        wait = first
        while not finished.wait(wait):
            seconds = time.monotonic() - start
            tick(seconds)
            wait = min(max(seconds / 2, shortest), longest)

    thread = threading.Thread(target=keep_ticking, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _print_line(step: _Step, seconds: float) -> None:
    count = f" {step.done:,} of {step.total:,}" if step.total else ""
    print(f"[{seconds:.0f} s] {step.phase}{count}", file=sys.stderr, flush=True)


@contextmanager
def _bar() -> Iterator[Callable[[_Step, float], None]]:
    from tqdm import tqdm
    from tqdm.contrib import DummyTqdmFile

    # The default lock is a semaphore, which an aborted job would leak.
    tqdm.set_lock(threading.RLock())
    terminal = sys.stderr
    bar: Any = None

    def show(step: _Step, seconds: float) -> None:
        nonlocal bar
        if bar is None:
            bar = tqdm(file=terminal, leave=False, dynamic_ncols=True, bar_format="{desc}")
        bar.bar_format = "{desc} {percentage:3.0f}%|{bar}| {n:,}/{total:,}" if step.total else "{desc}"
        bar.n, bar.total = step.done, step.total
        bar.set_description_str(f"[{seconds:.0f} s] {step.phase}")

    try:
        # What a command prints then goes above the bar, not through it.
        with redirect_stdout(DummyTqdmFile(sys.stdout)), redirect_stderr(DummyTqdmFile(terminal)):
            yield show
    finally:
        if bar is not None:
            bar.close()
