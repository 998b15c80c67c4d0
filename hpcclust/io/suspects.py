"""Numbers in a table that are no points: a row index, a row of totals. All of it is collective."""

import re

import numpy as np

from hpcclust.algorithms.checks import tiles
from hpcclust.arrays import Bools, Floats, Ints
from hpcclust.errors import InputError
from hpcclust.io.block import Block
from hpcclust.io.columns import Selection
from hpcclust.parallel.team import Team

_FEWEST_ROWS = 5
"""With fewer, such a pattern may be chance."""
_FIRST_ROWS = 16


def refuse_row_index(team: Team, block: Block) -> None:
    """Refuse a column that nobody chose and that goes up by 1 from row to row of the first long file.

    Points in even steps along a line pass, as does a column x beside a column y.
    """
    if block.source.spec.columns or block.origin is None:
        return
    edges = block.origin.edges
    number = int(np.argmax(np.diff(edges) >= _FEWEST_ROWS))
    selection, file_rows = block.origin.selections[number], range(*edges[number : number + 2])
    points, rows = _kept_rows(block, file_rows, _FIRST_ROWS)
    n_wanted = max(0, _FIRST_ROWS - int(team.sum_before(len(rows))))
    first_points, first_rows = team.concatenate(points[:n_wanted]), team.concatenate(rows[:n_wanted])
    if len(first_rows) < _FEWEST_ROWS:
        return
    with np.errstate(over="ignore", invalid="ignore"):
        start = first_points[0].astype(np.float64)
        steps = (first_points[-1] - start) / (first_rows[-1] - first_rows[0])
        may_count = (steps == 1) & (first_points % 1 == 0).all(axis=0) & ~_named_as_axes(selection)
        if not may_count.any():
            return
        points, rows = _kept_rows(block, file_rows, len(file_rows))
        is_even = _steps_evenly(team, points, rows - first_rows[0], start, steps)
    if (counts := may_count & is_even).any() and not is_even.all():
        table, picks, _ = selection
        raise InputError(
            f"{table.path}: {table.column_name(picks[counts.argmax()])} counts the rows, like an index. "
            f"Leave it out with --columns {_choice(selection, ~counts)}, "
            f"or cluster it too with --columns {_choice(selection, np.ones_like(counts))}"
        )


def _kept_rows(block: Block, within: range, most: int) -> tuple[Floats, Ints]:
    """This rank's first points among some input rows, and their input rows."""
    start, stop = (max(0, edge - block.rows.start) for edge in (within.start, within.stop))
    if block.kept is None:
        points = block.points[start:stop][:most]
        return points, block.rows.start + start + np.arange(len(points))
    rows = block.rows.start + start + np.flatnonzero(block.kept[start:stop])[:most]
    return block.points[np.count_nonzero(block.kept[:start]) :][: len(rows)], rows


def _steps_evenly(team: Team, points: Floats, rows: Ints, start: Floats, steps: Floats) -> Bools:
    """For each column, whether it is `start + rows * steps` on all ranks, but for rounding."""
    is_even = np.ones(points.shape[1], bool)
    for tile in tiles(points):
        is_even &= np.isclose(points[tile] - start, rows[tile, None] * steps, atol=0).all(axis=0)
    return team.min(is_even.astype(np.int64)) > 0


def _named_as_axes(selection: Selection) -> Bools:
    """R calls an index X, but then there is an x too, or no y."""
    names = [name.casefold() for name in selection.names]
    return np.isin(names, ["x", "y", "z"]) & (names.count("x") == names.count("y") == 1)


def _choice(selection: Selection, chosen: Bools) -> str:
    """Some of the picked columns as a value of --columns that needs no quotes."""
    picks = np.compress(chosen, selection.picks).tolist()
    columns = selection.table.columns
    names = list(dict.fromkeys(columns[pick].list_name or columns[pick].name for pick in picks))
    if len(names) <= 12 and all(re.fullmatch(r"\w[\w.]{0,40}", name) for name in names):
        return ",".join(names)
    runs = np.split(picks, np.flatnonzero(np.diff(picks) != 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def refuse_totals(team: Team, last: Selection, points: Floats, start: int, rows: range) -> None:
    """Refuse a last row of the last file's `rows` that is called a total and holds the sums of the others."""
    table = last.table
    titles = [pick for pick, column in enumerate(table.columns[:3]) if column.left_out]
    if not (table.is_text and titles) or len(rows) < _FEWEST_ROWS:
        return
    mine = points[max(0, rows.start - start) :]
    with np.errstate(over="ignore", invalid="ignore"):
        sums = team.sum(
            sum((np.nansum(mine[tile].T.copy(), axis=1) for tile in tiles(mine)), np.zeros(mine.shape[1]))
        )
        adds_up = (
            team.rank == team.size - 1 and np.isclose(sums, 2 * mine[-1], rtol=1e-3)[mine[-1] != 0].any()
        )
    with team.agreement():
        for pick in titles if adds_up else ():
            place, title = table.locate(len(rows) - 1, pick)
            if re.search(r"(?i)\b(totals?|sum)\b", title):
                raise InputError(
                    f"{table.path}, {place}: {title!r} is a row of totals, not a point; remove it"
                )
