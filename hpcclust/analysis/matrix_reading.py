"""Parts of a stored distance matrix: anything with a shape that can be sliced, square or condensed."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.parallel.team import Team

_BLOCK_CELLS = 1 << 20


def submatrix(matrix: Any, rows: Ints, columns: Ints) -> Floats:
    """The distances from `rows` to `columns`, both ascending, in single precision."""
    table = np.zeros((len(rows), len(columns)), np.float32)
    if len(matrix.shape) == 2:
        for place, row in enumerate(rows):
            table[place] = matrix[row : row + 1][0, columns]
        return table
    starts = _row_starts(matrix)
    for target, these, those in ((table, rows, columns), (table.T, columns, rows)):
        for place, (row, first) in enumerate(zip(these, np.searchsorted(those, these, "right"), strict=True)):
            if len(later := those[first:] - row - 1):
                span = matrix[starts[row] + later[0] : starts[row] + later[-1] + 1]
                target[place, first:] = span[later - later[0]]
    return table


def pairs_within(team: Team, matrix: Any, limit: float) -> Iterator[tuple[Ints, Ints, Floats]]:
    """This rank's share of the entries above the diagonal and up to `limit`: rows, columns and values."""
    starts = _row_starts(matrix)
    n_rows = len(starts) - 1
    blocks = range(0, n_rows, step := 1 + _BLOCK_CELLS // n_rows)[team.rank :: team.size]
    for done, first in enumerate(blocks):
        team.progress(done, len(blocks))
        stop = min(first + step, n_rows)
        is_square = len(matrix.shape) == 2
        values = matrix[first:stop].ravel() if is_square else matrix[starts[first] : starts[stop]]
        hits = np.flatnonzero(values <= np.float64(limit))
        rows = np.searchsorted(starts, hits + starts[first], "right") - 1
        columns = hits + starts[first] - starts[rows] + (0 if is_square else rows + 1)
        above = columns > rows
        yield rows[above], columns[above], values[hits[above]].astype(np.float64)


def _row_starts(matrix: Any) -> Ints:
    if len(matrix.shape) == 2:
        return np.arange(matrix.shape[0] + 1) * matrix.shape[0]
    n_rows = (1 + math.isqrt(1 + 8 * matrix.shape[0])) // 2
    return np.cumsum([0, *range(n_rows - 1, -1, -1)])
