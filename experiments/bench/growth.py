"""How one rank's time and peak memory grow with the rows and with eps, as a Markdown table."""

import tempfile
from pathlib import Path

from experiments.bench.features import HPCCLUST, run
from hpcclust.io.result import load_result

N_COLUMNS = 3
MEMORY_BOUNDS = {"hcm": (2.5, 16), "dbscan": (3, 48), "chameleon": (3, 600)}
"""Beyond 250 MB: so many times the input, and so many bytes a point."""
RUNS = [
    ("hcm -k 64 --max-iter 30 --tol 0", [1_000_000, 10_000_000]),
    ("dbscan --eps 60 --min-samples 10", [2_000_000, 10_000_000, 20_000_000]),
    ("dbscan --eps 6 --min-samples 1", [10_000_000]),
    ("dbscan --eps 90 --min-samples 100", [10_000_000]),
    ("dbscan --eps 600 --min-samples 10", [10_000_000]),
    ("dbscan --eps 60000 --min-samples 10", [10_000_000]),
    ("chameleon -k 10", [500_000, 2_000_000, 5_000_000]),
]


def measure(command: str, n_rows: int, folder: Path) -> tuple[float, int]:
    """The best `total` of three runs, and their highest resident size in bytes."""
    if not (points := folder / f"{n_rows}.h5").exists():
        run([HPCCLUST, "generate", "walks", "-n", str(n_rows), "-d", str(N_COLUMNS), "-o", str(points)])
    seconds, sizes = [], []
    for _ in range(3):
        output = ["-o", str(folder / "r.h5"), "--overwrite"]
        run([HPCCLUST, *command.split(), str(points), "--threads", "1", *output])
        result = load_result(folder / "r.h5")
        seconds.append(result.timings["total"].max())
        sizes.append(result.read("costs/write/peak_memory").max())
    return min(seconds), max(sizes)


def main() -> None:
    print("| Command | Rows | Seconds | ns a row | Peak memory, MB | Bound, MB |\n|---" + "|--:" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for command, sizes in RUNS:
            copies, per_point = MEMORY_BOUNDS[command.split()[0]]
            for n_rows in sizes:
                seconds, peak = measure(command, n_rows, Path(folder))
                bound = 250 + n_rows * (copies * 8 * N_COLUMNS + per_point) / 1e6
                figures = f"{seconds:.2f} | {seconds / n_rows * 1e9:,.0f} | {peak / 1e6:,.0f} | {bound:,.0f}"
                print(f"| `{command}` | {n_rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
