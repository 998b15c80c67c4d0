"""One rank's part of the input, and the way back from its rows to the files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcclust.arrays import Array, Bools, Floats, Ints, Points
from hpcclust.errors import InputError, RowError
from hpcclust.io.columns import Selection
from hpcclust.io.source import Source
from hpcclust.parallel.team import Team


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

    def points_within(self, rows: range) -> Points:
        """This rank's points among some input rows."""
        start, stop = (max(0, edge - self.rows.start) for edge in (rows.start, rows.stop))
        if self.kept is None:
            return self.points[start:stop]
        return self.points[np.count_nonzero(self.kept[:start]) : np.count_nonzero(self.kept[:stop])]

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
