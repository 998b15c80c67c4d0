"""`hpcclust info`: what a result holds."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hpcclust.cli import options

if TYPE_CHECKING:
    from hpcclust.io.result import Result
    from hpcclust.parallel.team import Team

EXAMPLE = """
hpcclust info result.h5
hpcclust info result.h5 --json"""

_MOST_LISTED = 20
_MOST_COLUMNS = 12
_BAR_WIDTH = 30


def add_arguments(parser: ArgumentParser) -> None:
    options.add_result(parser, reads_input=False)
    parser.add_argument("--json", action="store_true", help="print JSON, with every cluster and every rank")


def run(team: "Team", args: Namespace) -> None:
    import numpy as np

    from hpcclust.analysis.sampling import count_labels
    from hpcclust.cli.stored import open_result, read_labels, read_share

    result = open_result(team, args)
    counts = count_labels(team, read_labels(team, result), result.n_clusters)
    sizes = counts[: result.n_clusters]
    facts: dict[str, Any] = {**result.attributes, "n_rows": result.source.n_rows}
    facts |= {"n_dropped": int(counts[-2]), "n_noise": int(counts[-1]), "sizes": sizes.tolist()}
    if "core" in result.datasets:
        facts["n_core"] = int(team.sum(np.count_nonzero(read_share(team, result, "core"))))
    facts["timings"] = {phase: seconds.tolist() for phase, seconds in result.timings.items()}
    if team.rank == 0 and args.json:
        print(json.dumps(facts if result.centers is None else {**facts, "centers": result.centers.tolist()}))
    elif team.rank == 0:
        largest = np.argsort(-sizes, kind="stable")[:_MOST_LISTED].tolist()
        parts = _overview(result, facts), _clusters(facts, largest), _centers(result, largest), _times(facts)
        print("\n\n".join(filter(None, map("\n".join, parts))))


def _overview(result: "Result", facts: dict[str, Any]) -> Iterator[str]:
    from hpcclust.cli.stored import NAMES, describe_parameters
    from hpcclust.io.messages import counted
    from hpcclust.io.source import describe_input

    found = [counted(result.n_clusters, "cluster")]
    if result.algorithm == "dbscan":
        found.append(counted(facts["n_noise"], "noise point"))
    if "n_core" in facts:
        found.append(counted(facts["n_core"], "core point"))
    if "objective" in facts:
        found.append(f"objective {facts['objective']:.8g}")
    if "n_iter" in facts:
        found[-1] += f" after {counted(facts['n_iter'], 'iteration')} ({facts['stop_reason']})"
    yield f"{NAMES[result.algorithm]}: {', '.join(found)}"
    yield f"Parameters: {describe_parameters(result)}"
    yield describe_input(result.source)
    if not all(map(os.path.exists, result.source.spec.paths)):
        yield "The input is no longer there; commands that need it take --input"
    workers = f"{counted(facts['n_ranks'], 'rank')} of {counted(facts['n_threads'], 'thread')}"
    yield f"Made by hpcclust {facts['versions']['hpcclust']} on {workers}"


def _clusters(facts: dict[str, Any], largest: list[int]) -> Iterator[str]:
    sizes, n_used = facts["sizes"], facts["n_rows"] - facts["n_dropped"]
    rows = [(str(label), sizes[label]) for label in largest]
    if n_more := len(sizes) - len(rows):
        rows.append((f"{n_more:,} more", sum(sizes) - sum(size for _, size in rows)))
    if facts["n_noise"]:
        rows.append(("noise", facts["n_noise"]))
    longest = max(size for _, size in rows)
    yield f"{'cluster':>14} {'points':>14} {'share':>7}"
    for name, size in rows:
        bar = "#" * round(_BAR_WIDTH * size / longest)
        yield f"{name:>14} {size:>14,} {size / n_used:>7.1%}  {bar}".rstrip()


def _centers(result: "Result", largest: list[int]) -> Iterator[str]:
    from hpcclust.io.messages import listed

    if result.centers is None or len(result.source.columns) > _MOST_COLUMNS:
        return
    names = [f"  {listed([name]):>10}" for name in result.source.columns]
    yield f"{'centre':>14}" + "".join(names)
    for label in largest:
        cells = zip(result.centers[label], names, strict=True)
        yield f"{label:>14}" + "".join(f" {value:>{len(name) - 1}.6g}" for value, name in cells)


def _times(facts: dict[str, Any]) -> Iterator[str]:
    several = facts["n_ranks"] > 1
    yield f"{'phase':>14} " + (f"{'slowest rank':>14} {'fastest rank':>14}" if several else f"{'time':>14}")
    for phase, seconds in facts["timings"].items():
        yield f"{phase:>14} {max(seconds):>12.3f} s" + (f" {min(seconds):>12.3f} s" if several else "")
