"""Numbers in a table that are no points: a row index, a row of totals. All of it is collective."""

import re

import numpy as np

from hpcclust.algorithms.checks import tiles
from hpcclust.arrays import Floats
from hpcclust.errors import InputError
from hpcclust.io.columns import Selection
from hpcclust.parallel.team import Team

_FEWEST_ROWS = 5
"""With fewer, such a pattern may be chance."""


def counts_rows(team: Team, first: Selection, points: Floats, start: int, n_rows: int) -> bool:
    """Whether the first column of the first file's `n_rows` is 0, 1, 2 ... or 1, 2, 3 ...

    In text with no header, beside columns of fractions, that is too likely an index to go on.
    """
    if n_rows < _FEWEST_ROWS or points.shape[1] < 2:
        return False
    mine = points[: max(0, n_rows - start)]

    def differs(first_value: int) -> bool:
        starts = (mine[tile, 0] - np.arange(len(mine[tile])) - tile.start for tile in tiles(mine))
        return any((found != start + first_value).any() for found in starts)

    if team.max([int(differs(0)), int(differs(1))]).all():
        return False
    table, picks, _ = first
    if (
        table.is_text
        and not table.named
        and team.any(any((mine[tile] % 1 > 0).any() for tile in tiles(mine)))
    ):
        others = ",".join(map(str, picks[1:9])) + ",..." * (len(picks) > 9)
        raise InputError(
            f"{table.path}: {table.column_name(picks[0])} counts the rows, like an index; "
            f"say which columns to cluster, as in --columns {others}"
        )
    return True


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
