"""Time, traffic and memory of one rank, phase by phase."""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hpcclust.kernels.compiling import compiling


@dataclass
class PhaseCost:
    seconds: float = 0.0
    """Wall time, less the loading and compiling of kernels, which belongs to start-up."""
    waiting: float = 0.0
    """The part of `seconds` spent inside communication."""
    bytes: int = 0
    """Payload sent and received."""
    messages: int = 0
    """Messages sent and received; a collective counts as a tree of them."""
    points: int = 0
    """The most points that the rank held, ghosts included."""
    peak_memory: int = 0
    """The process's highest resident size so far, in bytes."""


class Meter:
    """Adds up costs by phase. Phases do not nest; one that is entered again goes on counting."""

    def __init__(self) -> None:
        self.phases: dict[str, PhaseCost] = {}
        self._current = PhaseCost()
        self._points = 0

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        cost = self._current = self.phases.setdefault(name, PhaseCost())
        start = time.perf_counter() - compiling.seconds
        yield
        cost.seconds += time.perf_counter() - compiling.seconds - start
        cost.points = max(cost.points, self._points)
        cost.peak_memory = peak_memory()
        self._current = PhaseCost()

    def hold(self, n_points: int) -> None:
        """Note how many points the rank works on from now on."""
        self._points = n_points

    def count_traffic(self, seconds: float, n_bytes: int, n_messages: int) -> None:
        self._current.waiting += seconds
        self._current.bytes += n_bytes
        self._current.messages += n_messages


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
