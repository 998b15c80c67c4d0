"""Refusing, before they are read, points that cannot fit."""

import math
import os
import resource
import socket
from typing import Any

import numpy as np
import psutil

from hpcclust.errors import InputError
from hpcclust.parallel.team import Team

_ROOM_TO_WORK = 3


def check_memory(team: Team, n_rows: int, n_columns: int, dtype: np.dtype[Any]) -> None:
    """Refuse a block that would not fit its rank's memory even with nothing else in it. Collective."""
    host = socket.gethostname()
    n_bytes, limit = n_rows * n_columns * dtype.itemsize, _rank_memory(team.gather_all(host).count(host))
    with team.agreement():
        if n_bytes / team.size > limit:
            raise InputError(
                f"{n_rows:,} rows of {n_columns:,} columns take {n_bytes / 1e9:,.1f} GB, but a rank on "
                f"{host} has {limit / 1e9:,.1f} GB of memory. With room to work, the job needs about "
                f"{_ROOM_TO_WORK * n_bytes / 1e9:,.0f} GB, or {math.ceil(_ROOM_TO_WORK * n_bytes / limit):,} "
                "such ranks; ask for more memory or more nodes"
            )


def _rank_memory(n_on_node: int) -> float:
    limits = [psutil.virtual_memory().total / n_on_node]
    if granted := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):  # In MiB; 0 stands for the whole node.
        limits.append(granted * 2**20 / n_on_node)
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)
