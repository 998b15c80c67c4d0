"""The data and parameters on which hpcclust and its peers are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcclust.arrays import Floats
from hpcclust.io.generators import generate


@dataclass(frozen=True)
class Workload:
    job: str
    name: str
    make: Callable[[], Floats]
    params: dict[str, Any]
    needs: Path | None = None
    """A public data file, without which the workload is left out."""

    @property
    def title(self) -> str:
        settings = ", ".join(f"{name} {value}" for name, value in self.params.items())
        return f"{self.name}; {settings}"


def _generated(job: str, kind: str, n: int, d: int, params: dict[str, Any], **shape: Any) -> Workload:
    dtype = shape.pop("dtype", "float64")
    name = f"{kind} {n:,} x {d}" + (", float32" if dtype == "float32" else "")
    return Workload(job, name, lambda: generate(kind, n, d, seed=1, **shape)[0].astype(dtype), params)


def _household(job: str, folder: Path, n_rows: int | None, params: dict[str, Any]) -> Workload:
    def make() -> Floats:
        with h5py.File(folder / "household.h5") as file:
            points = file["points"][:n_rows].astype(np.float64)
        return (points - points.mean(axis=0)) / points.std(axis=0)

    return Workload(job, f"household {n_rows or 2_075_259:,} x 7", make, params, folder / "household.h5")


def _text(job: str, path: Path, params: dict[str, Any], **layout: Any) -> Workload:
    return Workload(job, path.name, lambda: np.loadtxt(path, **layout), params, path)


def _dense_blobs() -> Floats:
    return generate("blobs", 180_000, 2, seed=1, n_clusters=12, spread=400)[0] * 15


def _lines(n_rows: int = 1_000_000) -> Floats:
    """Three thin curves, and three strips that are far sparser."""
    random = np.random.default_rng(1)
    along, line = random.random(n_rows), random.integers(6, size=n_rows)
    across = 50 * line + 20 * np.sin(20 * along) + 30 * random.random(n_rows) * np.maximum(line - 2, 0) ** 2
    return np.column_stack([1000 * along, across, random.normal(0, 0.05, n_rows)])


def _terrain(side: int = 1000) -> Floats:
    """A scan of hills in map coordinates, line by line, in which a fifth of the returns are from trees."""
    random = np.random.default_rng(1)
    ground = np.indices((side, side)).reshape(2, -1).T / 2 + random.normal(0, 0.05, (side**2, 2))
    trees = (random.random(side**2) < 0.2) * random.uniform(0, 15, side**2)
    height = 10 * np.sin(ground[:, 0] / 30) * np.cos(ground[:, 1] / 20) + trees
    return np.column_stack([np.add(ground, [5e5, 6e6]), height])


def _pixels(n_rows: int = 1_000_000) -> Floats:
    """Thirty colours in light and shade, as whole numbers to 255."""
    random = np.random.default_rng(1)
    colours = random.choice(random.integers(20, 235, (30, 3)), n_rows) * random.uniform(0.6, 1, (n_rows, 1))
    return np.rint(colours + random.normal(0, 3, (n_rows, 3))).clip(0, 255)


def _resampled(path: Path, n_rows: int) -> Floats:
    random = np.random.default_rng(1)
    return random.choice(np.loadtxt(path), n_rows) + random.normal(0, 3, (n_rows, 2))


def workloads(data: Path) -> list[Workload]:
    def density(eps: float, min_samples: int = 10) -> dict[str, Any]:
        return {"eps": eps, "min_samples": min_samples}

    def lloyd(n: int, d: int, k: int, spread: float, dtype: str = "float64") -> Workload:
        return _generated("hcm", "blobs", n, d, {"k": k}, n_clusters=k, spread=spread, dtype=dtype)

    t7 = data / "t7_10k.txt"
    return [
        lloyd(2_000_000, 2, 16, 3),
        lloyd(2_000_000, 7, 16, 1.5),
        lloyd(1_000_000, 3, 256, 3, "float32"),
        _household("hcm", data, None, {"k": 128}),
        lloyd(500_000, 32, 64, 0.6, "float32"),
        lloyd(200_000, 128, 256, 0.3, "float32"),
        _household("hcm-fit", data, None, {"k": 16}),
        _household("hcm-fit", data, None, {"k": 128}),
        _generated("dbscan", "walks", 2_000_000, 2, density(30)),
        _generated("dbscan", "walks", 2_000_000, 3, density(60)),
        _generated("dbscan", "uniform", 2_000_000, 2, density(1.4, 5), side=1414),
        _generated("dbscan", "uniform", 1_000_000, 3, density(1.1, 5), side=100),
        _text("dbscan", data / "places.csv.gz", density(0.2), delimiter=",", skiprows=1),
        _household("dbscan", data, 40_000, density(0.3)),
        _household("dbscan", data, None, density(0.2)),
        _generated("dbscan", "blobs", 50_000, 16, density(3.5), n_clusters=20, spread=2),
        _generated("dbscan", "blobs", 50_000, 64, density(8.8), n_clusters=20, spread=1, dtype="float32"),
        Workload("dbscan", "dense blobs 180,000 x 2", _dense_blobs, density(40)),
        *(
            Workload("dbscan", f"{name} 1,000,000 x 3", make, density(eps, min_samples))
            for name, make, radii in [
                ("lines", _lines, (0.4, 3)),
                ("terrain", _terrain, (0.8, 3.2)),
                ("pixels", _pixels, (1, 3)),
            ]
            for eps, min_samples in zip(radii, (2, 100), strict=True)
        ),
        _generated("neighbors", "walks", 1_000_000, 2, {"k": 10}),
        _generated("neighbors", "walks", 200_000, 7, {"k": 10}),
        _generated("neighbors", "blobs", 50_000, 64, {"k": 10}, n_clusters=20, spread=1, dtype="float32"),
        _text("chameleon", t7, {"k": 9}),
        _generated("chameleon", "walks", 100_000, 2, {"k": 10}),
        _generated("chameleon", "walks", 500_000, 2, {"k": 10}),
        _generated("chameleon-search", "walks", 500_000, 2, {"k": 10}),
        Workload(
            "shapes", "t7_10k.txt resampled to 1,000,000", lambda: _resampled(t7, 1_000_000), {"k": 9}, t7
        ),
    ]
