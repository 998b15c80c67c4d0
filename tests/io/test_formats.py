"""What holds for every binary format."""

import random

import numpy as np
import pandas as pd
import pytest

from hpcclust.errors import InputError
from tests.io.reading import hdf5, pdsdbscan, read, saved

POINTS = np.random.default_rng(0).normal(size=(50, 3))


def whole_files(folder):
    np.save(folder / "a.npy", POINTS)
    pd.DataFrame(POINTS, columns=list("xyz")).to_parquet(folder / "a.parquet")
    binary = saved(folder, pdsdbscan((50, 3), POINTS), "a.bin")
    return [folder / "a.npy", binary, folder / "a.parquet", hdf5(folder, points=POINTS)]


def test_a_file_cut_anywhere_is_refused(tmp_path):
    for path in whole_files(tmp_path):
        content = path.read_bytes()
        for length in [*range(12), *range(12, len(content), len(content) // 15), len(content) - 1]:
            with pytest.raises(InputError, match=path.name):
                read(saved(tmp_path, content[:length], path.name))


def test_a_mangled_header_is_refused_or_still_accounts_for_every_byte(tmp_path):
    generator = random.Random(0)
    for path, header_length in zip(whole_files(tmp_path), (128, 8), strict=False):
        content, n_refused = path.read_bytes(), 0
        for _ in range(150):
            mangled = bytearray(content)
            mangled[generator.randrange(header_length)] = generator.choice(b"\0\xff(),-09'{<f")
            try:
                assert read(saved(tmp_path, bytes(mangled), path.name)).points.size == POINTS.size
            except InputError:
                n_refused += 1
        assert n_refused > 100
