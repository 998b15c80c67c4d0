"""Refusing, before they are read, points that cannot fit."""

import math
import os
import resource
import socket
from typing import Any

import numpy as np

from hpcclust.errors import InputError
from hpcclust.io.messages import in_bytes
from hpcclust.parallel.cgroups import memory_limits
from hpcclust.parallel.team import Team

_ROOM_TO_WORK = 3


def check_memory(team: Team, n_rows: int, n_columns: int, dtype: np.dtype[Any]) -> None:
    """Refuse a block that would not fit its rank's memory even with nothing else in it. Collective."""
    host = socket.gethostname()
    n_bytes, limit = n_rows * n_columns * dtype.itemsize, _rank_memory(team)
    with team.agreement():
        if n_bytes / team.size > limit:
            needed = _ROOM_TO_WORK * n_bytes
            raise InputError(
                f"{n_rows:,} rows of {n_columns:,} columns take {in_bytes(n_bytes)}, but a rank on {host} "
                f"has {in_bytes(limit)}. With room to work, the job needs about {in_bytes(needed)}, or "
                f"{math.ceil(needed / limit):,} such ranks; ask for more memory or more nodes"
            )


def _rank_memory(team: Team) -> float:
    """The least of this rank's even parts of the limits that it shares with others. Collective."""
    groups = memory_limits()
    on_node = team.gather_on_node(set(groups))
    limits = [limit / sum(group in theirs for theirs in on_node) for group, limit in groups.items()]
    limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / len(on_node))
    if granted := _slurm_mebibytes(len(on_node)):
        limits.append(granted * 2**20 / len(on_node))
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)


def _slurm_mebibytes(n_on_node: int) -> int:
    """What --mem or --mem-per-cpu grants on this node, or 0 for all of it."""
    per_node, per_cpu, n_cpus = (
        int(os.environ.get(f"SLURM_{name}") or 0) for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return per_node or per_cpu * max(n_cpus, n_on_node)
