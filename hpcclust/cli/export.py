"""`hpcclust export`: a result's labels for other programs."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hpcclust.cli import options
from hpcclust.errors import InputError
from hpcclust.io.messages import listed

if TYPE_CHECKING:
    from hpcclust.io.output import Output
    from hpcclust.io.result import Result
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
    from hpcclust.io.output import Output
    from hpcclust.io.result import load_result

    result = load_result(args.result)
    output = Output(
        args.output, args.overwrite, [args.result, *result.source.spec.paths, *(args.input or ())]
    )
    if args.also and args.also not in result.datasets:
        raise InputError(f"{args.result} is a result of {result.algorithm}, which has no /{args.also}")
    beside = bool(args.with_input or args.columns or args.input)
    if beside and result.source.spec.matrix:
        raise InputError(f"{args.result} was made from a distance matrix, which has no columns to export")
    if args.output.suffix.lower() == ".npy" and not (beside or args.also):
        names = _write_labels(result, output)
    else:
        with _without_pandas():
            names = _write_table(team, args, result, output, beside)
    if not args.quiet:
        print(f"Wrote {result.source.n_rows:,} rows to {args.output}: {listed(names, 20)}")


@contextmanager
def _without_pandas() -> Iterator[None]:
    """PyArrow loads pandas if it can, only to tell data frames from arrays. That doubles a small export."""

    class Refusal:
        def find_spec(self, name: str, *_: object) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, refusal := Refusal())
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)


def _write_labels(result: "Result", output: "Output") -> list[str]:
    from hpcclust.io.binary import write_npy

    with output.open() as file:
        write_npy(file, result.source.n_rows, result.batches("labels"))
    return ["label"]


def _write_table(
    team: "Team", args: Namespace, result: "Result", output: "Output", beside: bool
) -> list[str]:
    from hpcclust.io.export import Export
    from hpcclust.io.export_formats import WRITERS
    from hpcclust.io.reread import check_unchanged

    with team.phase("check"):
        used = check_unchanged(result, args.input) if beside else []
    arrays, suffix = ["labels", args.also] if args.also else ["labels"], args.output.suffix.lower()
    export = Export(result, arrays, used, args.columns, parse=suffix != ".csv", on_progress=team.progress)
    with team.phase("export"), output.open() as file:
        WRITERS[suffix](file, export)
    return export.schema.names
