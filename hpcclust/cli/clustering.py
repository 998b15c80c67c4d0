"""What the commands that read points share: checks, reading, units, the result file and the summary.

It imports NumPy, so a command imports it inside `run`.
"""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcclust.arrays import Floats
from hpcclust.cli.job import Clock
from hpcclust.cli.options import input_spec
from hpcclust.errors import InputError
from hpcclust.io.block import Block
from hpcclust.io.funnel import claim_output
from hpcclust.io.matrix import complete_checksum, read_input
from hpcclust.io.messages import counted, listed
from hpcclust.io.result import Outcome, write_result
from hpcclust.io.source import describe_input
from hpcclust.io.suspects import check_row_index
from hpcclust.parallel.team import Team

if TYPE_CHECKING:
    from hpcclust.algorithms.standardize import Scaling


@dataclass
class Prepared:
    """A rank's input as a driver takes it."""

    data: Any
    """`Points`, standardised or in radians if that was asked for, or a `DistanceMatrix`."""
    weights: Floats | None
    scaling: "Scaling | None"
    block: Block

    def release(self) -> Any:
        """`data`, with no reference kept, for a driver that frees it once it has a copy."""
        data, self.data = self.data, None
        self.block.points = self.block.points[:, :0].copy()
        return data


def run_clustering(
    team: Team,
    args: Namespace,
    algorithm: str,
    parameters: Mapping[str, Any],
    cluster: Callable[[Prepared], Outcome],
    other_inputs: Iterable[Path] = (),
) -> None:
    """Check, read, cluster, write and report. Collective.

    `parameters` are stored in the units that the user gave them in. Import the driver first, so that
    its import counts as start-up. The result never replaces one of `other_inputs`.
    """
    if args.standardize:
        import hpcclust.algorithms.standardize  # noqa: F401  As start-up.
    output = claim_output(team, args.output, args.overwrite, [*args.inputs, *other_inputs])
    clock = Clock()  # After a collective, so that waiting for another rank's imports is start-up too.
    prepared = load_input(team, args)
    block = prepared.block
    with block.naming_rows(team):
        outcome = cluster(prepared)
    complete_checksum(team, block)
    parameters = {**parameters, "standardize": args.standardize}
    write_result(
        team,
        output,
        algorithm,
        parameters,
        block,
        outcome,
        prepared.scaling,
        lambda: (clock.startup, clock.total),
    )
    n_noise = 0 if args.quiet else int(team.sum(np.count_nonzero(outcome.labels == -1)))
    if team.rank == 0 and not args.quiet:
        found = [counted(outcome.n_clusters, "cluster"), counted(n_noise, "noise point") if n_noise else ""]
        print(describe_input(block.source) + ("\nStandardised the columns" if args.standardize else ""))
        print(f"{algorithm}: {', '.join(filter(None, [*found, outcome.summary]))}")
        workers = f"{counted(team.size, 'rank')} of {counted(team.threads.count, 'thread')}"
        print(f"Wrote {args.output} after {clock.total:.2f} s on {workers}")


def load_input(team: Team, args: Namespace) -> Prepared:
    """Read what the options of `add_input` and `add_metric` ask for. Collective."""
    metric = getattr(args, "metric", "euclidean")
    if args.standardize and (metric in ("haversine", "precomputed") or getattr(args, "period", None)):
        other = "--period" if getattr(args, "period", None) else f"--metric {metric}"
        raise InputError(f"--standardize cannot go with {other}, which needs the input's own units")
    with team.phase("read"):
        block = read_input(team, input_spec(args))
        if (note := check_row_index(team, block)) and team.rank == 0:
            print(f"hpcclust: note: {note}", file=sys.stderr)
    if not args.standardize:
        return prepare(team, block, metric)
    from hpcclust.algorithms.standardize import fit_scaling

    with team.phase("standardize"):
        return prepare(team, block, metric, fit_scaling(team, block.points))


def prepare(
    team: Team, block: Block, metric: str = "euclidean", scaling: "Scaling | None" = None
) -> Prepared:
    """Bring a block into a driver's units. That uses up `block.points`, which change in place. Collective."""
    if block.matrix is not None:
        from hpcclust.algorithms.matrix import DistanceMatrix

        return Prepared(DistanceMatrix(block.matrix), None, None, block)
    points = block.points
    if scaling is not None:
        team.threads.run(
            lambda start, stop: scaling.apply(points[start:stop], points[start:stop]), len(points)
        )
    if metric == "haversine":
        names = listed(block.source.columns)
        if points.shape[1] != 2:
            raise InputError(
                f"--metric haversine needs two columns, latitude and longitude, not {names}; "
                "choose them with --columns"
            )
        if block.source.columns[0].casefold().startswith(("lon", "lng")):
            raise InputError(
                f"--metric haversine needs the latitude first, but the columns are {names}; "
                "give their order with --columns"
            )
        # Radians in float32 would move a place by up to a metre.
        points = block.points = points.astype(np.float64, copy=False)
        np.radians(points, out=points)
    return Prepared(points, block.weights, scaling, block)
