import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from hpcclust.errors import InputError
from hpcclust.io.inputs import InputSpec
from hpcclust.io.matrix import read_matrix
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


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (SQUARE[:5], {}, "needs a square matrix"),
        (CONDENSED[:14], {}, "needs a square matrix"),
        (SQUARE, {"drop_missing": True}, "--drop-missing does not apply"),
    ],
)
def test_other_forms_are_refused(tmp_path, matrix, options, message):
    np.save(tmp_path / "a.npy", matrix)
    with pytest.raises(InputError, match=message):
        whole_matrix(None, tmp_path / "a.npy", options)
