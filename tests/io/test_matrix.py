from unittest import mock

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from hpcclust.errors import InputError
from hpcclust.io.binary import MappedArray
from hpcclust.io.matrix import complete_checksum, read_matrix
from hpcclust.io.spec import InputSpec
from hpcclust.parallel.team import Team

CONDENSED = pdist(np.random.default_rng(0).random((6, 2)))
SQUARE = squareform(CONDENSED)


def whole_matrix(comm, path, options):
    with Team(comm, 1) as team:
        block = read_matrix(team, InputSpec((path,), matrix=True, **options))
        return block.source.n_rows, np.array(block.matrix[:])


@pytest.mark.parametrize("matrix", [SQUARE, CONDENSED])
def test_every_format_gives_the_matrix(tmp_path, on_ranks, matrix):
    np.save(tmp_path / "a.npy", matrix)
    np.savetxt(tmp_path / "a.txt", matrix)
    pd.DataFrame(matrix).to_csv(tmp_path / "a.csv")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["distances"] = matrix * 4
        file["distances"].attrs["scale_factor"] = 0.25
    for path in tmp_path.iterdir():
        for n_rows, found in on_ranks(2, whole_matrix, path, {}):
            assert n_rows == 6
            np.testing.assert_array_equal(found, matrix)


def checksum_after(comm, path, reads):
    """The checksum once each rank has read its slices, and whether that took another read."""
    with Team(comm, 1) as team:
        block = read_matrix(team, InputSpec((path,), matrix=True))
        for start, stop in reads[team.rank]:
            block.matrix[start:stop]
        with mock.patch.object(
            MappedArray, "__getitem__", autospec=True, side_effect=MappedArray.__getitem__
        ) as read:
            complete_checksum(team, block)
        return block.source.checksum, read.called


@pytest.mark.parametrize(
    ("reads", "is_read_again"),
    [
        ([[(0, 1), (1, 4), (0, 4)], [(4, 6), (4, 6)]], False),
        ([[], [(0, 6)]], False),
        ([[(0, 2)], [(3, 6)]], True),
        ([[(0, 4)], [(3, 6)]], True),
        ([[(1, 3), (0, 1)], [(3, 6)]], True),
    ],
)
def test_a_whole_first_pass_gives_the_checksum(tmp_path, on_ranks, reads, is_read_again):
    np.save(path := tmp_path / "a.npy", SQUARE)
    expected, _ = checksum_after(None, path, [[]])
    assert on_ranks(2, checksum_after, path, reads) == [(expected, is_read_again)] * 2
    np.save(path, 2 * SQUARE)
    assert checksum_after(None, path, [[(0, 6)]])[0] != expected


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (SQUARE[:5], {}, "needs a square matrix"),
        (CONDENSED[:14], {}, "needs a square matrix"),
        (SQUARE, {"drop_missing": True}, "--drop-missing does not apply"),
        (SQUARE, {"weights": "0"}, "--weights does not apply.*sample_weight"),
    ],
)
def test_other_forms_are_refused(tmp_path, matrix, options, message):
    np.save(tmp_path / "a.npy", matrix)
    with pytest.raises(InputError, match=message):
        whole_matrix(None, tmp_path / "a.npy", options)
