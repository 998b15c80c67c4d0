"""Time every feature through each interface, beside its alternative, and print a Markdown table."""

import argparse
import compileall
import math
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import Any

import hpcclust
from experiments.bench.feature_inputs import READERS, box_side, write_input
from hpcclust.algorithms.metrics import EARTH_RADIUS_KM

HERE = Path(__file__).resolve().parent
HPCCLUST, MPIEXEC = (str(Path(sys.executable).with_name(name)) for name in ("hpcclust", "mpiexec"))
LIBRARIES = r"\b(?:(?:sklearn|scipy|matplotlib)\.\w+|hpcclust|numpy|pandas|h5py)\b"
SHORT_SECONDS = 0.3
"""A call is repeated for so long, and its best time counts."""
CLOSE = 1.3
"""A command and a script whose times lie within this factor are run twice more."""

SCRIPT = """\
import signal, time
{setup}
def call():
    start = time.perf_counter()
    exec(code, globals())
    return time.perf_counter() - start
code = compile({code!r}, "script", "exec")
signal.setitimer(signal.ITIMER_REAL, {cap})
times = [call()]
signal.setitimer(signal.ITIMER_REAL, 0)
while sum(times) < {repeat_for}:
    times.append(call())
print(sum(times[1:]), min(times))
"""


def run(command: list[str]) -> tuple[float, str]:
    """The seconds of a whole process, or infinity if its alarm ended it, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    if done.returncode == -signal.SIGALRM:
        return math.inf, "0 inf"
    if done.returncode:
        raise RuntimeError(f"{shlex.join(command)}\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def setup_for(code: str, setup: str, file: str) -> str:
    """The imports and the reading that some code needs."""
    if re.search(r"\bX\b", setup + code):
        setup = f"X = {READERS[file.split('.', 1)[1]].format(file=file)}\n{setup}"
    return f"import {', '.join(sorted(set(re.findall(LIBRARIES, f'{setup} {code}'))))}\n{setup}"


def time_script(setup: str, code: str, cap: float, repeat_for: float) -> tuple[float, float]:
    """The seconds of a whole process that runs `code` once, and of the code alone. It stops at the cap."""
    program = SCRIPT.format(setup=setup, code=code, cap=cap, repeat_for=repeat_for)
    seconds, printed = run([sys.executable, "-c", program])
    repeats, best = map(float, printed.split()[-2:])
    return seconds - repeats, best


def time_call(setup: str, code: str) -> float:
    """The best of at least two calls in this process, as the first may load kernels."""
    variables: dict[str, Any] = {}
    exec(setup, variables)
    compiled, times = compile(code, "call", "exec"), []
    while sum(times) < SHORT_SECONDS or len(times) < 2:
        start = time.perf_counter()
        exec(compiled, variables)
        times.append(time.perf_counter() - start)
    return min(times)


def prepare(feature: dict[str, Any], stored: dict[str, str], n: int) -> dict[str, str]:
    """Write the files that a feature needs, and return its texts with the names filled in."""
    angle, file = 3 / math.sqrt(n), feature["data"]
    names = {
        "file": file,
        "n": n,
        "side": box_side(n),
        "timings": shlex.quote(str(HERE.parent / "timings.h5")),
    }
    names |= {"angle": angle, "km": angle * EARTH_RADIUS_KM, "cosine": angle**2 / 20}
    if not Path(file).exists():
        write_input(Path(file), n)
    for name, command in stored.items():
        names[name] = result = f"{name}-of-{file}"
        if f"{{{name}}}" in feature.get("command", "") and not Path(result).exists():
            run([HPCCLUST, *command.format(file=file).split(), "-o", result])
    return {key: text.format(**names) for key, text in feature.items() if isinstance(text, str)}


def measure(feature: dict[str, str], cap: float) -> list[str]:
    """A table's cells: the command alone and on 2 ranks, the script, our call, the library's, a verdict."""

    def with_setup(key: str) -> tuple[str, str]:
        return setup_for(feature[key], feature.get(f"{key}_setup", ""), feature["data"]), feature[key]

    command = ranks = ours = script = theirs = math.nan
    if "command" in feature:
        words = [HPCCLUST, *shlex.split(feature["command"])]
        words += ["--overwrite"] if "-o" in words else []
        command, ranks = run(words)[0], run([MPIEXEC, "-n", "2", *words])[0]
    if "python" in feature:
        ours = time_call(*with_setup("python"))
    if "script" in feature:
        cap = max(cap, *(CLOSE * seconds for seconds in (command, ours) if not math.isnan(seconds)))
        script, theirs = time_script(*with_setup("script"), cap, SHORT_SECONDS if "python" in feature else 0)
        for _ in range(2 if script < CLOSE * command else 0):
            command, script = (
                min(command, run(words)[0]),
                min(script, time_script(*with_setup("script"), cap, 0)[0]),
            )
    times = command, ranks, script if "command" in feature else math.nan, ours
    times += (theirs if "python" in feature else math.nan,)
    cells = [{"nan": "", "inf": f"over {cap:.2g}"}.get(text := f"{value:.3g}", text) for value in times]
    return [*cells, "slower" if command > script or ours > theirs else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the features' names")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000, 10_000_000])
    parser.add_argument("--cap", type=float, default=2, help="seconds after which a slower script is stopped")
    args = parser.parse_args()
    table = tomllib.loads((HERE / "features.toml").read_text())
    # An installed package has its bytecode, as the other libraries have. A checkout may not.
    compileall.compile_dir(Path(hpcclust.__file__).parent, quiet=1)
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
                    with chdir(folder):
                        cells = measure(prepare(feature, table["stored"], n), args.cap)
                    print("|", " | ".join([name, f"{n:,}", *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
