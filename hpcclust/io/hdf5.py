"""HDF5 and netCDF-4 files."""

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcclust.arrays import Array
from hpcclust.errors import InputError
from hpcclust.io.array_table import ArrayTable, as_text, count_columns, describe_array
from hpcclust.io.hdf5_file import open_dataset, open_hdf5
from hpcclust.io.hdf5_layout import choose_datasets, column_titles, vectors_in
from hpcclust.io.messages import listed
from hpcclust.io.packing import Packing, read_packing
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import BESIDE, check_shape, make_column


@dataclass
class Hdf5Table(ArrayTable):
    packings: dict[str, Packing]

    def open(self, name: str) -> AbstractContextManager[h5py.Dataset]:
        return open_dataset(self.path, name)

    def packing(self, name: str) -> Packing:
        return self.packings[name]

    def read_into(self, array: Any, start: int, out: Array) -> None:
        # As `read_direct` does, which is slow to work out each batch's selection.
        selection = array.id.get_space()
        selection.select_hyperslab((start, 0)[: out.ndim], out.shape)
        array.id.read(h5py.h5s.create_simple(out.shape), selection, out)


def inspect_hdf5(path: Path, spec: InputSpec) -> Hdf5Table:
    with open_hdf5(path) as file:
        datasets = choose_datasets(path, file, spec)
        n_rows = len(datasets[0])
        check_shape(path, n_rows, sum(count_columns(dataset.shape, dataset.dtype) for dataset in datasets))
        for dataset in datasets:
            check_readable(path, dataset)
        chosen = {dataset.name for dataset in datasets}
        others = (item for item in vectors_in(datasets[0].parent) if item.name not in chosen)
        beside = [item for item in others if len(item) == n_rows and _is_written(item)]
        columns, places, packings = [], [], {}
        for dataset in datasets + beside:
            packing = packings[dataset.name] = read_packing(dataset)
            left_out = BESIDE if dataset.name not in chosen else "times" if _holds_times(dataset) else ""
            titles = column_titles(dataset)
            for column, place in describe_array(dataset.name, dataset.shape, dataset.dtype):
                kind = np.dtype(np.float64) if packing.is_scaled else column.dtype
                columns.append(
                    make_column(titles[place.position], kind, left_out)
                    if titles
                    else column._replace(dtype=kind)
                )
                places.append(place)
        named = datasets[0].ndim == 1 or bool(column_titles(datasets[0]))
        return Hdf5Table(path, columns, named, n_rows, True, places, packings)


def check_readable(path: Path, dataset: h5py.Dataset) -> None:
    storage = dataset.id.get_create_plist()
    for code, _, _, name in map(storage.get_filter, range(storage.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"{path}: {dataset.name} is compressed with the filter {code} ({listed([as_text(name)])}), "
                "which this HDF5 library lacks. Set HDF5_PLUGIN_PATH to a folder that has it, such as the "
                "PLUGIN_PATH of the package hdf5plugin"
            )
    if not _is_written(dataset):
        raise InputError(f"{path}: {dataset.name} claims the shape {dataset.shape}, but is not all written")


def _holds_times(dataset: h5py.Dataset) -> bool:
    """netCDF stores dates as numbers, in units such as "hours since 2020-01-01"."""
    return dataset.ndim == 1 and " since " in as_text(dataset.attrs.get("units", ""))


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
