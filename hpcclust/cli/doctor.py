"""`hpcclust doctor`."""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from hpcclust.errors import BAD_INPUT

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

EXAMPLE = """\
hpcclust doctor --compile
srun --mpi=pmi2 -n 8 hpcclust doctor"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--compile", action="store_true", help="first compile all kernels into the cache")
    parser.add_argument("--json", action="store_true", help="print the findings as one line of JSON")
    parser.add_argument("--no-trial", action="store_true", help="do not try mpiexec on a job of two ranks")


def run(team: "Team", args: Namespace) -> int:
    from hpcclust.scaling.checkup import check_up

    checkup = check_up(team, try_launchers=not args.no_trial, compile_kernels=args.compile)
    if team.rank == 0:
        print(json.dumps(checkup.as_dict()) if args.json else checkup)
    return BAD_INPUT if team.any(bool(checkup.problems)) and not args.json else 0
