"""Time each reader beside the library alone, from a cached file to an array of rows."""

import argparse
import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
from numpy.lib.recfunctions import structured_to_unstructured
from pyarrow import csv, parquet

from hpcclust.io.inputs import read_points
from hpcclust.io.spec import InputSpec
from hpcclust.parallel.team import Team


def as_table(points):
    return pa.table(list(points.T), names=[f"x{column}" for column in range(points.shape[1])])


def save_hdf5(path, arrays, **storage):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **storage)


def load_hdf5(path):
    with h5py.File(path) as file:
        arrays = [dataset[()] for dataset in file.values()]
    if len(arrays) > 1:
        return np.column_stack(arrays)
    return structured_to_unstructured(arrays[0]) if arrays[0].dtype.names else arrays[0]


def save_text(path, points, **options):
    with pa.output_stream(path) as stream:
        csv.write_csv(as_table(points.round(6)), stream, csv.WriteOptions(**options))


def load_text(path, **options):
    return np.column_stack(csv.read_csv(path, parse_options=csv.ParseOptions(**options)).columns)


def save_lists(path, points):
    parquet.write_table(
        pa.table({"x": pa.FixedSizeListArray.from_arrays(points.ravel(), points.shape[1])}), path
    )


def load_lists(path):
    lists = parquet.read_table(path)["x"]
    return lists.combine_chunks().flatten().to_numpy().reshape(len(lists), -1)


def records(points, first_type="f8"):
    return np.rec.fromarrays([points[:, 0].astype(first_type), *points.T[1:]])


FILES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "plain.npy": (np.save, np.load),
    "float32.npy": (lambda path, points: np.save(path, points.astype("f4")), np.load),
    "big-endian.npy": (
        lambda path, points: np.save(path, points.astype(">f8")),
        lambda path: np.load(path).astype("f8"),
    ),
    "int64.npy": (
        lambda path, points: np.save(path, (points * 1e6).astype("i8")),
        lambda path: np.load(path).astype("f8"),
    ),
    "fortran.npy": (
        lambda path, points: np.save(path, np.asfortranarray(points)),
        lambda path: np.ascontiguousarray(np.load(path)),
    ),
    "plain.h5": (lambda path, points: save_hdf5(path, {"points": points}), load_hdf5),
    "float32.h5": (lambda path, points: save_hdf5(path, {"points": points.astype("f4")}), load_hdf5),
    "chunked.h5": (lambda path, points: save_hdf5(path, {"points": points}, chunks=True), load_hdf5),
    "gzip.h5": (lambda path, points: save_hdf5(path, {"points": points}, compression=1), load_hdf5),
    "columns.h5": (
        lambda path, points: save_hdf5(path, {f"x{n}": x for n, x in enumerate(points.T)}),
        load_hdf5,
    ),
    "compound.h5": (lambda path, points: save_hdf5(path, {"points": records(points)}), load_hdf5),
    "mixed-compound.h5": (lambda path, points: save_hdf5(path, {"points": records(points, "f4")}), load_hdf5),
    "columns.parquet": (
        lambda path, points: parquet.write_table(as_table(points), path),
        lambda path: np.column_stack(parquet.read_table(path).columns),
    ),
    "lists.parquet": (save_lists, load_lists),
    "commas.csv": (save_text, load_text),
    "spaces.txt": (partial(save_text, delimiter=" "), partial(load_text, delimiter=" ")),
    "commas.csv.gz": (save_text, load_text),
}
"""How each file is written, and how the library reads it."""


def seconds(function, *args):
    start = time.perf_counter()
    held = function(*args)  # noqa: F841  Freeing is no part of reading.
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the files' names")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--columns", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    points = np.random.default_rng(5).normal(size=(args.rows, args.columns))
    pa.set_cpu_count(args.threads)
    print("| File | Library, s | hpcclust, s | Ratio |\n|---|---|---|---|")
    for name in filter(partial(re.search, args.only), FILES):
        save, load = FILES[name]
        with tempfile.TemporaryDirectory() as folder, Team(n_threads=args.threads) as team:
            save(path := Path(folder, name), points)
            turns = [(seconds(load, path), seconds(read_points, team, InputSpec((path,)))) for _ in range(9)]
        theirs, ours = np.min(turns, axis=0)
        print(f"| {name} | {theirs:.3g} | {ours:.3g} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
