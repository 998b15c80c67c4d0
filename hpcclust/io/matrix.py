"""Opening a distance matrix, square or condensed."""

import math
from functools import cached_property
from typing import Any

import h5py
import numpy as np

from hpcclust.algorithms.checks import float_type
from hpcclust.arrays import Floats
from hpcclust.errors import InputError
from hpcclust.io.array_table import batches
from hpcclust.io.binary import MappedArray, inspect_bin, inspect_npy
from hpcclust.io.checksum import Checksum
from hpcclust.io.formats import file_format
from hpcclust.io.hdf5 import LIBRARY_ERRORS, check_written, choose_datasets, open_hdf5
from hpcclust.io.inputs import Block, Source, inspect_tables, read_points
from hpcclust.io.packing import read_packing, with_gaps
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import listed, reading
from hpcclust.limits import MOST_MATRIX_ROWS, MOST_TABLE_MATRIX_ROWS
from hpcclust.parallel.team import Team


class _Hdf5Matrix:
    """A dataset that gives its real values when it is sliced, and keeps its file open meanwhile."""

    def __init__(self, spec: InputSpec) -> None:
        self._path = spec.paths[0]
        with open_hdf5(self._path) as file:
            dataset, *others = choose_datasets(self._path, file, spec)
            if others:
                names = listed([item.name for item in (dataset, *others)])
                raise InputError(f"{self._path} holds several data sets; choose one with --dataset: {names}")
            check_written(self._path, dataset)
            self._packing, self._name = read_packing(dataset), dataset.name
            self.shape, self.chunks = dataset.shape, dataset.chunks
            self.dtype = np.dtype(np.float64) if self._packing.changes_values else dataset.dtype

    @cached_property
    def _dataset(self) -> h5py.Dataset:
        # Room for a whole band of chunks, so that reading a few rows at a time decompresses each once.
        return h5py.File(self._path, "r", locking=False, rdcc_nbytes=64 * 2**20)[self._name]

    def __getitem__(self, key: Any) -> Floats:
        with reading(self._path, *LIBRARY_ERRORS):
            values = with_gaps(*self._packing.unpack(np.asarray(self._dataset[key])))
        return values.astype(self.dtype, copy=False)


def read_matrix(team: Team, spec: InputSpec) -> Block:
    """A block whose `matrix` is the whole matrix, for the rank's share of its rows. Collective."""
    path = spec.paths[0]
    if len(spec.paths) > 1:
        raise InputError("--metric precomputed takes one file, which holds the whole matrix")
    refused = {"--columns": spec.columns, "--weights": spec.weights, "--drop-missing": spec.drop_missing}
    for option in (option for option, given in refused.items() if given):
        raise InputError(f"{option} does not apply to --metric precomputed")
    matrix: Any = None
    with team.agreement():
        match file_format(path):
            case "hdf5":
                matrix = _Hdf5Matrix(spec)
            case "npy":
                matrix = MappedArray(inspect_npy(path))
            case "bin":
                matrix = MappedArray(inspect_bin(path))
    if matrix is None:
        matrix = _read_whole(team, spec)
    n_rows = _count_rows(spec, matrix)
    checksum, width = Checksum(), math.prod(matrix.shape[1:])
    with team.agreement():
        for batch in batches(matrix, team.share(matrix.shape[0])):
            checksum.add(np.ascontiguousarray(matrix[batch], float_type(matrix.dtype)), batch.start * width)
    source = Source(spec, [], False, {}, n_rows, 0, checksum.digest(team))
    rows = team.share(n_rows)
    team.meter.hold(len(rows))
    return Block(source, rows, np.empty((len(rows), 0)), matrix=matrix)


def _read_whole(team: Team, spec: InputSpec) -> Floats:
    (table,) = inspect_tables(team, spec)
    most = MOST_TABLE_MATRIX_ROWS
    if len(table.columns) > most + 1 or table.n_rows * len(table.columns) > 2 * most**2:
        raise InputError(
            f"{table.path}: a distance matrix in text or Parquet can have {most:,} rows at most; "
            "save it as .npy or HDF5, which are read in blocks"
        )
    matrix = team.concatenate(read_points(team, spec).points)
    return matrix.reshape(-1) if 1 in matrix.shape and matrix.size > 1 else matrix


def _count_rows(spec: InputSpec, matrix: Any) -> int:
    path, shape = spec.paths[0], matrix.shape
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{path} holds {matrix.dtype}, but distances must be real numbers")
    n_rows = (1 + math.isqrt(1 + 8 * shape[0])) // 2 if len(shape) == 1 else max(shape, default=0)
    if shape not in ((n_rows, n_rows), (n_rows * (n_rows - 1) // 2,)) or not math.prod(shape):
        raise InputError(
            f"{path} has the shape {shape}, but --metric precomputed needs a square matrix, "
            "or its n(n-1)/2 upper entries as one column"
        )
    if n_rows > MOST_MATRIX_ROWS:
        raise InputError(f"{path} is a matrix of {n_rows:,} rows; the limit is {MOST_MATRIX_ROWS:,}")
    return n_rows


def read_input(team: Team, spec: InputSpec) -> Block:
    """Points or a matrix, whichever the spec says. Collective."""
    return read_matrix(team, spec) if spec.matrix else read_points(team, spec)
