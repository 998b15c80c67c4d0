"""Reading files in tests, alone or on ranks."""

from pathlib import Path
from unittest import mock

import h5py
import numpy as np

from hpcclust.io import text_file
from hpcclust.io.inputs import read_points
from hpcclust.io.spec import InputSpec
from hpcclust.parallel.team import Team


def read(*paths, **options):
    return read_block(None, paths, options)


def read_block(comm, paths, options, chunk_bytes=text_file.CHUNK_BYTES):
    """A small `chunk_bytes` makes a small file meet the seams that a large one has."""
    with Team(comm, 1) as team, mock.patch.object(text_file, "CHUNK_BYTES", chunk_bytes):
        block = read_points(team, InputSpec(tuple(map(Path, paths)), **options))
        assert block.rows == team.share(block.source.n_rows)
        assert block.points.flags.c_contiguous
        assert block.points.flags.writeable
        return block


def joined(blocks):
    return np.concatenate([block.points for block in blocks])


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def pdsdbscan(shape, points):
    return np.array(shape, "<i4").tobytes() + points.astype("<f4").tobytes()


def hdf5(folder, **datasets):
    with h5py.File(folder / "a.h5", "w") as file:
        for name, values in datasets.items():
            file.create_dataset(name, data=values, chunks=(7, *values.shape[1:]), compression="gzip")
    return folder / "a.h5"
