"""The tutorial and the Python page work as they are printed."""

import os
import re
import sys
from pathlib import Path

import pandas as pd

from hpcclust.cli.main import COMMANDS, build_parser
from tests.ranks import ROOT, launch


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL
    )


def test_tutorial_runs_and_prints_what_it_shows(tmp_path):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = launch(None, "sh", "-ec", "".join(blocks("tutorial.md", "sh")), cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    for line in "".join(blocks("tutorial.md", "text")).splitlines():
        assert line in done.stdout
    labelled = pd.read_csv(tmp_path / "labelled.csv").query("label >= 0")
    assert len(labelled) > 19_000
    assert labelled.groupby("label").state.agg(lambda states: states.value_counts(True).max()).min() > 0.99


def test_python_examples_run():
    *alone, with_mpi = blocks("python.md", "python")
    exec("".join(alone), {})
    done = launch(2, sys.executable, "-m", "mpi4py", "-c", with_mpi)
    assert done.returncode == 0, done.stderr


def test_every_option_is_in_the_reference():
    documented = set(re.findall(r"--[a-z0-9-]+", (ROOT / "docs/commands.md").read_text()))
    for command in COMMANDS:
        usage = build_parser(command)._subparsers._group_actions[0].choices[command].format_usage()
        assert set(re.findall(r"--[a-z0-9-]+", usage)) <= documented, command
