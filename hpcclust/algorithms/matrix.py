"""A distance matrix as input: checked, and read in blocks of rows."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hpcclust.algorithms.checks import float_type
from hpcclust.arrays import Floats, Ints, read_only
from hpcclust.errors import InputError
from hpcclust.kernels.triangle import Block, list_nearest, make_row_lists
from hpcclust.parallel.exchange import Exchange
from hpcclust.parallel.team import Team

_BLOCK_VALUES = 1 << 19
_TOLERANCE = 1e-5
"""Relative to a row's length. Libraries leave their matrices asymmetric by rounding."""


class DistanceMatrix:
    """A square matrix, or the n(n-1)/2 entries above its diagonal, row after row.

    `source` is anything with a shape that can be sliced, and every rank sees all of it. Only the upper
    triangle is used; a square matrix must mirror it and have a zero diagonal.
    """

    def __init__(self, source: Any) -> None:
        self._source, self._checked = source, False
        self._row_edges: Ints | None = None
        shape = tuple(source.shape)
        self._is_square = len(shape) == 2
        self.n: int = shape[1] if self._is_square else (1 + math.isqrt(1 + 8 * math.prod(shape))) // 2
        if shape not in ((self.n, self.n), (self.n * (self.n - 1) // 2,)) or 0 in shape:
            raise _bad_shape(shape)

    @classmethod
    def from_row_blocks(cls, team: Team, block: Floats) -> "DistanceMatrix":
        """A square matrix of which each rank holds consecutive rows. Collective."""
        edges = team.block_edges(len(block))
        with team.agreement():
            if block.shape[1:] != (edges[-1],):
                raise _bad_shape((int(edges[-1]), *block.shape[1:]))
        matrix = cls(np.broadcast_to(0, (edges[-1], edges[-1])))
        matrix._source, matrix._row_edges = block, edges
        return matrix

    def row_edges(self, team: Team) -> Ints:
        """Rank r gets the results of the rows from `edges[r]` up to `edges[r + 1]`."""
        return self.n * np.arange(team.size + 1) // team.size if self._row_edges is None else self._row_edges

    def scan(self, team: Team, visit: Callable[[Block], None]) -> None:
        """Show this rank's blocks to `visit`, in ascending order. Collective; the first scan checks."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], self.n)
        # A matrix is symmetric if a random vector has the same product with it from either side.
        skew, squares = sums = np.zeros((2, self.n))
        with team.agreement():
            for block in self._blocks(team):
                if not self._checked:
                    self._check_values(block)
                if not self._checked and self._is_square:
                    rows = block.values.reshape(-1, self.n)
                    mine = slice(block.first_row, block.first_row + len(rows))
                    skew -= signs[mine].astype(rows.dtype) @ rows
                    skew[mine] += rows @ signs.astype(rows.dtype)
                    squares[mine] = np.einsum("ij,ij->i", rows, rows)
                visit(block)
        if not self._checked and self._is_square:
            skew, squares = team.sum(sums)
            if (uneven := np.abs(skew) > _TOLERANCE * np.sqrt(squares)).any():
                raise InputError(
                    f"the distance matrix is not symmetric: row {uneven.argmax()} differs from that column"
                )
        self._checked = True

    def _blocks(self, team: Team) -> Iterator[Block]:
        n, edges = self.n, self.row_edges(team)
        rows = np.arange(n + 1)
        offsets = rows * n if self._is_square else rows * (2 * n - rows - 1) // 2
        if not self._is_square:  # Equal shares of the triangle's entries.
            edges = np.searchsorted(offsets, offsets[-1] * np.arange(team.size + 1) // team.size)
        first, last = int(edges[team.rank]), int(edges[team.rank + 1])
        held_from = 0 if self._row_edges is None else first
        for start in range(first, last, step := _BLOCK_VALUES // n + 1):
            stop = min(start + step, last)
            starts = offsets[start:stop] - offsets[start]
            if self._is_square:
                values, starts = (
                    self._source[start - held_from : stop - held_from],
                    starts + rows[start:stop] + 1,
                )
            else:
                values = self._source[offsets[start] : offsets[stop]]
            values = np.ascontiguousarray(values, float_type(values.dtype)).reshape(-1)
            yield Block(start, read_only(values), starts)
            team.progress(stop - first, last - first)

    def _check_values(self, block: Block) -> None:
        values = block.values
        largest = values.max(initial=0)
        if not (values.min(initial=0) >= 0 and largest < np.inf):
            at, problem = (
                ((values >= 0) & (values < np.inf)).argmin(),
                "distances are finite and not negative",
            )
        elif self._is_square and values[block.starts - 1].max() > 100 * _TOLERANCE * largest:
            at = block.starts[values[block.starts - 1].argmax()] - 1
            problem = "distances have 0 on the diagonal (are these similarities?)"
        else:
            return
        index = at // self.n if self._is_square else np.searchsorted(block.starts, at, side="right") - 1
        row = block.first_row + index
        column = row + 1 + at - block.starts[index]
        raise InputError(f"the distance matrix has {values[at]} at row {row}, column {column}; {problem}")


def _bad_shape(shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"a distance matrix is square (n x n) or condensed (1-D, of length n(n-1)/2), not of shape {shape}"
    )


def matrix_neighbors(team: Team, matrix: DistanceMatrix, k: int) -> tuple[Floats, Ints]:
    """The distances and rows of the k nearest other rows of each of this rank's rows. Collective."""
    lists, limits = make_row_lists(matrix.n, k), np.full(matrix.n, np.inf)
    matrix.scan(team, lambda block: list_nearest(block, k, lists, limits))
    return combine_lists(team, matrix, lists.distances[:, :k], lists.points[:, :k])


def combine_lists(team: Team, matrix: DistanceMatrix, distances: Floats, rows: Ints) -> tuple[Floats, Ints]:
    """From each rank's lists for all rows to the best lists for its own rows. Collective."""
    n_rows, k = np.diff(matrix.row_edges(team)), rows.shape[1]
    exchange = Exchange(team, np.repeat(np.arange(team.size), n_rows))
    distances, rows = (np.hstack(np.split(exchange.send(lists), team.size)) for lists in (distances, rows))
    nearest = np.lexsort((rows, distances))[:, :k]
    return np.take_along_axis(distances, nearest, axis=1), np.take_along_axis(rows, nearest, axis=1)
