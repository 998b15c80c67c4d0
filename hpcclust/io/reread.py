"""Reading a result's input again, and making sure that it is still the same."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hpcclust.errors import InputError
from hpcclust.io.inputs import Block
from hpcclust.io.matrix import read_input
from hpcclust.io.result import Result
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import listed
from hpcclust.parallel.team import Team


def read_again(team: Team, result: Result, moved_to: Sequence[Path] | None = None) -> Block:
    """The rank's block as the result's command read it, in the input's own units. Collective."""
    with team.agreement():
        spec = find_input(result, moved_to)
    try:
        block = read_input(team, spec)
    except InputError as error:
        raise changed_error(result, spec, str(error)) from error
    check_same(result, spec, block.source.n_rows, block.source.checksum)
    return block


def find_input(result: Result, moved_to: Sequence[Path] | None = None) -> InputSpec:
    spec = replace(result.source.spec, paths=tuple(moved_to)) if moved_to else result.source.spec
    for path in spec.paths:
        if not os.path.exists(path):  # noqa: PTH110  Path.exists raises for a folder that is closed to us.
            if moved_to:
                raise InputError(f"cannot read {path}: No such file or directory")
            raise InputError(
                f"the input of {result.path} has moved or was removed: there is no {path}; "
                "say where it is now with --input"
            )
    return spec


def check_same(result: Result, spec: InputSpec, n_rows: int, checksum: str) -> None:
    if n_rows != result.source.n_rows:
        raise changed_error(result, spec, f"it had {result.source.n_rows:,} rows and now has {n_rows:,}")
    if checksum != result.source.checksum:
        raise changed_error(result, spec, "its values or their order differ")


def changed_error(result: Result, spec: InputSpec, how: str) -> InputError:
    files = listed([str(path) for path in spec.paths], longest=1000)
    return InputError(
        f"the input {files} has changed since {result.path} was made: {how}. "
        "Cluster it again, or point to the original with --input"
    )
