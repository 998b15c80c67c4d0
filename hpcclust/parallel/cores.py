"""How many cores a rank may really use."""

import math
import os
from collections import Counter


def allowed_cores() -> frozenset[int]:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


def fair_share(mine: frozenset[int], on_node: list[frozenset[int]], quota: float) -> int:
    """This rank's threads, where each core and the quota are shared among the ranks that may use them."""
    users = Counter(core for cores in on_node for core in cores)
    share = min(math.fsum(1 / users[core] for core in mine), quota / len(on_node))
    return max(1, math.floor(share + 1e-9))
