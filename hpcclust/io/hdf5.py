"""HDF5 and netCDF-4 files."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcclust.arrays import Array
from hpcclust.io.array_table import ArrayTable, as_text, count_columns, describe_array
from hpcclust.io.hdf5_file import open_dataset, open_hdf5
from hpcclust.io.hdf5_layout import choose_datasets, column_titles, vectors_beside
from hpcclust.io.hdf5_storage import check_readable, is_written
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
        chosen = choose_datasets(path, file, spec)
        first_name, first = next(iter(chosen.items()))
        check_shape(path, len(first), sum(count_columns(item.shape, item.dtype) for item in chosen.values()))
        for name, dataset in chosen.items():
            check_readable(path, name, dataset)
        beside = {name: item for name, item in vectors_beside(file, chosen).items() if is_written(item)}
        columns, places, packings = [], [], {}
        for name, dataset in (chosen | beside).items():
            packing = packings[name] = read_packing(dataset)
            left_out = BESIDE if name in beside else "times" if _holds_times(dataset) else ""
            titles = column_titles(name, dataset)
            for column, place in describe_array(name, dataset.shape, dataset.dtype):
                if titles:
                    column = make_column(titles[place.position], column.dtype, left_out)
                columns.append(column._replace(dtype=np.dtype(np.float64)) if packing.is_scaled else column)
                places.append(place)
        named = first.ndim == 1 or bool(column_titles(first_name, first))
        return Hdf5Table(path, columns, named, len(first), True, places, packings)


def _holds_times(dataset: h5py.Dataset) -> bool:
    """netCDF stores dates as numbers, in units such as "hours since 2020-01-01"."""
    return dataset.ndim == 1 and " since " in as_text(dataset.attrs.get("units", ""))
