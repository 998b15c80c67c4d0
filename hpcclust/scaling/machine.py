"""Where a job's ranks run, and on what software."""

import math
import platform
import socket
from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from hpcclust import __version__
from hpcclust.parallel.cgroups import cpu_quota
from hpcclust.parallel.cores import allowed_cores
from hpcclust.parallel.team import Team

_LIBRARIES = ("numpy", "numba", "h5py", "mpi4py")


@dataclass(frozen=True)
class Seat:
    """One rank's place."""

    host: str
    kernel: str
    """The same for containers and emulated nodes that share one computer's cores."""
    cores: frozenset[int]
    quota: float
    threads: int


@dataclass(frozen=True)
class Node:
    """One computer and the ranks on it."""

    seats: list[Seat]

    @property
    def hosts(self) -> list[str]:
        return sorted({seat.host for seat in self.seats})

    @property
    def cores(self) -> int:
        """Those that the ranks may use between them."""
        allowed = frozenset().union(*(seat.cores for seat in self.seats))
        quota = sum({seat.host: seat.quota for seat in self.seats}.values())
        return max(1, math.floor(min(len(allowed), quota)))

    @property
    def threads(self) -> int:
        return sum(seat.threads for seat in self.seats)


def survey_nodes(team: Team) -> list[Node]:
    """Collective."""
    host, boot_id = socket.gethostname(), Path("/proc/sys/kernel/random/boot_id")
    kernel = boot_id.read_text() if boot_id.exists() else host
    by_kernel = defaultdict(list)
    for seat in team.gather_all(Seat(host, kernel, allowed_cores(), cpu_quota(), team.threads.count)):
        by_kernel[seat.kernel].append(seat)
    return [Node(seats) for seats in by_kernel.values()]


def processor_name() -> str:
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())


def versions() -> str:
    libraries = [f"{name} {version(name)}" for name in _LIBRARIES]
    return ", ".join([f"hpcclust {__version__}", f"Python {platform.python_version()}", *libraries])
