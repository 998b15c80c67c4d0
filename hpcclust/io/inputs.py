"""Reading the points that a command works on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcclust.algorithms.checks import check_weights, float_type, tiles
from hpcclust.arrays import Array, Bools, Floats, Ints, Points
from hpcclust.errors import InputError, RowError
from hpcclust.io.blocks import read_block
from hpcclust.io.checksum import Checksum
from hpcclust.io.columns import Selection, select_columns
from hpcclust.io.formats import inspect_table
from hpcclust.io.memory import check_memory
from hpcclust.io.spec import InputSpec
from hpcclust.io.suspects import counts_rows, refuse_totals
from hpcclust.io.table import Table, copy_columns, listed
from hpcclust.parallel.team import Team

__all__ = ["Block", "InputSpec", "Source", "inspect_tables", "read_points"]


@dataclass(frozen=True)
class Source:
    """What was read. It is the same on every rank, and a result records it."""

    spec: InputSpec
    columns: list[str]
    named: bool
    """Whether `columns` are names from the file, and not positions."""
    left_out: dict[str, str]
    """The reason for each column that was not used."""
    n_rows: int
    """Dropped rows included."""
    n_dropped: int
    checksum: str
    counts_rows: bool = False
    """Whether the first column, which the user did not choose, looks like a row index."""


@dataclass
class Block:
    """One rank's part of the input."""

    source: Source
    rows: range
    """Its input rows, dropped ones included: always `team.share(source.n_rows)`."""
    points: Points
    """The rows that were kept. For a distance matrix it has no columns."""
    weights: Floats | None = None
    kept: Bools | None = None
    """For each of `rows`; None if this rank dropped none."""
    matrix: Any = None
    """The whole distance matrix, as an array that is read by slicing."""
    origin: "Origin | None" = None

    def expand(self, values: Array, fill: Any) -> Array:
        """Values for the kept rows as values for all of `rows`."""
        if self.kept is None:
            return values
        expanded = np.full((len(self.kept), *values.shape[1:]), fill, values.dtype)
        expanded[self.kept] = values
        return expanded

    def keep(self, values: Array) -> Array:
        """Values for all of `rows` as values for the kept ones."""
        return values if self.kept is None else values[self.kept]

    @contextmanager
    def naming_rows(self, team: Team) -> Iterator[None]:
        """Reword a RowError, which all ranks must raise, to name the file and its row. Collective."""
        first = int(team.sum_before(len(self.points)))
        try:
            yield
        except RowError as error:
            if self.origin is None:
                raise InputError(f"{self.source.spec.paths[0]}: {error}") from error
            with team.agreement():
                if 0 <= error.row - first < len(self.points):
                    row = self.keep(np.arange(self.rows.start, self.rows.stop))[error.row - first]
                    raise InputError(f"{self.origin.locate(row)[0]} {error.problem}") from error
            raise


@dataclass(frozen=True)
class Origin:
    """The files behind the rows."""

    selections: list[Selection]
    edges: Ints

    def locate(self, row: int, column: int | None = 0) -> tuple[str, str, str]:
        """The file and line of a row, and a cell's column name and text. Column None holds the weights."""
        number = int(np.searchsorted(self.edges, row, side="right")) - 1
        table, picks, weights = self.selections[number]
        pick = picks[column] if column is not None else weights
        assert pick is not None
        place, value = table.locate(int(row - self.edges[number]), pick)
        return f"{table.path}, {place}", table.column_name(pick), value


