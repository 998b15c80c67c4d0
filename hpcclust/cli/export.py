"""`hpcclust export`: a result's labels for other programs."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from hpcclust.cli import options
from hpcclust.errors import InputError

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

EXAMPLE = """\
hpcclust export result.h5 -o labels.npy
hpcclust export result.h5 --columns id,name -o labels.csv
hpcclust export result.h5 --with-input -o labelled.parquet"""

_SUFFIXES = (".csv", ".parquet", ".npy")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_result(parser)
    options.add_output(parser, "FILE")
    parser.add_argument("--with-input", action="store_true", help="put the input's columns before the labels")
    parser.add_argument("--columns", type=options.names, metavar="A,B", help="put only these before them")
    parser.add_argument(
        "--also", choices=("core", "subclusters"), help="add DBSCAN's core points or CHAMELEON's sub-clusters"
    )
    parser.description = f"{parser.description} The name of FILE ends in {', '.join(_SUFFIXES)}."


def run(team: "Team", args: Namespace) -> None:
    from hpcclust.io.funnel import on_first_rank

    if args.output.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot tell the format of {args.output}; end its name in {', '.join(_SUFFIXES)}")
    on_first_rank(team, lambda: _export(team, args))


def _export(team: "Team", args: Namespace) -> None:
    from hpcclust.io.export import Export
    from hpcclust.io.export_formats import write_csv, write_npy, write_parquet
    from hpcclust.io.messages import listed
    from hpcclust.io.output import Output
    from hpcclust.io.reread import check_unchanged
    from hpcclust.io.result import load_result

    result, suffix = load_result(args.result), args.output.suffix.lower()
    output = Output(
        args.output, args.overwrite, [args.result, *result.source.spec.paths, *(args.input or ())]
    )
    if args.also and args.also not in result.datasets:
        raise InputError(f"{args.result} is a result of {result.algorithm}, which has no /{args.also}")
    beside = args.with_input or args.columns or args.input
    if beside and result.source.spec.matrix:
        raise InputError(f"{args.result} was made from a distance matrix, which has no columns to export")
    with team.phase("check"):
        used = check_unchanged(result, args.input) if beside else []
    arrays = ["labels", args.also] if args.also else ["labels"]
    export = Export(result, arrays, used, args.columns, parse=suffix != ".csv", on_progress=team.progress)
    with team.phase("export"), output.open() as file:
        if suffix == ".npy":
            write_npy(file, export.schema, export, export.n_rows)
        else:
            (write_csv if suffix == ".csv" else write_parquet)(file, export.schema, export)
    if not args.quiet:
        print(f"Wrote {export.n_rows:,} rows to {args.output}: {listed(export.schema.names, 20)}")
