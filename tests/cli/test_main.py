import shlex
import sys

import h5py
import numpy as np
import pytest

from hpcclust.cli.main import COMMANDS, build_parser
from hpcclust.io.generators import generate
from tests.ranks import hpcclust, launch


@pytest.mark.parametrize("command", COMMANDS)
def test_help_ends_with_examples_that_parse(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        build_parser(command).parse_args([command, "--help"])
    examples = capsys.readouterr().out.rpartition("example:")[2].replace("\\\n", "").splitlines()
    lines = [
        shlex.split(line.partition("hpcclust ")[2], comments=True) for line in examples if "hpcclust " in line
    ]
    assert command in [words[0] for words in lines]
    for words in lines:
        build_parser(words[0]).parse_args(words)


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from hpcclust.cli.main import *; [build_parser(name) for name in COMMANDS]; "
        "print(sorted({'numpy', 'numba', 'h5py', 'mpi4py.MPI', 'pyarrow'} & set(sys.modules)))"
    )
    assert launch(None, sys.executable, "-c", code).stdout == "[]\n"


def test_a_bad_option_is_one_message_under_mpiexec(tmp_path):
    run = hpcclust("generate", "blobs", "-n", 0, "-o", tmp_path / "a.h5", n_ranks=2)
    assert (run.returncode, run.stderr.count("must be at least 1")) == (2, 1)


def test_generate_writes_the_same_rows_from_several_ranks(tmp_path):
    run = hpcclust("generate", "blobs", "-n", 70_001, "-d", 50, "-k", 3, "-o", tmp_path / "a.h5", n_ranks=3)
    assert run.returncode == 0, run.stderr
    points, truth = generate("blobs", 70_001, 50, n_clusters=3)
    with h5py.File(tmp_path / "a.h5") as file:
        np.testing.assert_array_equal(file["points"], points)
        np.testing.assert_array_equal(file["truth"], truth)
