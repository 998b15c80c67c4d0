import math

import pytest

from hpcclust.parallel.cgroups import cpu_quota, memory_limits

VERSION_2 = {
    "self": "0::/job/step\n",
    "job/memory.max": "2000\n",
    "job/cpu.max": "150000 100000\n",
    "job/step/memory.max": "max\n",
    "job/step/cpu.max": "max 100000\n",
    "other/memory.max": "1\n",
}
# A container sees its own group as the root, under a path that names it on the host.
VERSION_1 = {
    "self": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n",
    "memory/memory.limit_in_bytes": "2000\n",
    "cpu,cpuacct/cpu.cfs_quota_us": "150000\n",
    "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_limits_of_a_group_and_its_parents(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert cpu_quota(tmp_path, tmp_path / "self") == 1.5
    assert list(memory_limits(tmp_path, tmp_path / "self").values()) == [2000]


def test_a_system_without_groups_has_no_limits(tmp_path):
    assert (cpu_quota(tmp_path, tmp_path / "self"), memory_limits(tmp_path, tmp_path / "self")) == (
        math.inf,
        {},
    )
