import os
from unittest import mock

import numpy as np
import pytest

from hpcclust.errors import InputError
from hpcclust.io import memory
from tests.io.reading import read_block

MIB = 2**20


def read_within(comm, path, groups, variables):
    with (
        mock.patch.object(memory, "memory_limits", lambda: groups[comm.rank]),
        mock.patch.dict(os.environ, variables),
    ):
        return len(read_block(comm, [path], {}).points)


@pytest.fixture
def three_mebibytes(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((3 * MIB // 16, 2)))
    return tmp_path / "a.npy"


@pytest.mark.parametrize(
    ("groups", "variables"),
    [
        ([{1: 2 * MIB}] * 2, {}),
        ([{}, {1: MIB, 2: 9 * MIB}], {}),
        ([{}] * 2, {"SLURM_MEM_PER_NODE": "2"}),
        ([{}] * 2, {"SLURM_MEM_PER_CPU": "1", "SLURM_CPUS_ON_NODE": "2"}),
    ],
)
def test_points_past_a_limit_are_refused(on_ranks, three_mebibytes, groups, variables):
    with pytest.raises(InputError, match=r"take 3\.1 MB, but a rank .* has 1\.0 MB.*more memory"):
        on_ranks(2, read_within, three_mebibytes, groups, variables)


@pytest.mark.parametrize(
    ("groups", "variables"),
    [
        ([{1: 2 * MIB}, {2: 2 * MIB}], {}),
        ([{}] * 2, {"SLURM_MEM_PER_NODE": "0"}),
        ([{}] * 2, {"SLURM_MEM_PER_CPU": "1", "SLURM_CPUS_ON_NODE": "4"}),
    ],
)
def test_points_within_the_limits_are_read(on_ranks, three_mebibytes, groups, variables):
    assert sum(on_ranks(2, read_within, three_mebibytes, groups, variables)) == 3 * MIB // 16
