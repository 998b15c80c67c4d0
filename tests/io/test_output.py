import os
import resource

import h5py
import numpy as np
import pytest

from hpcclust.errors import InputError
from hpcclust.io.funnel import claim_output, shared_hdf5, write_rows
from hpcclust.io.output import Output
from hpcclust.parallel.team import Team
from tests.io.reading import saved


def test_a_file_is_replaced_only_on_request_and_survives_a_failure(tmp_path):
    path = saved(tmp_path, "old")
    with pytest.raises(InputError, match="--overwrite"):
        Output(path)
    with pytest.raises(KeyboardInterrupt), Output(path, True).open() as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    path.chmod(0o600)
    with Output(path, True).open() as file:
        file.write(b"new")
    assert path.stat().st_mode & 0o777 == 0o600
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "new")


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    output = Output(tmp_path / "table.csv")
    path = saved(tmp_path, "another job's")
    with pytest.raises(InputError, match="exists"), output.open() as file:
        file.write(b"mine")
    assert path.read_text() == "another job's"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_replaced(tmp_path, link):
    source = saved(tmp_path, "points")
    link(source, tmp_path / "other")
    for output, read in ((source, source), (tmp_path / "other", source), (source, tmp_path / "other")):
        with pytest.raises(InputError, match="is an input"):
            Output(output, True, [read])


def test_bad_paths_are_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in (
        ("a/r.h5", "no folder"),
        ("", "a folder"),
        ("pipe", "plain"),
        ("x" * 300, "too long"),
    ):
        with pytest.raises(InputError, match=message):
            Output(tmp_path / name, True)


def write_numbers(comm, path, counts, largest_file=resource.RLIM_INFINITY):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Team(comm, 1) as team:
        output = claim_output(team, path, True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, before[1]))
        try:
            with shared_hdf5(team, output) as file:
                dataset = None if file is None else file.create_dataset("numbers", (sum(counts),), int)
                write_rows(team, dataset, sum(counts[: team.rank]) + np.arange(counts[team.rank]))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_rows_stream_in_pieces_from_uneven_ranks(tmp_path, on_ranks):
    on_ranks(4, write_numbers, tmp_path / "r.h5", [0, 1_200_000, 0, 3])
    with h5py.File(tmp_path / "r.h5") as file:
        np.testing.assert_array_equal(file["numbers"], np.arange(1_200_003))
        assert file.attrs["format_version"] == 1


@pytest.mark.parametrize("largest_file", [10, 100_000])
def test_no_room_is_an_error_on_all_ranks_and_leaves_the_old_file(tmp_path, on_ranks, largest_file):
    path = saved(tmp_path, "old", "r.h5")
    with pytest.raises(InputError, match=r"cannot write .*r\.h5: File too large"):
        on_ranks(2, write_numbers, path, [10, 100_000], largest_file)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
