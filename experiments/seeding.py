"""The objective of a default HCM fit against scikit-learn's KMeans, as the table in docs/hcm.md."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_image

from hpcclust import HCM
from hpcclust.io.generators import generate

N_SEEDS = 5


def data_sets(folder: Path | None) -> Iterator[tuple[str, np.ndarray, int]]:
    for n_rows, n_columns, n_clusters, spread in [
        (100_000, 2, 50, 30),
        (100_000, 8, 100, 3),
        (50_000, 32, 64, 0.6),
        (10_000, 300, 100, 0.5),
    ]:
        points, _ = generate("blobs", n_rows, n_columns, 1, n_clusters=n_clusters, spread=spread)
        yield f"{n_clusters} blobs, spread {spread}", points, n_clusters
    random = np.random.default_rng(1)
    truth = random.choice(60, 60_000, p=random.dirichlet(np.full(60, 0.5)))
    centers, widths = random.normal(0, 3, (60, 12)), random.lognormal(0, 0.8, (60, 12))
    yield "60 unequal, stretched clusters", random.normal(centers[truth], widths[truth]), 60
    yield "uniform cube", generate("uniform", 100_000, 6, 1)[0], 50
    yield "pixels of scikit-learn's flower.jpg", load_sample_image("flower.jpg").reshape(-1, 3) * 1.0, 64
    if folder:
        with h5py.File(folder / "household.h5") as file:
            points = file["points"][:].astype(np.float64)
        yield "household power, standardised", (points - points.mean(axis=0)) / points.std(axis=0), 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds household.h5")
    print("| Data | Rows | Columns | C | Median | Worst |\n|---|--:|--:|--:|--:|--:|")
    for name, points, n_clusters in data_sets(parser.parse_args().data):
        ours, theirs = (
            [kind(n_clusters, random_state=seed).fit(points).inertia_ for seed in range(N_SEEDS)]
            for kind in (HCM, KMeans)
        )
        ratios = np.array(ours) / np.median(theirs)
        shape = f"{len(points):,} | {points.shape[1]} | {n_clusters}"
        print(f"| {name} | {shape} | {np.median(ratios):.3f} | {ratios.max():.3f} |", flush=True)


if __name__ == "__main__":
    main()
