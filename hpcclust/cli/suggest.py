"""`hpcclust suggest`: parameters to start from."""

import json
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hpcclust.cli import options
from hpcclust.errors import InputError

if TYPE_CHECKING:
    from hpcclust.analysis.eps_choice import EpsChoice
    from hpcclust.analysis.k_choice import KChoice
    from hpcclust.cli.clustering import Prepared
    from hpcclust.parallel.team import Team

EXAMPLE = """
hpcclust suggest readings.csv --standardize -o suggestion.png
hpcclust suggest places.csv --metric haversine --min-samples 10"""

_FEWEST_ROWS = 10
_WIDE_RATIO = 10
_MARK = "  <- proposed"
_FIRM, _DISTINCT = 0.6, 0.5
_READING = (
    "dataset",
    "separator",
    "header",
    "decimal",
    "skip_lines",
    "encoding",
    "standardize",
    "drop_missing",
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--min-samples",
        type=options.positive_integer,
        metavar="N",
        help="find eps for this (default: chosen)",
    )
    add(
        "--max-k",
        type=options.cluster_count,
        default=40,
        metavar="C",
        help="the highest -k to try (default: 40)",
    )
    options.add_metric(parser, period=True)
    options.add_seed(parser)
    add("--json", action="store_true", help="print JSON")
    options.add_output(parser, "FIGURE.png", required=False)
    options.add_input(parser, weights=True)


def run(team: "Team", args: Namespace) -> None:
    from hpcclust.algorithms.metrics import Metric
    from hpcclust.analysis.eps_choice import choose_eps
    from hpcclust.analysis.k_choice import choose_k
    from hpcclust.cli.clustering import load_input
    from hpcclust.cli.figures import claim_figure, write_figure
    from hpcclust.io.source import describe_input

    metric = Metric(args.metric, args.period)
    output = args.output and claim_figure(team, args.output, args.overwrite, args.inputs)
    prepared = load_input(team, args)
    block = prepared.block
    if block.source.n_rows - block.source.n_dropped < _FEWEST_ROWS:
        raise InputError(f"suggest needs at least {_FEWEST_ROWS} rows")
    data = prepared.data if block.matrix is None else block.matrix
    with block.naming_rows(team):
        eps = choose_eps(team, data, len(block.points), metric, prepared.weights, args.min_samples, args.seed)
    if eps is None:
        raise InputError("the rows are all equal, or all but a few, so there is nothing to choose")
    with team.phase("try -k"):
        k = choose_k(team, data, args.max_k, prepared.weights, args.seed) if metric == Metric() else None

    facts: dict[str, Any] = {"eps": eps.best.eps, "min_samples": eps.min_samples, "k": k and k.best.k}
    facts |= {"notes": [*_notes(team, prepared, args)], "commands": _commands(args, facts)}
    facts["eps_trials"] = [rung._asdict() for rung in eps.ladder]
    facts["k_trials"] = [trial._asdict() for trial in k.trials] if k else []

    def draw() -> Any:
        from hpcclust.plots.suggestion import suggestion_figure

        return suggestion_figure(eps, k, " (km)" if metric.name == "haversine" else "")

    if output:
        write_figure(team, output, draw)
    if team.rank == 0 and args.json:
        print(json.dumps(facts))
    elif team.rank == 0:
        print("\n".join([describe_input(block.source), *_report_eps(eps), *_report_k(k), ""]))
        print("".join(f"Note: {note}\n\n" for note in facts["notes"]), end="")
        print("\n  ".join(["Run next:", *facts["commands"].values()]))
        print(
            f"Wrote {args.output}"
            if output
            else "For the k-distance plot and these curves, add -o FIGURE.png"
        )