def read_points(team: Team, spec: InputSpec) -> Block:
    """This rank's share of the rows, all finite. Collective; bad input raises on every rank."""
    selections = select_columns(inspect_tables(team, spec), spec)
    dtype = point_type(selections)
    check_memory(team, sum(table.n_rows for table, *_ in selections), len(selections[0].picks), dtype)
    scan = _Scan()
    points, weights, edges = _read_values(team, selections, dtype, scan)
    origin, n_rows = Origin(selections, edges), int(edges[-1])
    rows = team.share(n_rows)
    if weights is not None:
        scan.add(weights, n_rows * points.shape[1] + rows.start)
    with team.agreement():
        kept = None if scan.is_finite else _rows_to_keep(points, weights, rows, origin, spec.drop_missing)
    refuse_totals(team, selections[-1], points, rows.start, range(edges[-2], n_rows))
    is_chosen = spec.columns or spec.matrix
    has_index = not is_chosen and counts_rows(team, selections[0], points, rows.start, edges[1])
    if kept is not None:
        points, weights = _compact(points, kept), None if weights is None else weights[kept]
    n_kept = int(team.sum(len(points)))
    if not n_kept:
        cause = "every row has a missing value" if n_rows else "there are no rows"
        raise InputError(f"{listed([str(path) for path in spec.paths], longest=1000)}: {cause}")
    first = next((selection for selection in selections if selection.table.named), selections[0])
    n_dropped, digest = n_rows - n_kept, scan.digest(team)
    source = Source(
        spec, first.names, first.table.named, first.left_out, n_rows, n_dropped, digest, has_index
    )
    block = Block(source, rows, points, weights, kept, origin=origin)
    if weights is not None:
        first_kept = int(team.sum_before(len(points)))
        with block.naming_rows(team), team.agreement():
            check_weights(weights, first_kept)
    team.meter.hold(len(points))
    return block


def inspect_tables(team: Team, spec: InputSpec) -> list[Table]:
    """The layout of every file, each looked at by one rank. Collective."""
    with team.agreement():
        mine = [inspect_table(spec.paths[number], spec) for number in team.share(len(spec.paths))]
    return [table for theirs in team.gather_all(mine) for table in theirs]


def point_type(selections: Sequence[Selection]) -> np.dtype[Any]:
    stored = {table.columns[pick].dtype for table, picks, _ in selections for pick in picks}
    return float_type(*(dtype for dtype in stored if dtype is not None))


class _Scan(Checksum):
    """A checksum that also notes whether all values were finite."""

    is_finite = True

    def add(self, values: Array, position: int) -> None:
        self.is_finite = self.is_finite and bool(np.isfinite(values).all())
        super().add(values, position)


def _read_values(
    team: Team, selections: list[Selection], dtype: np.dtype[Any], scan: _Scan
) -> tuple[Floats, Floats | None, Ints]:
    """The points, which `scan` has seen, the weights, and the row at which each table starts."""
    width = len(selections[0].picks)
    weighted = [(table, picks, pick) for table, picks, pick in selections if pick is not None]
    if dtype == np.float64 and not all(table.stores_apart(pick, picks) for table, picks, pick in weighted):
        # In one pass, as parsing or decompressing twice would be slow.
        joined = [Selection(table, [*picks, pick]) for table, picks, pick in weighted]
        both, edges = read_block(team, joined, dtype)
        copy_columns(both[:, :width], points := np.empty((len(both), width)))
        scan.add(points, team.share(edges[-1]).start * width)
        return points, both[:, width].copy(), edges
    points, edges = read_block(team, selections, dtype, lambda part, row: scan.add(part, row * width))
    if not weighted:
        return points, None, edges
    alone = [Selection(table, [pick]) for table, _, pick in weighted]
    return points, read_block(team, alone, np.dtype(np.float64))[0][:, 0], edges


def _rows_to_keep(
    points: Floats, weights: Floats | None, rows: range, origin: Origin, drop_missing: bool
) -> Bools:
    kept = np.ones(len(points), bool)
    for values in (points,) if weights is None else (points, weights[:, None]):
        for tile in tiles(values):
            refused = np.isinf(values[tile]) if drop_missing else ~np.isfinite(values[tile])
            if refused.any():
                row, column = (int(index) for index in np.argwhere(refused)[0])
                place, name, text = origin.locate(rows[tile][row], column if values is points else None)
                if np.isinf(values[tile][row, column]):
                    raise InputError(f"{place}, {name}: {text!r} is infinite")
                raise InputError(
                    f"{place}, {name}: the value is missing ({text!r}); leave such rows out with "
                    "--drop-missing, or the column with --columns"
                )
            kept[tile][np.flatnonzero(np.isnan(values[tile])) // values.shape[1]] = False
    return kept


def _compact(points: Floats, kept: Bools) -> Points:
    """The kept rows, moved up in place."""
    n_kept = 0
    for tile in tiles(points):
        moved = points[tile].compress(kept[tile], axis=0)
        points[n_kept : n_kept + len(moved)] = moved
        n_kept += len(moved)
    return points[:n_kept]
