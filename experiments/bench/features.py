"""Time every feature through each interface, beside its alternative, and print a Markdown table."""

import argparse
import math
import re
import shlex
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from scipy.spatial.distance import cdist

from hpcclust.algorithms.metrics import EARTH_RADIUS_KM

HERE = Path(__file__).parent
HPCCLUST, MPIEXEC = (str(Path(sys.executable).with_name(name)) for name in ("hpcclust", "mpiexec"))
STORED = {"dbscan": "dbscan clumps.h5 --eps 0.7", "hcm": "hcm clumps.h5 -k 20"}
READERS = {
    ".h5": "h5py.File('{file}')['points'][:]",
    ".npy": "numpy.load('{file}')",
    ".csv": "pandas.read_csv('{file}').to_numpy()",
    ".gz": "pandas.read_csv('{file}').to_numpy()",
    ".parquet": "pandas.read_parquet('{file}').to_numpy()",
}
LIBRARIES = r"\b(?:(?:sklearn|scipy|matplotlib)\.\w+|hpcclust|numpy|pandas|h5py)\b"


def write_input(path: Path, n: int) -> None:
    """Clumps of unequal width in a box that grows with n, so that the density stays the same."""
    random, side, kind = np.random.default_rng(5), box_side(n), path.name.split(".")[0]
    centers, widths = random.uniform(0, side, (n // 200, 3)), random.lognormal(0, 0.4, (n // 200, 1))
    clump = random.integers(len(centers), size=n)
    points = (centers[clump] + widths[clump] * random.standard_normal((n, 3))) % side
    points = {
        "clumps": lambda: points,
        "sorted": lambda: points[points[:, 0].argsort()],
        "duplicates": lambda: points[np.minimum(random.zipf(1.2, n), n) - 1],
        "float32": lambda: points.astype(np.float32),
        "wide": lambda: points @ random.normal(0, 0.1, (3, 50)) + random.normal(0, 0.05, (n, 50)),
        "weighted": lambda: np.column_stack([points, 2 * random.random(n)]),
        "globe": lambda: (points[:, :2] / side - 0.5) * [180, 360],
        "matrix": lambda: cdist(points, points),
    }[kind]()
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["points"] = points
    elif path.suffix == ".npy":
        np.save(path, points)
    elif path.suffix == ".parquet":
        pa.parquet.write_table(pa.table(list(points.T), names=list("xyz")), path)
    else:
        with pa.output_stream(path) as stream:
            pa.csv.write_csv(pa.table(list(points.T.round(4)), names=list("xyz")), stream)


def box_side(n: int) -> float:
    return round(2 * n ** (1 / 3))


def run(command: list[str], folder: Path, cap: float) -> tuple[float, str]:
    """The seconds of a whole process, or infinity past the cap, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run(["timeout", f"{cap:.1f}", *command], cwd=folder, capture_output=True, text=True)
    if done.returncode in (124, -9, 137):
        return math.inf, "inf"
    if done.returncode:
        raise RuntimeError(f"{shlex.join(command)}\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def run_python(code: str, file: str, folder: Path, cap: float, warm_up: bool) -> tuple[float, float]:
    """The seconds of the whole process and of `code` alone."""
    read = f"X = {READERS[Path(file).suffix].format(file=file)}" if re.search(r"\bX\b", code) else ""
    imports = ", ".join(["time", *sorted(set(re.findall(LIBRARIES, f"{read} {code}")))])
    timed = f"start = time.perf_counter()\n{code}\nprint(time.perf_counter() - start)"
    program = "\n".join([f"import {imports}", read, *[timed] * (1 + warm_up)])
    seconds, printed = run([sys.executable, "-c", program], folder, cap)
    return seconds, float(printed.split()[-1])


def measure(feature: dict[str, Any], n: int, folder: Path, cap: float) -> list[str]:
    angle, file = 3 / math.sqrt(n), feature["data"]
    names = {"file": file, "n": n, "side": box_side(n), "timings": HERE.parent / "timings.h5"}
    names |= {"angle": angle, "km": angle * EARTH_RADIUS_KM, "cosine": angle**2 / 20}
    names |= {name: f"{name}.h5" for name in STORED}
    if not (folder / file).exists():
        write_input(folder / file, n)
    for name, command in STORED.items():
        if f"{{{name}}}" in feature.get("command", "") and not (folder / f"{name}.h5").exists():
            run([HPCCLUST, *command.split(), "-o", f"{name}.h5"], folder, 600)
    command = ranks = ours = script = theirs = math.nan
    if "command" in feature:
        words = [HPCCLUST, *(word.format(**names) for word in feature["command"].split())]
        words += ["--overwrite"] * ("-o" in words)
        command = min(run(words, folder, 600)[0] for _ in range(1 if n > 10**5 else 2))
        ranks = run([MPIEXEC, "-n", "2", *words], folder, 600)[0]
    if "python" in feature:
        ours = run_python(feature["python"].format(**names), file, folder, 600, warm_up=True)[1]
    if "script" in feature:
        cap = max(cap, 1.5 * np.nanmax([command, ours]))
        script, theirs = run_python(feature["script"].format(**names), file, folder, cap, warm_up=False)
    if math.isnan(ours):
        theirs = math.nan
    cells = [
        {"nan": "", "inf": f"over {cap:.0f}"}.get(text := f"{value:.3g}", text)
        for value in (command, ranks, script, ours, theirs)
    ]
    return [*cells, "slower" if command > script or ours > theirs else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the features' names")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000, 10_000_000])
    parser.add_argument("--cap", type=float, default=15, help="seconds after which an alternative is stopped")
    args = parser.parse_args()
    table = tomllib.loads((HERE / "features.toml").read_text())
    print("| Feature | Rows | Command, s | On 2 ranks, s | Script, s | In Python, s | Library call, s | |")
    print("|---" * 8 + "|")
    measured = set()
    for size in args.rows:
        with tempfile.TemporaryDirectory() as scratch:
            for name, own in table["features"].items():
                feature = table["defaults"] | table["features"].get(own.get("like"), {}) | own
                n = min(size, feature["most_rows"])
                if re.search(args.only, name) and (name, n) not in measured:
                    measured.add((name, n))
                    (folder := Path(scratch, str(n))).mkdir(exist_ok=True)
                    cells = measure(feature, n, folder, args.cap)
                    print("|", " | ".join([name, f"{n:,}", *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
