"""The inputs of the feature benchmark. A file's name says what it holds and in which format."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from scipy.spatial.distance import cdist

READERS = {
    "h5": "h5py.File('{file}')['points'][:]",
    "records.h5": "pandas.DataFrame(h5py.File('{file}')['points'][:]).to_numpy()",
    "npy": "numpy.load('{file}')",
    "bin": "numpy.fromfile('{file}', numpy.float32, offset=8).reshape(-1, 3)",
    "parquet": "pandas.read_parquet('{file}').to_numpy()",
    "csv": "pandas.read_csv('{file}').to_numpy()",
    "csv.gz": "pandas.read_csv('{file}').to_numpy()",
    "txt": "pandas.read_csv('{file}', sep=' ').to_numpy()",
}
"""How a script reads each format."""


def write_input(path: Path, n: int) -> None:
    kind, file_format = path.name.split(".", 1)
    points = _make_points(kind, n)
    if file_format.endswith("h5"):
        with h5py.File(path, "w") as file:
            file["points"] = points if file_format == "h5" else np.rec.fromarrays(points.T, names="x,y,z")
    elif file_format == "npy":
        np.save(path, points)
    elif file_format == "bin":
        path.write_bytes(np.array(points.shape, "<i4").tobytes() + points.astype("<f4").tobytes())
    elif file_format == "parquet":
        pa.parquet.write_table(pa.table(list(points.T), names=list("xyz")), path)
    else:
        options = pa.csv.WriteOptions(delimiter=" " if file_format == "txt" else ",")
        with gzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as text:
            pa.csv.write_csv(pa.table(list(points.T.round(4)), names=list("xyz")), text, options)


def box_side(n: int) -> float:
    return round(2 * n ** (1 / 3))


def _make_points(kind: str, n: int) -> np.ndarray:
    """Clumps of unequal width in a box that grows with n, so that the density stays the same."""
    random, side = np.random.default_rng(5), box_side(n)
    centers, widths = random.uniform(0, side, (n // 200, 3)), random.lognormal(0, 0.4, (n // 200, 1))
    clump = random.integers(len(centers), size=n)
    points = (centers[clump] + widths[clump] * random.standard_normal((n, 3))) % side
    return {
        "clumps": lambda: points,
        "sorted": lambda: points[points[:, 0].argsort()],
        "duplicates": lambda: points[np.minimum(random.zipf(1.2, n), n) - 1],
        "float32": lambda: points.astype(np.float32),
        "wide": lambda: points @ random.normal(0, 0.1, (3, 50)) + random.normal(0, 0.05, (n, 50)),
        "weighted": lambda: np.column_stack([points, 2 * random.random(n)]),
        "globe": lambda: (points[:, :2] / side - 0.5) * [180, 360],
        "matrix": lambda: cdist(points, points),
    }[kind]()
