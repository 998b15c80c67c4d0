"""`hpcclust verify`: an independent check of a result."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hpcclust.cli import options
from hpcclust.errors import InputError

if TYPE_CHECKING:
    from hpcclust.analysis.verify.findings import Findings
    from hpcclust.parallel.team import Team

EXAMPLE = "mpiexec -n 4 hpcclust verify result.h5"

WRONG_RESULT = 1

_NEEDED = {"hcm": ("centers",), "dbscan": ("core",), "chameleon": ("subclusters", "linkage")}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_result(parser)
    parser.description = f"{parser.description} The exit status is {WRONG_RESULT} if it is wrong."


def run(team: "Team", args: Namespace) -> int:
    from hpcclust.analysis.verify.result import verify_result
    from hpcclust.cli.stored import is_prediction, open_result
    from hpcclust.io.reread import read_again

    result = open_result(team, args)
    if is_prediction(result) and result.algorithm != "hcm":
        raise InputError(
            f"{args.result} is a prediction, and the definition speaks only of the points that were "
            f"clustered; verify {result.parameters['predicted_by']}"
        )
    if missing := [name for name in _NEEDED[result.algorithm] if name not in result.datasets]:
        raise InputError(f"{args.result} is damaged: it has no /{missing[0]}")
    with team.phase("read"):
        block = read_again(team, result, args.input)
    findings = verify_result(team, result, block)
    if team.rank == 0 and not (args.quiet and findings.hold):
        print("\n".join(_report(findings)))
        print(f"{args.result} {'passes every check' if findings.hold else 'is WRONG'}")
    return 0 if findings.hold else WRONG_RESULT


def _report(findings: "Findings") -> Iterator[str]:
    from hpcclust.io.messages import counted

    yield "ok           the input has the values that were clustered"
    for finding in findings.checked:
        line = f"{'FAILED' if finding.n_faults else 'ok':<13}{finding.claim}"
        if finding.first is not None:
            faults = counted(finding.n_faults, finding.unit)
            line += f": not so for {faults}, first {finding.unit} {finding.first}"
        yield line
    for subject in findings.unchecked:
        yield f"not checked  {subject}"