def _report_eps(choice: "EpsChoice") -> Iterator[str]:
    best, place = choice.best, choice.ladder.index(choice.best)
    yield f"\nDBSCAN: --eps {best.eps:g} --min-samples {choice.min_samples}"
    if best.n_clusters < 2 or best.firmness < _FIRM or best.entropy < 0.05:
        yield "No eps gives several firm clusters, so take this only as a start."
    yield f"{'eps':>12}{'clusters':>10}{'largest':>9}{'noise':>8}" + "   (on a sample)" * choice.is_sampled
    for rung in choice.ladder[max(place % 2, place - 6) : place + 7 : 2]:
        mark = _MARK if rung is best else ""
        yield f"{rung.eps:>12g}{rung.n_clusters:>10,}{rung.largest:>9.1%}{rung.noise:>8.1%}{mark}"


def _report_k(choice: "KChoice | None") -> Iterator[str]:
    if choice is None:
        return
    tried = f"from 2 to {choice.trials[-1].k} on {choice.n_sampled:,} rows"
    yield f"\nHCM: -k {choice.best.k}, the highest silhouette {tried}"
    if choice.best.silhouette < _DISTINCT:
        yield "No -k gives well-separated round clusters, so take this only as a start."
    elif choice.best is choice.trials[-1] and len(choice.trials) > 1:
        yield "That is the end of the range; try a higher --max-k."
    yield f"{'k':>12}{'objective':>14}{'silhouette':>13}"
    for trial in sorted(sorted(choice.trials, key=lambda trial: -trial.silhouette)[:6]):
        mark = _MARK if trial is choice.best else ""
        yield f"{trial.k:>12}{trial.objective:>14.5g}{trial.silhouette:>13.3f}{mark}"


def _notes(team: "Team", prepared: "Prepared", args: Namespace) -> Iterator[str]:
    """Collective."""
    import numpy as np

    from hpcclust.analysis.sampling import sample_rows
    from hpcclust.io.messages import listed

    names = prepared.block.source.columns
    if args.metric in ("haversine", "precomputed") or args.period:
        return
    if sorted(name.casefold()[:3] for name in names) in (["lat", "lon"], ["lat", "lng"]):
        yield "these look like places on the Earth; for distances in km, add --metric haversine."
    elif not args.standardize:
        sample = team.concatenate(
            prepared.data[sample_rows(team, len(prepared.data), 10**6 // len(names) + 100)]
        )
        deviations = sample.std(axis=0, dtype=np.float64)
        widest, narrowest = deviations.argmax(), np.where(deviations > 0, deviations, np.inf).argmin()
        if deviations[widest] > _WIDE_RATIO * deviations[narrowest]:
            wide, narrow = (f"{deviations[at]:.3g} in {listed([names[at]])}" for at in (widest, narrowest))
            yield (
                f"the columns' scales differ widely: the deviation is {wide}, but {narrow}. "
                "Unless they share a unit, run this again with --standardize."
            )


def _commands(args: Namespace, facts: dict[str, Any]) -> dict[str, str]:
    reading = [f"./{path}" if str(path).startswith("-") else str(path) for path in args.inputs]
    if args.columns:
        quoted = (
            '"{}"'.format(name.replace('"', '""')) if {*name} & {*',"'} else name for name in args.columns
        )
        reading += _option("columns", ",".join(quoted))
    for name in _READING:
        reading += _option(name, getattr(args, name)) if getattr(args, name) != "utf-8" else []
    weights = _option("weights", args.weights)
    metric = _option("metric", args.metric != "euclidean" and args.metric)
    period = _option("period", args.period and ",".join(map(repr, args.period)))
    density = ["--eps", f"{facts['eps']:g}", "--min-samples", str(facts["min_samples"])]
    choices = {"dbscan": [*weights, *metric, *period, *density]}
    if facts["k"]:
        choices["hcm"] = [*weights, "-k", str(facts["k"])]
    if not weights and not period:
        choices["chameleon"] = metric
    return {
        name: shlex.join(["hpcclust", name, *reading, *own, "-o", f"{name}.h5"])
        for name, own in choices.items()
    }


def _option(name: str, value: Any) -> list[str]:
    flag, text = f"--{name.replace('_', '-')}", "tab" if value == "\t" else str(value)
    if not value or value is True:
        return [flag] * bool(value)
    return [f"{flag}={text}"] if text.startswith("-") else [flag, text]
