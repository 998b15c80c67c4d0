"""Opening a distance matrix, square or condensed."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import h5py
import numpy as np

from hpcclust.algorithms.checks import float_type
from hpcclust.arrays import Floats
from hpcclust.errors import InputError
from hpcclust.io.array_table import batches
from hpcclust.io.binary import MappedArray, inspect_bin, inspect_npy
from hpcclust.io.block import Block
from hpcclust.io.checksum import Checksum
from hpcclust.io.formats import file_format
from hpcclust.io.hdf5_file import open_hdf5, reading_values
from hpcclust.io.hdf5_layout import choose_datasets
from hpcclust.io.hdf5_storage import check_readable
from hpcclust.io.inputs import inspect_tables, read_points
from hpcclust.io.messages import listed
from hpcclust.io.packing import read_packing, with_gaps
from hpcclust.io.source import Source
from hpcclust.io.spec import InputSpec
from hpcclust.limits import MOST_MATRIX_ROWS, MOST_TABLE_MATRIX_ROWS
from hpcclust.parallel.team import Team


class _Hdf5Matrix:
    """A dataset that gives its real values when it is sliced, and keeps its file open meanwhile."""

    def __init__(self, spec: InputSpec) -> None:
        self._path = spec.paths[0]
        with open_hdf5(self._path) as file:
            (self._name, dataset), *others = (chosen := choose_datasets(self._path, file, spec)).items()
            if others:
                names = listed(list(chosen))
                raise InputError(f"{self._path} holds several data sets; choose one with --dataset: {names}")
            check_readable(self._path, self._name, dataset)
            self._packing = read_packing(dataset)
            self.shape, self.chunks = dataset.shape, dataset.chunks
            self.dtype = np.dtype(np.float64) if self._packing.changes_values else dataset.dtype

    @cached_property
    def _dataset(self) -> h5py.Dataset:
        # Room for a whole band of chunks, so that reading a few rows at a time decompresses each once.
        return h5py.File(self._path, "r", locking=False, rdcc_nbytes=64 * 2**20)[self._name]

    def __getitem__(self, key: Any) -> Floats:
        with reading_values(self._path):
            values = with_gaps(*self._packing.unpack(np.asarray(self._dataset[key])))
        return values.astype(self.dtype, copy=False)


class _SummedMatrix:
    """Takes a matrix's checksum from a driver's first pass through its rows, which saves reading it again."""

    def __init__(self, matrix: Any) -> None:
        self._matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype
        self._checksum, self._summed = Checksum(), range(0)
        self._is_summing = True

    def __getitem__(self, key: Any) -> Floats:
        values = self._matrix[key]
        if self._is_summing and isinstance(key, slice) and (rows := range(self.shape[0])[key]):
            self._is_summing = rows.step == 1 and (not self._summed or rows.start == self._summed.stop)
            if self._is_summing:
                self._add(values, rows.start)
                self._summed = range((self._summed or rows).start, rows.stop)
        return values

    def digest(self, team: Team) -> str:
        """Collective. It reads the matrix unless the ranks have just covered it between them."""
        self._is_summing = False
        parts = [rows for rows in team.gather_all(self._summed) if rows]
        if [0, *(rows.stop for rows in parts)] != [*(rows.start for rows in parts), self.shape[0]]:
            self._checksum = Checksum()
            with team.agreement():
                for batch in batches(self._matrix, team.share(self.shape[0])):
                    self._add(self._matrix[batch], batch.start)
        return self._checksum.digest(team)

    def _add(self, values: Floats, first_row: int) -> None:
        floats = np.ascontiguousarray(values, float_type(self.dtype))
        self._checksum.add(floats, first_row * math.prod(self.shape[1:]))


def read_matrix(team: Team, spec: InputSpec) -> Block:
    """A block whose `matrix` is the whole matrix, for the rank's share of its rows. Collective.

    Its source has no checksum until `complete_checksum` is called.
    """
    path = spec.paths[0]
    if len(spec.paths) > 1:
        raise InputError("--metric precomputed takes one file, which holds the whole matrix")
    if spec.weights:
        raise InputError(
            "--weights does not apply to --metric precomputed, as a matrix has no column for them; "
            "in Python, DBSCAN.fit takes a matrix with sample_weight"
        )
    if spec.columns or spec.drop_missing:
        raise InputError(
            f"{'--columns' if spec.columns else '--drop-missing'} does not apply to --metric precomputed"
        )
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
    rows, source = team.share(n_rows), Source(spec, [], False, {}, n_rows, 0, checksum="")
    team.meter.hold(len(rows))
    return Block(source, rows, np.empty((len(rows), 0)), matrix=_SummedMatrix(matrix))


def complete_checksum(team: Team, block: Block) -> None:
    """Give a matrix's source its checksum, best after a driver has run. Points have theirs. Collective."""
    if not block.source.checksum:
        block.source = replace(block.source, checksum=block.matrix.digest(team))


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
