"""`hpcclust sweep`."""

import math
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from hpcclust.cli.options import positive_integer
from hpcclust.errors import InputError

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

EXAMPLE = """\
hpcclust sweep experiments/hcm.toml -o timings.h5
hpcclust report timings.h5 -o report"""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY.toml", help="the command, the data and the grids")
    add("--profile", default="workstation", metavar="NAME", help="which grid (default: workstation)")
    add("-o", "--output", type=Path, default=Path("timings.h5"), metavar="TIMINGS.h5",
        help="added to if it exists, so a sweep resumes (default: timings.h5)")  # fmt: skip
    add("--overwrite", action="store_true", help="start that file afresh")
    add(
        "--input", type=Path, metavar="FILE", help="cluster the first rows of this file, not generated points"
    )
    add("--launcher", type=shlex.split, metavar="WORDS",
        help="mpiexec or srun and its options (default: srun in a SLURM job, else mpiexec)")  # fmt: skip
    add("--cores", type=positive_integer, metavar="N",
        help="time layouts up to this size (default: the cores of this SLURM job or machine)")  # fmt: skip
    add("--only", metavar="RxT", help="run just the layout of R ranks with T threads each")
    add("--list", action="store_true", help="print the profile's layouts and run nothing")


def run(team: "Team", args: Namespace) -> int:
    from hpcclust.io.output import Output
    from hpcclust.scaling.starter import Starter, available_cores, default_launcher
    from hpcclust.scaling.study import cut_to_file, load_study
    from hpcclust.scaling.sweep import Sweep
    from hpcclust.scaling.timings import label_conflicts

    def say(line: str) -> None:
        if not args.quiet:
            print(line, flush=True)

    if team.size > 1:
        raise InputError("sweep starts its own ranks: run it alone, and name the launcher with --launcher")
    study = load_study(args.study, args.profile)
    if args.list:
        print(*sorted({case.layout for case in study.profile.cases(math.inf)}), sep="\n")
        return 0
    starter = Starter(default_launcher() if args.launcher is None else args.launcher)
    cores = args.cores or available_cores()
    cases = study.profile.cases(math.inf if args.only else cores)
    if not starter.launcher:
        say("No MPI was found, so only one rank runs; `hpcclust doctor` says how to add it.")
        cases = [case for case in cases if case.layout.ranks == 1]
    output = Output(args.output, overwrite=True, inputs=filter(None, [args.study, args.input]))
    sweep = Sweep(study, starter, output, args.overwrite, say)
    if args.input:
        cases = cut_to_file(cases, sweep.use_file(args.input))
    cases = [case for case in cases if args.only in (None, str(case.layout))]
    if not cases:
        limit = f"the layout {args.only}" if args.only else f"at most {cores} cores"
        raise InputError(f"the profile {args.profile} has no run on {limit}; --list shows its layouts")

    made = sweep.run(cases)
    problems = label_conflicts(sweep.runs)
    if failed := [run for run in made if run.error]:
        problems.append(
            f"{len(failed)} runs failed and the next sweep retries them; {failed[0]}: {failed[0].error}"
        )
    for problem in problems:
        print(f"hpcclust: {problem}", file=sys.stderr)
    if made:
        say(f"Runs stored: {len(made)}. To draw them: hpcclust report {shlex.quote(str(args.output))}")
    else:
        say(f"{args.output} already holds every run; --overwrite measures them again.")
    return 1 if problems else 0
