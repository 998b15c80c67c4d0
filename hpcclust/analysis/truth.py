"""Known labels, from a column of numbers or text in any input format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcclust.arrays import Ints
from hpcclust.errors import InputError
from hpcclust.io.columns import find_column
from hpcclust.io.formats import file_format, inspect_table
from hpcclust.io.hdf5_file import open_hdf5
from hpcclust.io.messages import listed, listed_files
from hpcclust.io.reread import find_input
from hpcclust.io.result import Result
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import BESIDE, Table
from hpcclust.io.text import TextTable
from hpcclust.parallel.team import Team

NOISE, UNKNOWN = -1, -2
_USUAL_NAMES = ("truth", "labels", "label", "class")
_FILE_ENDINGS = (".csv", ".gz", ".h5", ".npy", ".parquet", ".txt")
_SPECIAL_CELLS = {"-1": NOISE, "-1.0": NOISE, "": UNKNOWN, "nan": UNKNOWN, "-2": UNKNOWN}


class Truth(NamedTuple):
    classes: Ints
    """For this rank's share of the rows: a class from 0, NOISE or UNKNOWN."""
    column: str


def find_truth(
    result: Result, truth: str | None, column: str | None, moved_to: Sequence[Path] | None
) -> tuple[InputSpec, str | None]:
    """How to read `truth`, which is a file or else a column of the result's input, and the column to take."""
    path = Path(truth or "")
    if not path.is_file():
        if truth and (column or path.suffix.lower() in _FILE_ENDINGS):
            raise InputError(f"cannot read {path}: No such file or directory")
        if result.source.spec.matrix:
            raise InputError("a distance matrix has no column of labels; give --truth a file")
        return find_input(result, moved_to), column or truth
    if file_format(path) == "hdf5":
        with open_hdf5(path) as file:
            datasets = [name for name in ([column] if column else ["truth", "labels"]) if name in file]
        if datasets:
            return InputSpec((path,), datasets[0], columns=("0",)), "0"
    if any(own.exists() and path.samefile(own) for own in result.source.spec.paths):
        return replace(result.source.spec, paths=(path,)), column
    return InputSpec((path,)), column


def read_truth(team: Team, spec: InputSpec, column: str | None, n_rows: int) -> Truth:
    """Rank 0 reads the column, as only one reader can number texts consistently. Collective."""
    with team.agreement():
        classes, name = _read_fitting(spec, column, n_rows) if team.rank == 0 else (np.empty(0, np.int32), "")
    edges = team.block_edges(len(team.share(n_rows)))
    mine = np.empty(len(team.share(n_rows)), np.int32)
    team.transfer(dict(enumerate(np.split(classes, edges[1:-1]))) if team.rank == 0 else {}, {0: mine})
    return Truth(mine, team.broadcast(name))


def _read_fitting(spec: InputSpec, column: str | None, n_rows: int) -> Truth:
    classes, name, named = _read(spec, column)
    # Nothing but the count tells whether a lone column of words starts with a header.
    if len(classes) == n_rows - 1 and named and column is None and name.casefold() not in _USUAL_NAMES:
        classes, name, _ = _read(replace(spec, header=False), column)
    if len(classes) != n_rows:
        files = listed_files(spec.paths)
        raise InputError(f"{files} has {len(classes):,} labels, but the result has {n_rows:,} rows")
    return Truth(classes, name)


def _read(spec: InputSpec, column: str | None) -> tuple[Ints, str, bool]:
    batches = []
    for path in spec.paths:
        table = inspect_table(path, spec)
        if column is None and _is_words(table):
            table = inspect_table(path, replace(spec, separator=","))
        pick = _choose(table) if column is None else find_column(table, column)
        batches += [cells for (cells,) in table.cells([pick])]
    numbers: dict[str, int] = {}
    classes = [np.empty(0, np.int32)]
    for cells in batches:
        coded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
        texts = pc.utf8_trim_whitespace(coded.dictionary.cast(pa.string())).fill_null("").to_pylist()
        known = [_SPECIAL_CELLS.get(text.lower()) or numbers.setdefault(text, len(numbers)) for text in texts]
        classes.append(np.array([*known, UNKNOWN], np.int32)[coded.indices.cast(pa.int32()).fill_null(-1)])
    return np.concatenate(classes), table.columns[pick].name, table.named


def _is_words(table: Table) -> bool:
    """Whether its spaces lie within one label, as in "red oak", and not between columns."""
    by_spaces = isinstance(table, TextTable) and table.layout.dialect.separator == " "
    return by_spaces and all(column.dtype is None for column in table.columns)


def _choose(table: Table) -> int:
    names = [column.name.casefold() for column in table.columns]
    own = [pick for pick, column in enumerate(table.columns) if column.left_out not in (BESIDE, "row ids")]
    if len(own) == 1:
        return own[0]
    for name in _USUAL_NAMES:
        if name in names:
            return names.index(name)
    raise InputError(
        f"{table.path} has the columns {listed([column.name for column in table.columns])}; "
        "say which holds the labels with --truth-column"
    )
