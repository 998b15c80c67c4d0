"""How good `hpcclust suggest` is on labelled sets: python experiments/suggestions.py DATA_FOLDER

The folder holds labelled.h5, whose groups hold sets with `points`, `truth` (-1 is noise) and `n_clusters`.
Scores are adjusted Rand indices over the points that are not noise.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np

from hpcclust.algorithms.dbscan import DbscanParams, dbscan
from hpcclust.algorithms.hcm import HcmParams, hcm
from hpcclust.algorithms.metrics import Metric
from hpcclust.analysis.agreement import agreement
from hpcclust.analysis.eps_choice import choose_eps
from hpcclust.analysis.k_choice import choose_k
from hpcclust.arrays import Floats, Ints
from hpcclust.parallel.team import Team

COLUMNS = ("proposed eps", "knee", "best eps", "proposed k", "true k", "k is true")


def knee(curve: Floats) -> float:
    """The usual choice by eye: the point of the k-distance curve that lies farthest below its chord."""
    return float(curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)])


def measure(team: Team, points: Floats, truth: Ints, true_k: int) -> list[float]:
    eps, k = choose_eps(team, points, len(points), Metric()), choose_k(team, points, 40)
    assert eps is not None and k is not None

    def ari(labels: Ints) -> float:
        return agreement(team, labels[truth >= 0], truth[truth >= 0]).ari

    def with_eps(value: float) -> float:
        return ari(dbscan(team, points, DbscanParams(value, eps.min_samples)).labels)

    def with_k(count: int) -> float:
        return ari(hcm(team, points, HcmParams(count)).labels)

    by_eps = (
        with_eps(eps.best.eps),
        with_eps(knee(eps.reaches)),
        max(with_eps(rung.eps) for rung in eps.ladder),
    )
    return [*by_eps, with_k(k.best.k), with_k(true_k), k.best.k == true_k]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print(f"| Sets | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    with h5py.File(parser.parse_args().folder / "labelled.h5") as file, Team(None, 1) as team:
        for name, group in file.items():
            scores = [
                measure(team, one["points"][()].astype(np.float64), one["truth"][()], one.attrs["n_clusters"])
                for one in group.values()
            ]
            means = " | ".join(f"{mean:.2f}" for mean in np.mean(scores, axis=0))
            print(f"| `{name}` ({len(group)}) | {means} |")


if __name__ == "__main__":
    main()
