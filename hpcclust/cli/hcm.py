"""`hpcclust hcm`: hard c-means."""

import hashlib
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcclust.cli import options
from hpcclust.errors import InputError

if TYPE_CHECKING:
    from hpcclust.algorithms.hcm import HcmResult
    from hpcclust.cli.clustering import Prepared
    from hpcclust.io.checkpoint import Checkpoint
    from hpcclust.io.result import Outcome
    from hpcclust.parallel.team import Team

EXAMPLE = "mpiexec -n 4 hpcclust hcm points.h5 -k 16 --standardize -o result.h5"

SUSPENDED = 75

_SETTINGS = ("n_init", "max_iter", "tol", "target_objective", "seed")
_ENDINGS = {
    "converged": "no label changed",
    "target_objective": "reached --target-objective",
    "tol": "it changed by less than --tol",
    "max_iter": "stopped by --max-iter",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-k",
        type=options.cluster_count,
        metavar="C",
        help="the number of clusters (default: the rows of --init FILE)",
    )
    add(
        "--init",
        default="k-means++",
        metavar="HOW",
        help="k-means++ (the default), random, or a file: centres in the input's own units, or an HCM result",
    )
    add(
        "--n-init",
        type=options.positive_integer,
        metavar="N",
        help="keep the best of N seedings (default: 1)",
    )
    add("--max-iter", type=options.whole_number, metavar="N", help="the most updates (default: 300)")
    add(
        "--tol", type=float, help="stop when the objective changes by less than this fraction (default: 1e-5)"
    )
    add("--target-objective", type=float, metavar="J", help="stop when the objective is at most J")
    options.add_seed(parser)
    add(
        "--checkpoint",
        type=Path,
        metavar="FILE",
        help="save progress here, and go on from it if it exists; SIGUSR1 or SIGTERM saves and exits with 75",
    )
    add(
        "--checkpoint-every",
        type=options.positive_number,
        default=60,
        metavar="SECONDS",
        help="(default: 60)",
    )
    options.add_output(parser)
    options.add_input(parser, weights=True)


def run(team: "Team", args: Namespace) -> int | None:
    must_stop = _catch_signals() if args.checkpoint else None  # Before the slow imports.
    from hpcclust.algorithms.hcm import HcmParams, hcm
    from hpcclust.algorithms.hcm.types import SEEDINGS
    from hpcclust.cli.clustering import run_clustering
    from hpcclust.io.centers import match_columns, read_centers
    from hpcclust.io.checkpoint import Suspended
    from hpcclust.io.funnel import on_first_rank

    init_files = [] if args.init in SEEDINGS else [Path(args.init)]
    given = on_first_rank(team, lambda: read_centers(init_files[0])) if init_files else None
    n_clusters = args.k or (len(given[0]) if given else None)
    if n_clusters is None:
        raise InputError("give the number of clusters with -k; `hpcclust suggest` helps to choose it")
    settings = {name: getattr(args, name) for name in _SETTINGS if getattr(args, name) is not None}
    params = HcmParams(n_clusters, given[0] if given else args.init, **settings)
    parameters = {"n_clusters": params.n_clusters, "init": args.init}
    parameters.update({name: getattr(params, name) for name in _SETTINGS})
    checkpoint = _open_checkpoint(team, args, parameters, must_stop, init_files) if must_stop else None

    def cluster(prepared: "Prepared") -> "Outcome":
        source, init = prepared.block.source, params.init
        if given:
            init = match_columns(*given, source)
            init = prepared.scaling.apply(init) if prepared.scaling else init
        if checkpoint:
            checkpoint.data = {
                "shape": [source.n_rows - source.n_dropped, len(source.columns)],
                "checksum": source.checksum,
                "checksum of --init": None
                if isinstance(init, str)
                else hashlib.sha256(init.data).hexdigest(),
            }
        return _outcome(
            hcm(team, prepared.data, replace(params, init=init), prepared.weights, checkpoint), prepared
        )

    try:
        run_clustering(team, args, "hcm", parameters, cluster, init_files)
    except Suspended as place:
        if team.rank == 0:
            print(
                f"hpcclust: saved {place} in {args.checkpoint}; the same command goes on from there",
                file=sys.stderr,
            )
        return SUSPENDED
    return None


def _catch_signals() -> Callable[[], bool]:
    """The handlers stay, for a second signal must not spoil the exit status."""
    caught = []
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda number, _frame: caught.append(number))
    return lambda: bool(caught)


def _open_checkpoint(
    team: "Team",
    args: Namespace,
    parameters: dict[str, Any],
    must_stop: Callable[[], bool],
    init_files: list[Path],
) -> "Checkpoint":
    from hpcclust.io.checkpoint import Checkpoint

    if args.checkpoint.resolve() == args.output.resolve():
        raise InputError("--checkpoint and -o name the same file")
    # A file of centres is known by its values, so it may move.
    job = {**parameters, "init": "a file" if init_files else args.init, "standardize": args.standardize}
    checkpoint = Checkpoint(
        team, args.checkpoint, job, args.checkpoint_every, must_stop, [*args.inputs, *init_files]
    )
    if checkpoint.run and team.rank == 0 and not args.quiet:
        print(f"Resuming from {checkpoint.run.place} in {args.checkpoint}", flush=True)
    return checkpoint


def _outcome(result: "HcmResult", prepared: "Prepared") -> "Outcome":
    from hpcclust.io.messages import counted
    from hpcclust.io.result import Outcome

    if result.n_distinct is not None:
        rows = counted(result.n_distinct, "distinct row") + (
            "" if prepared.weights is None else " of weight above 0"
        )
        raise InputError(f"cannot make {len(result.centers):,} clusters of {rows}; lower -k")
    arrays = {"centers": result.centers, "history": result.history}
    if prepared.scaling:
        # Undoing the scaling rounds, which could move a point on a boundary when labels are checked.
        arrays.update({"centers": prepared.scaling.undo(result.centers), "scaling/centers": result.centers})
    return Outcome(
        result.labels,
        len(result.centers),
        arrays=arrays,
        attributes={
            "objective": result.objective,
            "n_iter": result.n_iter,
            "stop_reason": result.stop_reason,
        },
        summary=f"objective {result.objective:.8g} after {counted(result.n_iter, 'iteration')} "
        f"({_ENDINGS[result.stop_reason]})",
    )
