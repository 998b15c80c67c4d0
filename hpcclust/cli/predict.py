"""`hpcclust predict`: labels for new points."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hpcclust.cli import options
from hpcclust.errors import InputError

if TYPE_CHECKING:
    from hpcclust.cli.clustering import Prepared
    from hpcclust.io.block import Block
    from hpcclust.io.result import Outcome, Result
    from hpcclust.io.spec import InputSpec
    from hpcclust.parallel.team import Team

EXAMPLE = """
hpcclust predict result.h5 new.csv -o predicted.h5
hpcclust export predicted.h5 --with-input -o predicted.csv"""


def add_arguments(parser: ArgumentParser) -> None:
    options.add_result(parser)
    options.add_input(parser, standardize=False)
    options.add_output(parser, "P.h5")
    parser.description = (
        f"{parser.description}\nA point gets the label of its nearest centre (HCM), core point within eps "
        "(DBSCAN) or point (CHAMELEON).\nThe columns, metric and standardisation are the result's own."
    )


def run(team: "Team", args: Namespace) -> None:
    import numpy as np

    from hpcclust.cli import stored
    from hpcclust.cli.clustering import prepare
    from hpcclust.cli.job import Clock
    from hpcclust.io.funnel import claim_output
    from hpcclust.io.messages import counted
    from hpcclust.io.result import write_result
    from hpcclust.io.source import describe_input

    clock, model = Clock(), stored.open_result(team, args)
    if args.output.suffix.lower() in (".csv", ".parquet", ".npy"):
        raise InputError(
            f"predict writes a result file, such as P.h5; `hpcclust export` makes {args.output} of it"
        )
    if stored.is_prediction(model) and model.algorithm != "hcm":
        raise InputError(f"{args.result} is itself a prediction; use {model.parameters['predicted_by']}")
    inputs = [args.result, *args.inputs, *model.source.spec.paths, *(args.input or [])]
    output = claim_output(team, args.output, args.overwrite, inputs)
    with team.phase("read"):
        block = _read_like(team, model, options.input_spec(args))
        new = prepare(team, block, model.parameters.get("metric", "euclidean"), model.scaling)
    with block.naming_rows(team):
        outcome = (
            _by_centers(team, model, new) if model.algorithm == "hcm" else _by_points(team, model, new, args)
        )
    parameters = {**model.parameters, "predicted_by": args.result.resolve()}
    write_result(
        team,
        output,
        model.algorithm,
        parameters,
        block,
        outcome,
        model.scaling,
        lambda: (clock.startup, clock.total),
    )
    n_noise = int(team.sum(np.count_nonzero(outcome.labels < 0)))
    if team.rank == 0 and not args.quiet:
        n_placed = block.source.n_rows - block.source.n_dropped - n_noise
        print(describe_input(block.source))
        if model.scaling:
            print(f"Standardised them as in {args.result}")
        in_noise = f" and {n_noise:,} in noise" if n_noise else ""
        print(f"Put {counted(n_placed, 'point')} in clusters{in_noise}")
        print(f"Wrote {args.output}")


def _read_like(team: "Team", model: "Result", spec: "InputSpec") -> "Block":
    """The model's columns: by name where both have names, else by position. Collective."""
    from hpcclust.io.columns import find_columns
    from hpcclust.io.inputs import inspect_tables, read_points
    from hpcclust.io.messages import listed
    from hpcclust.io.table import BESIDE

    source = model.source
    width = source.n_rows if source.spec.matrix else len(source.columns)
    if not spec.columns and not source.spec.matrix:
        by_name = replace(spec, columns=tuple(source.columns))
        table = inspect_tables(team, by_name)[0]
        n_columns = sum(column.left_out != BESIDE for column in table.columns)
        n_spare = n_columns - width - len(source.left_out)
        same_layout = n_spare in (0, bool(source.spec.weights)) and all(
            name.isdigit() and int(name) < n_columns for name in source.columns
        )
        if table.named == source.named and (table.named or same_layout):
            try:
                find_columns(table, source.columns)
            except InputError as error:
                raise InputError(f"{error}. Give --columns in place of {listed(source.columns)}") from error
            spec = by_name
    block = read_points(team, spec)
    if len(block.source.columns) != width:
        wanted = "a distance to each clustered row" if source.spec.matrix else listed(source.columns)
        raise InputError(
            f"{model.path} needs {width:,} columns ({wanted}), but {spec.paths[0]} gives "
            f"{len(block.source.columns):,} ({listed(block.source.columns)}); choose them with --columns"
        )
    return block


def _by_centers(team: "Team", model: "Result", new: "Prepared") -> "Outcome":
    from hpcclust.algorithms.hcm import assign
    from hpcclust.cli.stored import stored_centers
    from hpcclust.io.result import Outcome

    found = assign(team, new.data, stored_centers(model))
    with team.phase("assign"):
        labels, objective = found.labels, found.objective()
    arrays: dict[str, Any] = {
        name: model.read(name) for name in ("centers", "scaling/centers") if name in model.datasets
    }
    return Outcome(labels, model.n_clusters, arrays=arrays, attributes={"objective": objective})


def _by_points(team: "Team", model: "Result", new: "Prepared", args: Namespace) -> "Outcome":
    import numpy as np

    from hpcclust.algorithms.metrics import Metric
    from hpcclust.analysis.prediction import label_by_distances, label_by_nearest
    from hpcclust.cli import stored
    from hpcclust.cli.clustering import prepare
    from hpcclust.io.reread import read_again
    from hpcclust.io.result import Outcome

    metric, reach = Metric(model.parameters["metric"], model.parameters.get("period")), np.inf
    with team.phase("read"):
        labels = stored.read_labels(team, model)
        if model.algorithm == "dbscan":
            labels = np.where(stored.read_share(team, model, "core"), labels, -1)
            reach = stored.stored_eps(model)
        old = None if metric.name == "precomputed" else read_again(team, model, args.input)
    if old is None:
        return Outcome(label_by_distances(team, new.data, team.concatenate(labels), reach), model.n_clusters)
    known, labels = prepare(team, old, metric.name, model.scaling).data, old.keep(labels)
    del old  # Or all the points would stay beside the core points.
    if (labels < 0).any():
        known, labels = known.compress(labels >= 0, axis=0), labels[labels >= 0]
    return Outcome(label_by_nearest(team, known, labels, new.data, metric, reach), model.n_clusters)
