"""Compare hpcclust with the fastest peer on each workload, and print a Markdown table."""

import argparse
import json
import math
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from experiments.bench import contenders
from experiments.bench.checks import WrongAnswer, check
from experiments.bench.workloads import Workload, workloads

CORES = sorted(os.sched_getaffinity(0))
MEMORY_CAP = psutil.virtual_memory().total // 2
SLOWER_THAN_BEST = 1.3
"""A peer that takes this many times as long as the best so far is stopped, and not repeated."""


class Race:
    """The runs on one workload. Each is a new process, pinned to its cores."""

    def __init__(self, workload: Workload, folder: Path, args: argparse.Namespace) -> None:
        self.workload, self.folder, self.args = workload, folder, args
        self.remarks: dict[str, str] = {}

    def ours(self, n_ranks: int, n_threads: int) -> float:
        launcher = ["timeout", "900", Path(sys.executable).with_name("mpiexec"), "-n", str(n_ranks)]
        python = [*launcher, sys.executable] if n_ranks > 1 else [sys.executable]
        with self._start(python, "hpcclust", n_ranks * n_threads, n_threads) as child:
            output, errors = child.communicate()
        if child.returncode:
            raise RuntimeError(errors)
        return float(output.split()[-1])

    def peer(self, name: str, n_cores: int, cap: float) -> float:
        """The peer's seconds; infinity, with a remark, if it fails or hits a cap."""
        with self._start([self.args.peers], name, n_cores, n_cores) as child:
            assert child.stdout is not None
            next((line for line in child.stdout if line.strip() == "started"), None)
            try:
                output, errors = child.communicate(timeout=cap + min(cap, contenders.SHORT_SECONDS))
            except subprocess.TimeoutExpired:
                child.kill()
                self.remarks[name] = f"over {cap:.3g} s"
                return math.inf
        if child.returncode:
            self.remarks[name] = "memory cap" if re.search("MemoryError|alloc", errors) else "fails"
            return math.inf
        return float(output.split()[-1])

    def answer(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy")

    def _start(self, python: list, name: str, n_cores: int, n_threads: int) -> subprocess.Popen:
        def confine() -> None:
            os.sched_setaffinity(0, CORES[:n_cores])
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

        environment = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "PARLAY_NUM_THREADS"), str(n_threads))
        if name != "faiss":  # Its older OpenBLAS is the one that runs faster with a core type forced.
            environment = {
                key: value for key, value in environment.items() if not key.startswith("OPENBLAS_")
            }
        job, params = self.workload.job, json.dumps(self.workload.params)
        command = [*python, contenders.__file__, job, name, self.folder, str(n_threads), params]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=environment, preexec_fn=confine, text=True, **pipes)


def compare(race: Race, points: np.ndarray, n_cores: int) -> list[str]:
    """Interleave the programs, and return a row of the table."""
    layouts = [(1, 1)] if n_cores == 1 else [(1, n_cores), (n_cores, 1)]
    ours: dict[tuple[int, int], list[float]] = {layout: [] for layout in layouts}
    peers: dict[str, list[float]] = {name: [] for name in contenders.CONTENDERS[race.workload.job]}
    del peers["hpcclust"]
    if points.shape[1] > 8:  # The likely winner goes first, to set the others' cap.
        peers = dict(reversed(peers.items()))
    race.remarks, best, first_answer = {}, math.inf, None
    for repeat in range(race.args.repeats):
        for layout, times in ours.items():
            times.append(race.ours(*layout))
            first_answer = race.answer("hpcclust") if first_answer is None else first_answer
            if not np.array_equal(first_answer, race.answer("hpcclust")):
                raise WrongAnswer(f"the answer changed at {layout} ranks and threads")
        for name, times in peers.items():
            if repeat == 0 or times[0] <= SLOWER_THAN_BEST * best < math.inf:
                cap = race.args.cap if repeat else min(race.args.cap, SLOWER_THAN_BEST * best + 0.2)
                times.append(race.peer(name, n_cores, cap))
                best = min(best, times[0])
    fastest = min(peers, key=lambda name: median(peers[name]))
    seconds = median(peers[fastest])
    others = [f"{name} {race.remarks.get(name, f'{median(peers[name]):.3g} s')}" for name in peers]
    remark = check(race.workload, points, first_answer, race.answer(fastest)) if seconds < math.inf else ""
    results = [f"{median(times):.3g} s, **{seconds / median(times):.1f}x**" for times in ours.values()]
    return [str(n_cores), f"{fastest} {seconds:.3g} s", *[*results, ""][:2], remark, ", ".join(others)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the environment that holds the peers")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of the public data sets")
    parser.add_argument("--only", default="", help="a regular expression for 'job workload'")
    parser.add_argument("--cores", type=int, nargs="+", default=sorted({1, len(CORES)}))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cap", type=float, default=300, help="seconds after which a peer is stopped")
    args = parser.parse_args()
    print("| Job | Data | Cores | Fastest peer | hpcclust, threads | hpcclust, ranks | Check | All peers |")
    print("|---" * 8 + "|")
    for workload in workloads(args.data):
        if not re.search(args.only, f"{workload.job} {workload.title}"):
            continue
        if workload.needs and not workload.needs.exists():
            print(f"| {workload.job} | {workload.title} | | left out: no {workload.needs} |")
            continue
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "points.npy"), points := workload.make())
            for n_cores in args.cores:
                cells = compare(Race(workload, Path(folder), args), points, n_cores)
                print("|", " | ".join([workload.job, workload.title, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
