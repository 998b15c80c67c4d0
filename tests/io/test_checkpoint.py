import itertools
from dataclasses import astuple, replace

import h5py
import numpy as np
import pytest

from hpcclust.algorithms.hcm import HcmParams, hcm
from hpcclust.errors import InputError
from hpcclust.io.checkpoint import Checkpoint, Suspended
from hpcclust.parallel.team import Team
from tests.algorithms.test_hcm import blobs, fit
from tests.ranks import block

POINTS = blobs(6000, 3, 20)
SETTINGS = {"n_init": 3, "init": "random", "tol": 1e-3}


def fit_for_a_while(comm, path, n_asks=10**9, parameters=None):
    """Only the last rank is asked to stop, as when a signal reaches one process first."""
    asks = itertools.count()
    with Team(comm, 1) as team:
        last = team.rank == team.size - 1
        saver = Checkpoint(team, path, parameters or {}, 1e9, lambda: last and next(asks) >= n_asks)
        try:
            result = hcm(
                team, block(comm, POINTS) if comm else POINTS, HcmParams(12, **SETTINGS), None, saver
            )
        except Suspended as place:
            return str(place)
        return replace(result, labels=team.concatenate(result.labels))


def test_a_fit_in_many_pieces_at_changing_ranks_gives_the_same_bits(on_ranks, tmp_path):
    places = []
    for n_ranks in itertools.cycle([2, 1, 3]):
        outcomes = on_ranks(n_ranks, fit_for_a_while, tmp_path / "saved.h5", 4)
        if not isinstance(outcomes[0], str):
            break
        assert set(outcomes) == {outcomes[0]}
        assert outcomes[0] not in places
        places.append(outcomes[0])
    assert {place[-1] for place in places} == {"1", "2", "3"}
    np.testing.assert_equal(astuple(outcomes[0]), astuple(fit(POINTS, 12, **SETTINGS)))


def test_other_files_are_refused_and_kept(tmp_path):
    path = tmp_path / "saved.h5"
    fit_for_a_while(None, path, 2, {"seed": 0})
    saved = path.read_bytes()
    with pytest.raises(InputError, match="other parameters: seed was 0 and is now 1"):
        fit_for_a_while(None, path, parameters={"seed": 1})
    assert path.read_bytes() == saved

    with h5py.File(path, "r+") as file:
        start = file["run/centers"].id.get_chunk_info(0).byte_offset
        file.attrs["format_version"] = 2
    damaged = saved[:start] + bytes(8) + saved[start + 8 :]
    for content, message in [
        (path.read_bytes(), "format_version 2"),
        (b"notes", "not an HCM checkpoint"),
        (saved[:2000], r"saved\.h5"),
        (damaged, r"saved\.h5"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            fit_for_a_while(None, path)
        assert path.read_bytes() == content
