"""How many cores a rank may really use."""

import functools
import math
import os
from collections import Counter
from pathlib import Path


def allowed_cores() -> frozenset[int]:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


@functools.cache
def cpu_quota(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> float:
    """The tightest CPU quota, in cores, of this process's control groups and their parents."""
    quotas = [math.inf]
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        relative = Path(group.lstrip("/"))
        for folder in (root / controllers / path for path in (relative, *relative.parents)):
            for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
                if (folder / names[0]).exists():
                    quota, period = " ".join((folder / name).read_text() for name in names).split()
                    if quota not in ("max", "-1"):
                        quotas.append(int(quota) / int(period))
    return min(quotas)


def fair_share(mine: frozenset[int], on_node: list[frozenset[int]], quota: float) -> int:
    """This rank's threads, where each core and the quota are shared among the ranks that may use them."""
    users = Counter(core for cores in on_node for core in cores)
    share = min(math.fsum(1 / users[core] for core in mine), quota / len(on_node))
    return max(1, math.floor(share + 1e-9))
