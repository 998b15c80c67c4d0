"""Clusters generated shapes with all three algorithms on one and two ranks, and draws the outcome.

usage: demo.py FOLDER
"""

import shlex
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

from hpcclust.io.result import load_result
from hpcclust.plots.clusters import draw_clusters
from hpcclust.plots.figure import MUTED, save_figure, styled_figure
from hpcclust.scaling.starter import JobFailed, Layout, Starter, available_cores, default_launcher

N_POINTS = 2_000_000
N_DRAWN = 30_000
OPTIONS = {
    "hcm": ["-k", "7"],
    "dbscan": ["--eps", "0.2", "--min-samples", "20"],
    "chameleon": ["-k", "7"],
}
RANKS = (1, 2)
TIMEOUT_SECONDS = 900


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    starter, points = Starter(default_launcher()), folder / "points.h5"

    def hpcclust(n_ranks: int, *arguments: str | Path) -> None:
        print(f"$ mpiexec -n {n_ranks} hpcclust {shlex.join(map(str, arguments))}", flush=True)
        print(starter.run(Layout(n_ranks, 1), [*arguments, "--overwrite"], TIMEOUT_SECONDS))

    warm_up(starter, folder)
    hpcclust(1, "generate", "shapes", "-n", str(N_POINTS), "-o", points)
    results = {name: [folder / f"{name}-{n_ranks}.h5" for n_ranks in RANKS] for name in OPTIONS}
    for name, paths in results.items():
        for n_ranks, path in zip(RANKS, paths, strict=True):
            hpcclust(n_ranks, name, points, *OPTIONS[name], "-o", path)
        if not np.array_equal(load_result(paths[0]).labels, load_result(paths[1]).labels):
            sys.exit(f"{name} gave different labels on one and two ranks")
    draw_results(points, results, folder / "clusters.png")
    draw_speedup(results, folder / "speedup.png")
    print("Each algorithm gave the same labels on one and two ranks.")
    print(f"Look at {folder / 'clusters.png'} and {folder / 'speedup.png'}")


def warm_up(starter: Starter, folder: Path) -> None:
    """So that no timed rank waits for another to compile."""
    print("Warming up on a few points; the first time, this compiles the kernels.\n", flush=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        points = Path(scratch, "points.h5")
        starter.run(Layout(1, 1), ["generate", "shapes", "-n", "50000", "-o", points], TIMEOUT_SECONDS)
        for name, options in OPTIONS.items():
            starter.run(Layout(2, 1), [name, points, *options, "-o", Path(scratch, name)], TIMEOUT_SECONDS)


def draw_results(points: Path, results: dict[str, list[Path]], target: Path) -> None:
    step = N_POINTS // N_DRAWN
    with h5py.File(points, locking=False) as file:
        plane = file["points"][:][::step]
    with styled_figure(13.5, 4.9) as figure:
        for axes, (name, paths) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
            result = load_result(paths[-1])
            draw_clusters(axes, plane, result.labels[::step])
            axes.set(title=f"{name.upper()}: {result.n_clusters} clusters", aspect=1, xticks=[], yticks=[])
        figure.supxlabel(f"One in {step} of {N_POINTS:,} points; noise is grey", color=MUTED, fontsize=10)
    save_figure(figure, target, "png")


def draw_speedup(results: dict[str, list[Path]], target: Path) -> None:
    has_cores = available_cores() >= RANKS[-1]
    with styled_figure(7.5, 4.5) as figure:
        axes = figure.add_subplot(xlabel="ranks of one thread", xticks=RANKS)
        for name, paths in results.items():
            seconds = np.array([load_result(path).timings["total"].max() for path in paths])
            label = f"{name.upper()}: {seconds[0]:.2f} s, then {seconds[1]:.2f} s"
            axes.plot(RANKS, seconds[0] / seconds if has_cores else seconds, marker="o", label=label)
        if has_cores:
            axes.plot(RANKS, RANKS, ":", color=MUTED, label="ideal")
            axes.set(title=f"Speedup on {N_POINTS:,} points, from one run each", ylabel="speedup")
        else:
            axes.set(
                title="Two ranks share this machine's one core, so there is no speedup", ylabel="seconds"
            )
        axes.set_ylim(bottom=0)
        axes.legend()
    save_figure(figure, target, "png")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except JobFailed as failure:
        sys.exit(f"The command failed with {failure}")
