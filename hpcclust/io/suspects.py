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
_FEWEST_WITH_GAPS = 100
_FIRST_ROWS = 16
_MOST_ROWS = 2**23
"""Further on, float32 cannot count."""


def check_row_index(team: Team, block: Block) -> str | None:
    """Refuse a column that nobody chose and that numbers the rows of the first long file.

    In a long table up to half of the numbers may be missing, as after a filter. Points along a line
    pass, as does a column x beside a column y. No program adds an index to a bare array of its own accord,
    so there such a column is taken as meant, and a note on it is returned.
    """
    if block.source.spec.columns or block.origin is None:
        return None
    edges = block.origin.edges
    number = int(np.argmax(np.diff(edges) >= _FEWEST_ROWS))
    selection, rows = block.origin.selections[number], range(*edges[number : number + 2])[:_MOST_ROWS]
    points = block.points_within(rows)
    first = team.concatenate(points[: max(0, _FIRST_ROWS - int(team.sum_before(len(points))))])
    if len(first) < _FEWEST_ROWS:
        return None
    widest = len(rows) * (2 if len(rows) >= _FEWEST_WITH_GAPS else 1)
    with np.errstate(over="ignore", invalid="ignore"):
        counts = _goes_up_whole(first) & ~_named_as_axes(selection)
        if counts.any():
            counts[counts] = _numbers_rows(team, points, np.flatnonzero(counts), widest)
        if not counts.any() or _lie_on_line(team, points, first.astype(np.float64), int(counts.argmax())):
            return None
    table, picks, _ = selection
    others = np.arange(len(picks)) != counts.argmax()
    finding = f"{table.path}: {table.column_name(picks[counts.argmax()])} counts the rows, like an index"
    way_out = f"Leave it out with --columns {_choice(selection, others)}"
    if not (table.is_text or table.named):
        return f"{finding}, and is used as a coordinate. {way_out}"
    whole = _choice(selection, np.ones_like(others))
    raise InputError(f"{finding}. {way_out}, or cluster it too with --columns {whole}")


def _goes_up_whole(points: Floats) -> Bools:
    """For each column."""
    return (points[1:] > points[:-1]).all(axis=0) & (points == np.floor(points)).all(axis=0)


def _numbers_rows(team: Team, points: Floats, columns: Ints, widest: int) -> Bools:
    """For these columns, whether they go up in whole numbers through all ranks, within a range so wide."""
    goes_up = np.ones(len(columns), bool)
    for tile in tiles(points):
        goes_up &= _goes_up_whole(points[tile.start : tile.stop + 1, columns])
    ends = team.concatenate(points[[0, -1][: len(points)]][:, columns])
    return (team.min(goes_up.astype(np.int64)) > 0) & _goes_up_whole(ends) & (ends[-1] - ends[0] < widest)


def _lie_on_line(team: Team, points: Floats, first: Floats, column: int) -> bool:
    """Whether all ranks' points are on the line of the first ones, along which `column` changes."""
    slopes = (first[-1] - first[0]) / (first[-1, column] - first[0, column])
    offsets = (points[tile] - first[0] for tile in tiles(points))
    return not team.any(any(not np.allclose(some, some[:, [column]] * slopes, atol=0) for some in offsets))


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
