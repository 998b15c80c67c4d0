"""CHAMELEON's adjusted Rand index on labelled sets, and a gallery of generated ones.

    python experiments/quality.py --data FOLDER [--rules] [--gallery FILE.png]

FOLDER holds labelled.h5: groups of sets, each with `points`, `truth` (-1 is noise) and the attribute
`n_clusters`. Noise is clustered but not scored.
"""

from argparse import ArgumentParser
from pathlib import Path

import h5py
import numpy as np
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from hpcclust import Chameleon, nearest_neighbors
from hpcclust.arrays import Floats, Ints
from hpcclust.io.generators import generate
from hpcclust.plots.clusters import draw_clusters
from hpcclust.plots.figure import save_figure, styled_figure

Labelled = tuple[Floats, Ints, int]

RULES = {
    "--graph union": {"graph": "union"},
    "--merge ri-rc": {"merge": "ri-rc"},
    "--merge thresholds": {"merge": "thresholds", "n_clusters": None},
    "--graph union --merge ri-rc --neighbors 10": {"graph": "union", "merge": "ri-rc", "n_neighbors": 10},
}


def score(truth: Ints, labels: Ints) -> float:
    return float(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]))


def fit(labelled: Labelled, **options: object) -> Ints:
    return Chameleon(**{"n_clusters": labelled[2], "random_state": 0, **options}).fit_predict(labelled[0])


def mean_score(sets: dict[str, Labelled], **options: object) -> float:
    return float(np.mean([score(labelled[1], fit(labelled, **options)) for labelled in sets.values()]))


def resampled(labelled: Labelled, seed: int) -> Labelled:
    points, truth, n_clusters = labelled
    random = np.random.default_rng(seed)
    rows = random.integers(len(points), size=300_000)
    return points[rows] + random.normal(0, 3, (len(rows), 2)), truth[rows], n_clusters


def with_near_copies(labelled: Labelled) -> Labelled:
    points, truth, n_clusters = labelled
    spacing = np.median(nearest_neighbors(np.unique(points, axis=0), 1)[0])
    copies = np.random.default_rng(0).normal(np.repeat(points, 5, axis=0), spacing / 100)
    return copies, np.repeat(truth, 5), n_clusters


def report(path: Path, rules: bool) -> None:
    with h5py.File(path) as file:
        groups = {
            group: {
                name: (stored["points"][:], stored["truth"][:], int(stored.attrs["n_clusters"]))
                for name, stored in sets.items()
            }
            for group, sets in file.items()
        }
    for name, labelled in groups["shapes"].items():
        if name.startswith("chameleon"):
            for title, samples in (
                ("", [labelled] * 10),
                (" at 300,000", [resampled(labelled, seed) for seed in range(10)]),
            ):
                scores = [score(one[1], fit(one, random_state=seed)) for seed, one in enumerate(samples)]
                print(
                    f"{name}{title}, {len(scores)} seeds: mean {np.mean(scores):.3f}, worst {min(scores):.3f}"
                )
    for group, sets in groups.items():
        means = [mean_score(sets, random_state=seed) for seed in range(5)]
        print(f"{group}, 5 seeds: mean {np.mean(means):.3f}, worst {min(means):.3f}, seed 0 {means[0]:.3f}")
        chosen = [(labelled, fit(labelled, n_clusters=None)) for labelled in sets.values()]
        n_right = sum(labels.max() + 1 == labelled[2] for labelled, labels in chosen)
        mean = np.mean([score(labelled[1], labels) for labelled, labels in chosen])
        print(f"{group} without -k: {mean:.3f}, the true number on {n_right} of {len(sets)}")
    copied = {name: with_near_copies(labelled) for name, labelled in groups["shapes"].items()}
    print(f"shapes with five near copies of each point: {mean_score(copied):.3f}")
    for title, options in RULES.items() if rules else ():
        print(f"shapes with {title}: {mean_score(groups['shapes'], **options):.3f}")


def generated_sets() -> dict[str, Labelled]:
    random = np.random.default_rng(1)

    def labelled(*clusters: Floats) -> Labelled:
        truth = np.repeat(np.arange(len(clusters)), [len(cluster) for cluster in clusters])
        return np.vstack(clusters), truth, len(clusters)

    def blob(x: float, y: float, count: int, deviation: float = 1) -> Floats:
        return random.normal((x, y), deviation, (count, 2))

    def polar(radius: float | Floats, angles: Floats, deviation: float) -> Floats:
        return random.normal(np.column_stack([radius * np.cos(angles), radius * np.sin(angles)]), deviation)

    turns = np.sqrt(random.uniform(4, 160, 1200))
    return {
        "shapes in noise": (*generate("shapes", 6000, 2), 7),
        "spirals": labelled(polar(turns, turns, 0.35), polar(-turns, turns, 0.35)),
        "rings": labelled(
            *(polar(radius, random.uniform(0, 2 * np.pi, 700), 0.11) for radius in (1, 2, 3, 4))
        ),
        "overlapping": labelled(*(blob(4 * x, 4 * y, 400) for x in range(3) for y in range(3))),
        "unequal": labelled(
            blob(0, 0, 3000, 3), blob(11, 0, 600, 0.6), blob(8, 11, 40, 0.5), blob(-9, 12, 150, 1.2)
        ),
        "many": labelled(*(blob(6 * x + 3 * (y % 2), 5.5 * y, 80) for x in range(7) for y in range(7))),
    }


def draw_gallery(path: Path) -> None:
    with styled_figure(7.5, 5.2) as figure:
        for axes, (name, labelled) in zip(figure.subplots(2, 3).flat, generated_sets().items(), strict=True):
            labels = fit(labelled)
            draw_clusters(axes, labelled[0], labels, dot_area=2)
            axes.set_title(f"{name}: ARI {score(labelled[1], labels):.2f}", fontsize=9)
            axes.set_axis_off()
        save_figure(figure, path, "png")
    # A palette makes the file a fraction of the size.
    Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the folder with labelled.h5")
    parser.add_argument("--rules", action="store_true", help="also score the other graph and merge rules")
    parser.add_argument("--gallery", type=Path, metavar="FILE.png", help="draw the generated sets")
    args = parser.parse_args()
    if not (args.data or args.gallery):
        parser.error("give --data, --gallery or both")
    if args.data:
        report(args.data / "labelled.h5", args.rules)
    if args.gallery:
        draw_gallery(args.gallery)


if __name__ == "__main__":
    main()
