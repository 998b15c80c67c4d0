"""`hpcclust report`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from hpcclust.cli.options import positive_number
from hpcclust.errors import InputError

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

EXAMPLE = """\
hpcclust report timings.h5 -o report
hpcclust report jobs-output/*.h5 -o report --latency 2 --bandwidth 25"""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "timings",
        nargs="+",
        type=Path,
        metavar="TIMINGS.h5",
        help="from `hpcclust sweep`; several are combined",
    )
    add("-o", "--output", type=Path, default=Path("report"), metavar="FOLDER", help="(default: report)")
    add("--overwrite", action="store_true", help="replace the files of an earlier report there")
    add("--latency", type=positive_number, default=10, metavar="US",
        help="for the projection: microseconds a message (default: 10)")  # fmt: skip
    add("--bandwidth", type=positive_number, default=5, metavar="GBIT",
        help="for the projection: Gbit/s of payload that a rank gets each way (default: 5)")  # fmt: skip


def run(team: "Team", args: Namespace) -> None:
    with team.agreement():
        if team.rank == 0:
            _report(args)


def _report(args: Namespace) -> None:
    from hpcclust.io.output import Output
    from hpcclust.scaling.projection import Network
    from hpcclust.scaling.report import PAGE, build_report, report_warnings
    from hpcclust.scaling.timings import read_timings

    # A run that stands in two files, as after a copy, counts once.
    runs = list({repr(run): run for path in args.timings for run in read_timings(path)}.values())
    try:
        args.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {args.output}: {error.strerror}") from error
    Output(args.output / PAGE, args.overwrite, args.timings)
    files = build_report(runs, Network(args.latency, args.bandwidth))
    outputs = {name: Output(args.output / name, args.overwrite, args.timings) for name in files}
    for name, output in outputs.items():
        with output.open() as file:
            file.write(files[name])
    for warning in report_warnings(runs):
        print(f"hpcclust: warning: {warning}", file=sys.stderr)
    if not args.quiet:
        n_figures = sum(name.endswith(".png") for name in files)
        print(f"Drew {n_figures} figures from {len(runs)} runs. Open {args.output / PAGE}")
