"""`hpcclust plot`: a picture of a result."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from hpcclust.cli import options

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

EXAMPLE = """
hpcclust plot result.h5 -o clusters.png
hpcclust plot result.h5 --columns Voltage,Current -o two-columns.svg
hpcclust plot result.h5 --kind convergence"""

_KINDS = ("clusters", "convergence", "dendrogram")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_result(parser)
    parser.add_argument(
        "--kind",
        choices=_KINDS,
        default="clusters",
        help="the clusters in a plane (the default), HCM's objective, or CHAMELEON's merges",
    )
    parser.add_argument(
        "--columns",
        type=options.names,
        metavar="X,Y",
        help="any two columns of the input (default: the two clustered ones, or principal components)",
    )
    options.add_output(parser, "FIGURE.png", required=False)


def run(team: "Team", args: Namespace) -> None:
    from hpcclust.cli import pictures
    from hpcclust.cli.figures import claim_figure, write_figure
    from hpcclust.cli.stored import open_result

    result = open_result(team, args)
    ending = ".png" if args.kind == "clusters" else f"-{args.kind}.png"
    path = args.output or args.result.with_name(args.result.stem + ending)
    inputs = [args.result, *result.source.spec.paths, *(args.input or [])]
    output = claim_figure(team, path, args.overwrite, inputs)
    if args.kind == "clusters":
        write_figure(team, output, pictures.clusters(team, result, args.input, args.columns))
    elif args.kind == "convergence":
        write_figure(team, output, pictures.convergence(result))
    else:
        write_figure(team, output, pictures.dendrogram(team, result))
    if team.rank == 0 and not args.quiet:
        print(f"Wrote {path}")
