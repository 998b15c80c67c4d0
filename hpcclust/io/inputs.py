"""Reading the points that a command works on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hpcclust.algorithms.checks import check_weights, float_type, tiles
from hpcclust.arrays import Bools, Floats, Ints, Points
from hpcclust.errors import InputError
from hpcclust.io.block import Block, Origin
from hpcclust.io.checksum import Checksum
from hpcclust.io.columns import Selection, first_named, select_columns
from hpcclust.io.formats import inspect_table
from hpcclust.io.memory import check_memory
from hpcclust.io.messages import listed_files
from hpcclust.io.sharing import read_block
from hpcclust.io.source import Source
from hpcclust.io.spec import InputSpec
from hpcclust.io.suspects import refuse_totals
from hpcclust.io.table import Table, copy_columns
from hpcclust.parallel.team import Team


def read_points(team: Team, spec: InputSpec) -> Block:
    """This rank's share of the rows, all finite. Collective; bad input raises on every rank."""
    selections = select_columns(inspect_tables(team, spec), spec)
    dtype = point_type(selections)
    check_memory(team, sum(table.n_rows for table, *_ in selections), len(selections[0].picks), dtype)
    checksum = Checksum()
    points, weights, edges = _read_values(team, selections, dtype, checksum)
    origin, n_rows = Origin(selections, edges), int(edges[-1])
    rows = team.share(n_rows)
    with team.agreement():
        kept = None if checksum.is_finite else _rows_to_keep(points, weights, rows, origin, spec.drop_missing)
    refuse_totals(team, selections[-1], points, rows.start, range(edges[-2], n_rows))
    if kept is not None:
        points, weights = _compact(points, kept), None if weights is None else weights[kept]
    n_kept = int(team.sum(len(points)))
    if not n_kept:
        cause = "every row has a missing value" if n_rows else "there are no rows"
        raise InputError(f"{listed_files(spec.paths)}: {cause}")
    first = first_named(selections)
    n_dropped, digest = n_rows - n_kept, checksum.digest(team)
    source = Source(spec, first.names, first.table.named, first.left_out, n_rows, n_dropped, digest)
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


def _read_values(
    team: Team, selections: list[Selection], dtype: np.dtype[Any], checksum: Checksum
) -> tuple[Floats, Floats | None, Ints]:
    """The points and the weights, summed in that order, and the row at which each table starts."""
    width = len(selections[0].picks)
    weighted = [(table, picks, pick) for table, picks, pick in selections if pick is not None]
    if dtype == np.float64 and not all(table.stores_apart(pick, picks) for table, picks, pick in weighted):
        # In one pass, as parsing or decompressing twice would be slow.
        joined = [Selection(table, [*picks, pick]) for table, picks, pick in weighted]
        both, edges = read_block(team, joined, dtype)
        points: Floats = np.empty((len(both), width))
        copy_columns(both[:, :width], points)
        weights, start = both[:, width].copy(), team.share(edges[-1]).start
        checksum.add(points, start * width)
        checksum.add(weights, edges[-1] * width + start)
        return points, weights, edges
    points, edges = read_block(team, selections, dtype, lambda part, row: checksum.add(part, row * width))
    if not weighted:
        return points, None, edges
    alone, n_values = [Selection(table, [pick]) for table, _, pick in weighted], edges[-1] * width
    column, _ = read_block(
        team, alone, np.dtype(np.float64), lambda part, row: checksum.add(part, n_values + row)
    )
    return points, column[:, 0], edges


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
