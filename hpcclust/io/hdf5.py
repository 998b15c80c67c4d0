"""HDF5 and netCDF-4 files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcclust.arrays import Array
from hpcclust.errors import InputError
from hpcclust.io.array_table import ArrayTable, as_text, count_columns, describe_array
from hpcclust.io.output import check_version
from hpcclust.io.packing import Packing, read_packing
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import BESIDE, check_shape, listed, make_column, reading

LIBRARY_ERRORS = (KeyError, RuntimeError, TypeError, ValueError, OverflowError)
"""What h5py raises, besides OSError, on a damaged file."""


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open a file to read, without locks. A failure to read inside the block names the file."""
    with reading(path, *LIBRARY_ERRORS), h5py.File(path, "r", locking=False) as file:
        version = file.attrs.get("format_version")
        if isinstance(version, np.integer) and {"algorithm", "generator"} & set(file.attrs):
            check_version(path, int(version))
        yield file


@dataclass
class Hdf5Table(ArrayTable):
    packings: dict[str, Packing]

    @contextmanager
    def open(self, name: str) -> Iterator[h5py.Dataset]:
        with open_hdf5(self.path) as file:
            yield file[name]

    def packing(self, name: str) -> Packing:
        return self.packings[name]

    def read_into(self, array: Any, start: int, out: Array) -> None:
        array.read_direct(out, np.s_[start : start + len(out)])


def inspect_hdf5(path: Path, spec: InputSpec) -> Hdf5Table:
    with open_hdf5(path) as file:
        datasets = choose_datasets(path, file, spec)
        n_rows = len(datasets[0])
        check_shape(path, n_rows, sum(count_columns(dataset.shape, dataset.dtype) for dataset in datasets))
        for dataset in datasets:
            check_written(path, dataset)
        chosen = {dataset.name for dataset in datasets}
        others = (item for item in _vectors(datasets[0].parent) if item.name not in chosen)
        beside = [item for item in others if len(item) == n_rows and _is_written(item)]
        columns, places, packings = [], [], {}
        titles = _column_titles(datasets[0])
        for dataset in datasets + beside:
            packing = packings[dataset.name] = read_packing(dataset)
            is_beside = dataset.name not in chosen
            for column, place in describe_array(dataset.name, dataset.shape, dataset.dtype):
                if titles and not is_beside:
                    column = make_column(titles[place.position], column.dtype)
                if packing.is_scaled:
                    column = column._replace(dtype=np.dtype(np.float64))
                columns.append(column._replace(left_out=BESIDE) if is_beside else column)
                places.append(place)
        return Hdf5Table(path, columns, bool(titles) or datasets[0].ndim == 1, n_rows, True, places, packings)


def choose_datasets(path: Path, file: h5py.File, spec: InputSpec) -> list[h5py.Dataset]:
    """One 2-D dataset, one table of records, or 1-D datasets of one length."""
    chosen = file.get(spec.dataset or "/points", None if spec.dataset else file)
    if chosen is None:
        raise InputError(f"{path} has no dataset {spec.dataset}; it holds {_offer(_candidates(file))}")
    if isinstance(chosen, h5py.Group) and isinstance(chosen.get("points"), h5py.Dataset):
        chosen = chosen["points"]
    if not isinstance(chosen, h5py.Group):
        if not _is_table(chosen) and not _is_vector(chosen):
            shape = getattr(chosen, "shape", None)
            raise InputError(
                f"{path}: {chosen.name} holds {chosen.dtype} of shape {shape}; "
                "points need real numbers of shape (rows, columns)"
            )
        return [chosen]
    candidates = _candidates(chosen)
    if spec.dataset:  # A group that was named stands for its own columns before those of its subgroups.
        candidates = [found for found in candidates if found[0].parent == chosen] or candidates
    if spec.columns:
        wanted = {name.casefold() for name in spec.columns}
        candidates = [found for found in candidates if wanted <= _names(found)] or candidates
    if not candidates:
        raise InputError(f"{path} holds no 1-D or 2-D dataset of numbers in {chosen.name}")
    if len(candidates) > 1:
        raise InputError(
            f"{path} holds several data sets; choose with --dataset, or 1-D ones with --columns: "
            f"{_offer(candidates)}"
        )
    return candidates[0]


def check_written(path: Path, dataset: h5py.Dataset) -> None:
    if not _is_written(dataset):
        raise InputError(f"{path}: {dataset.name} claims the shape {dataset.shape}, but is not all written")


def _is_written(dataset: h5py.Dataset) -> bool:
    """HDF5 makes up zeros for what a writer never wrote, unless it was given another fill value."""
    if dataset.is_virtual or dataset.external or not dataset.size:
        return True
    if dataset.dtype.kind in "iuf" and dataset.fillvalue != 0:
        return True
    if not dataset.chunks:
        return dataset.id.get_storage_size() > 0
    counts = (-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() >= math.prod(counts)


def _column_titles(dataset: h5py.Dataset) -> list[str]:
    """The names that a 2-D dataset's attribute `columns` gives, if it has one for each."""
    titles = np.ravel(dataset.attrs.get("columns", []))
    if dataset.shape[1:] != titles.shape or titles.dtype.kind not in "OSU":
        return []
    return [as_text(title) for title in titles]


def _candidates(top: h5py.Group) -> list[list[h5py.Dataset]]:
    items = [top]
    top.visititems(lambda _, item: items.append(item))
    candidates = [[item] for item in items if _is_table(item)]
    for group in (item for item in items if isinstance(item, h5py.Group)):
        by_length: dict[int, list[h5py.Dataset]] = {}
        for vector in _vectors(group):
            by_length.setdefault(len(vector), []).append(vector)
        for vectors in by_length.values():
            # The axes of a netCDF file are not readings.
            readings = [vector for vector in vectors if not vector.is_scale]
            if any(vector.dtype.kind in "iuf" for vector in readings):
                candidates.append(readings)
    return candidates


def _vectors(group: h5py.Group) -> list[h5py.Dataset]:
    return [item for item in group.values() if _is_vector(item)]


def _is_vector(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and item.ndim == 1 and item.dtype.kind in "biufSO"


def _is_table(item: Any) -> bool:
    if not isinstance(item, h5py.Dataset):
        return False
    return item.ndim == 1 if item.dtype.names else item.ndim == 2 and item.dtype.kind in "biuf"


def _names(datasets: list[h5py.Dataset]) -> set[str]:
    first = datasets[0]
    if first.ndim == 2:
        return {title.casefold() for title in _column_titles(first)}
    vectors = (vector for vector in _vectors(first.parent) if len(vector) == len(first))
    return {
        name.casefold() for name in first.dtype.names or (item.name.rpartition("/")[2] for item in vectors)
    }


def _offer(candidates: list[list[h5py.Dataset]]) -> str:
    offers = [f"{listed([item.name for item in found], 12, 200)} {found[0].shape}" for found in candidates]
    more = f"; and {len(offers) - 100:,} more" if len(offers) > 100 else ""
    return "; ".join(offers[:100]) + more or "no table of numbers"
