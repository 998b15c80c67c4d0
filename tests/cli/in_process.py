"""Running commands without starting an interpreter for each."""

import io
from contextlib import redirect_stdout

from hpcclust.cli.main import build_parser
from hpcclust.parallel.team import Team


def run_on(comm, *words):
    """A command's exit status and what this rank printed."""
    words = [str(word) for word in words]
    args = build_parser(words[0]).parse_args(words)
    with Team(comm, 1) as team, redirect_stdout(io.StringIO()) as printed:
        return args.module.run(team, args) or 0, printed.getvalue()


def run(*words):
    """What a command printed, having succeeded."""
    status, printed = run_on(None, *words)
    assert status == 0, printed
    return printed
