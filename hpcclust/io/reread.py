"""Reading a result's input again, and making sure that it is still the same."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from hpcclust.errors import InputError
from hpcclust.io.block import Block
from hpcclust.io.checksum import Checksum
from hpcclust.io.columns import Selection, select_columns
from hpcclust.io.formats import inspect_table
from hpcclust.io.inputs import point_type
from hpcclust.io.matrix import complete_checksum, read_input
from hpcclust.io.messages import listed_files
from hpcclust.io.result import Result
from hpcclust.io.spec import InputSpec
from hpcclust.parallel.team import Team


def read_again(team: Team, result: Result, moved_to: Sequence[Path] | None = None) -> Block:
    """The rank's block as the result's command read it, in the input's own units. Collective."""
    with team.agreement():
        spec = find_input(result, moved_to)
    try:
        block = read_input(team, spec)
    except InputError as error:
        raise _changed_error(result, spec, str(error)) from error
    complete_checksum(team, block)
    _check_same(result, spec, block.source.n_rows, block.source.checksum)
    return block


def check_unchanged(result: Result, moved_to: Sequence[Path] | None = None) -> list[Selection]:
    """The same check for one process, which holds only a batch at a time. It gives the columns used."""
    spec = find_input(result, moved_to)
    checksum, position = Checksum(), 0
    try:
        selections = select_columns([inspect_table(path, spec) for path in spec.paths], spec)
        dtype = point_type(selections)
        reads = [(table, picks, dtype) for table, picks, _ in selections]
        reads += [(table, [pick], np.dtype(np.float64)) for table, _, pick in selections if pick is not None]
        streams = (table.numbers(range(table.n_rows), picks, kind) for table, picks, kind in reads)
        for batch in chain.from_iterable(streams):
            checksum.add(batch, position)
            position += batch.size
    except InputError as error:
        raise _changed_error(result, spec, str(error)) from error
    n_rows = position // (len(selections[0].picks) + (spec.weights is not None))
    _check_same(result, spec, n_rows, checksum.digest(Team(n_threads=1)))
    return selections


def find_input(result: Result, moved_to: Sequence[Path] | None = None) -> InputSpec:
    spec = replace(result.source.spec, paths=tuple(moved_to)) if moved_to else result.source.spec
    for path in spec.paths:
        if not os.access(path, os.F_OK):
            if moved_to:
                raise InputError(f"cannot read {path}: No such file or directory")
            raise InputError(
                f"the input of {result.path} has moved or was removed: there is no {path}; "
                "say where it is now with --input"
            )
    return spec


def _check_same(result: Result, spec: InputSpec, n_rows: int, checksum: str) -> None:
    if n_rows != result.source.n_rows:
        raise _changed_error(result, spec, f"it had {result.source.n_rows:,} rows and now has {n_rows:,}")
    if checksum != result.source.checksum:
        raise _changed_error(result, spec, "its values or their order differ")


def _changed_error(result: Result, spec: InputSpec, how: str) -> InputError:
    files = listed_files(spec.paths)
    return InputError(
        f"the input {files} has changed since {result.path} was made: {how}. "
        "Cluster it again, or point to the original with --input"
    )
