"""The limits that a container or a batch system sets through Linux's control groups, version 1 or 2."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

_ROOT, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_UNLIMITED = ("max", "-1")


@functools.cache
def cpu_quota(root: Path = _ROOT, membership: Path = _MEMBERSHIP) -> float:
    """The tightest CPU quota, in cores."""
    settings = _settings(root, membership, ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min((int(quota) / int(period) for _, (quota, period) in settings), default=math.inf)


@functools.cache
def memory_limits(root: Path = _ROOT, membership: Path = _MEMBERSHIP) -> dict[int, int]:
    """The bytes that a group's processes may take together, by a number that tells the group on its host."""
    settings = _settings(root, membership, ["memory.max"], ["memory.limit_in_bytes"])
    return {folder.stat().st_ino: int(limit) for folder, (limit,) in settings}


def _settings(root: Path, membership: Path, *versions: list[str]) -> Iterator[tuple[Path, list[str]]]:
    """The words in the named files, for each of this process's groups and their parents that sets a limit."""
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        relative = Path(group.lstrip("/"))
        for folder in (root / controllers / path for path in (relative, *relative.parents)):
            for names in (names for names in versions if (folder / names[0]).exists()):
                words = " ".join((folder / name).read_text() for name in names).split()
                if words[0] not in _UNLIMITED:
                    yield folder, words
