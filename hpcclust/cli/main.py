"""The `hpcclust` command: chooses a subcommand and runs it as one job.

A subcommand is a module of this package with `EXAMPLE`, `add_arguments(parser)` and `run(team, args)`, or
`main(args)` if it must work without a team. Its top level imports nothing heavy, so that help is quick.
"""

import argparse
import atexit
import gc
import importlib
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from hpcclust import __version__
from hpcclust.cli.job import refuse, run_job
from hpcclust.cli.options import positive_integer
from hpcclust.parallel.launch import is_first_process

COMMANDS = {
    "hcm": "cluster around C centres by hard c-means (k-means)",
    "dbscan": "cluster by density, with noise",
    "chameleon": "find clusters of any shape on a neighbour graph",
    "generate": "write synthetic points and their true labels",
    "suggest": "propose --eps and -k for a data set",
    "info": "describe a result",
    "plot": "draw a result",
    "score": "rate a result, against known labels or without them",
    "export": "write a result's labels as CSV, Parquet or npy",
    "predict": "label new points by a result",
    "verify": "check a result against its definition and its input",
    "sweep": "run a scaling study",
    "report": "draw a scaling study",
    "doctor": "check MPI, the launcher, the cores and the kernel cache",
}
_ALIASES = {"hcm": ["kmeans"]}
_EXAMPLE = """\
hpcclust generate blobs -n 100000 -d 2 -o points.h5
mpiexec -n 2 hpcclust hcm points.h5 -k 8 -o result.h5
hpcclust plot result.h5 -o result.png"""


class _Parser(argparse.ArgumentParser):
    """Speaks once, however many processes a launcher has started."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        sys.exit(refuse(f"{message} (see {self.prog} --help)"))

    def print_help(self, file: Any = None) -> None:
        if is_first_process():
            super().print_help(file)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        _spare_the_collector()
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    args = build_parser(words[0]).parse_args(words)
    if hasattr(args.module, "main"):
        return args.module.main(args)
    return run_job(lambda team: args.module.run(team, args), args.threads, args.quiet)


def build_parser(chosen: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hpcclust",
        description="Cluster large point sets. Every command runs alone or under mpiexec or srun.",
        epilog=_as_epilog(_EXAMPLE),
    )
    parser.add_argument("--version", action="version", version=f"hpcclust {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    name = next((name for name in COMMANDS if chosen in (name, *_ALIASES.get(name, []))), None)
    if name is None:  # For the help, or a message, that lists them all.
        for listed in COMMANDS:
            _add_command(commands, listed)
    else:
        command, module = _add_command(commands, name), importlib.import_module(f"hpcclust.cli.{name}")
        module.add_arguments(command)
        _add_common_arguments(command)
        command.epilog = _as_epilog(module.EXAMPLE)
        command.set_defaults(module=module)
    return parser


def _add_command(commands: Any, name: str) -> argparse.ArgumentParser:
    job = COMMANDS[name]
    return commands.add_parser(name, aliases=_ALIASES.get(name, []), help=job, description=f"{name}: {job}.")


def _spare_the_collector() -> None:
    """Searching the libraries' objects for garbage, as they load and at exit, is a fifth of a small job."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _add_common_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=positive_integer, metavar="N", help="threads in each rank (default: its cores)"
    )
    parser.add_argument("--quiet", action="store_true", help="print no progress and no summary")


def _as_epilog(example: str) -> str:
    return "\n  ".join(["example:", *example.strip().splitlines()])
