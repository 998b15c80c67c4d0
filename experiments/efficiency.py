"""The efficiency of two ranks and of two threads, on the command and data of each study.

Two busy cores slow each other through caches and memory, whatever they run. So the reference is
not one run alone, but two independent one-rank runs that are started together.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, median

from hpcclust.io.result import load_result
from hpcclust.scaling.starter import Layout, Starter, default_launcher
from hpcclust.scaling.study import Study, load_study

POINTS = {"hcm": 4_000_000, "dbscan": 4_000_000, "chameleon": 2_000_000}
TIMEOUT_SECONDS = 1800


def measure(study: Study, n_points: int, repeats: int, folder: Path) -> list[float]:
    """Median seconds of a run in a pair, on two ranks, and on two threads."""
    alone, launched, points = Starter([]), Starter(default_launcher()), folder / "points.h5"
    launched.run(
        Layout(2, 1), ["generate", *study.generate, "-n", str(n_points), "-o", points], TIMEOUT_SECONDS
    )

    def seconds(layout: Layout, name: str = "result") -> float:
        command, *options = study.command
        result, starter = folder / f"{name}.h5", launched if layout.ranks > 1 else alone
        starter.run(layout, [command, points, *options, "-o", result, "--overwrite"], TIMEOUT_SECONDS)
        return load_result(result).timings["total"].max()

    def pair() -> float:
        with ThreadPoolExecutor(2) as pool:
            return fmean(pool.map(seconds, [Layout(1, 1)] * 2, ["first", "second"]))

    seconds(Layout(2, 1))  # Warms the caches.
    rounds = [(pair(), seconds(Layout(2, 1)), seconds(Layout(1, 2))) for _ in range(repeats)]
    return [median(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(POINTS), help="default: all three")
    parser.add_argument("--repeats", type=int, default=9)
    args = parser.parse_args()
    print("| Study | Points | One rank of a pair | 2 ranks | Efficiency | 2 threads | Efficiency |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in args.studies:
        study = load_study(Path(__file__).with_name(f"{name}.toml"), "workstation")
        with tempfile.TemporaryDirectory() as folder:
            pair, *parallel = measure(study, POINTS[name], args.repeats, Path(folder))
        cells = " | ".join(f"{seconds:.2f} s | {pair / (2 * seconds):.2f}" for seconds in parallel)
        print(f"| {name.upper()} | {POINTS[name]:,} | {pair:.2f} s | {cells} |", flush=True)


if __name__ == "__main__":
    main()
