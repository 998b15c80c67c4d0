"""Choosing the columns to cluster, the same ones in every file."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hpcclust.errors import InputError
from hpcclust.io.messages import listed
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import BESIDE, Table


class Selection(NamedTuple):
    """Positions in one table's columns."""

    table: Table
    picks: list[int]
    weights: int | None = None

    @property
    def names(self) -> list[str]:
        return [self.table.columns[pick].name for pick in self.picks]

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each column that is not used."""
        used = {*self.picks, self.weights}
        return {
            column.name: column.left_out or "not in --columns"
            for position, column in enumerate(self.table.columns)
            if position not in used and column.left_out != BESIDE
        }


def select_columns(tables: Sequence[Table], spec: InputSpec) -> list[Selection]:
    selections = [_select(table, spec) for table in tables]
    check_agreement(selections)
    return selections


def first_named(selections: Sequence[Selection]) -> Selection:
    """The one that gives its names to all."""
    return next((selection for selection in selections if selection.table.named), selections[0])


def check_agreement(selections: Sequence[Selection]) -> None:
    """A file without names agrees with any other of its width."""
    first = first_named(selections)
    expected = [name.casefold() for name in first.names]
    for other in selections:
        names = [name.casefold() for name in other.names]
        if len(names) != len(expected) or (other.table.named and names != expected):
            raise InputError(
                f"the columns disagree: {first.table.path} has {listed(first.names)}, but {other.table.path} "
                f"has {listed(other.names)}; choose columns that all files have with --columns"
            )


def find_columns(table: Table, wanted: Sequence[str]) -> list[int]:
    """By exact name, else by name in any letter case, else by position from 0.

    The name of a list stands for all its elements, and 2-5 for four positions.
    """
    names = [column.name for column in table.columns]
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    lists: dict[str, list[int]] = {}
    for position, column in enumerate(table.columns):
        exact.setdefault(column.name, []).append(position)
        folded.setdefault(column.name.casefold(), []).append(position)
        if column.list_name is not None:
            lists.setdefault(column.list_name.casefold(), []).append(position)
    picks: list[int] = []
    for name in wanted:
        folded_name = name.lstrip("/").casefold()
        found = exact.get(name) or folded.get(folded_name)
        if not found and (several := lists.get(folded_name) or _positions(name, len(names))):
            picks += several
            continue
        if not found:
            known = listed(names, 40) if table.named else f"no names, only the positions {listed(names)}"
            raise InputError(f"{table.path} has no column {name!r}; it has {known}")
        if len(found) > 1:
            choices = " or ".join(map(str, found))
            raise InputError(f"{table.path} has several columns {name!r}; give the position, {choices}")
        picks.append(found[0])
    return picks


def find_column(table: Table, name: str) -> int:
    pick, *more = find_columns(table, [name])
    if more:
        raise InputError(
            f"{table.path}: {name!r} holds {1 + len(more)} values in each row, but one is needed"
        )
    return pick


def _positions(text: str, n_columns: int) -> range:
    ends = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", text)
    first, last = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, -1)
    return range(first, last + 1 if last < n_columns else 0)


def _select(table: Table, spec: InputSpec) -> Selection:
    weights = None if spec.weights is None else find_column(table, spec.weights)
    if spec.columns:
        picks = find_columns(table, spec.columns)
        if len(set(picks)) < len(picks):
            raise InputError(f"--columns names a column of {table.path} twice: {listed(spec.columns)}")
    else:
        picks = [pick for pick, column in enumerate(table.columns) if not column.left_out and pick != weights]
    selection = Selection(table, picks, weights)
    if not picks:
        others = [f"{name} ({reason})" for name, reason in selection.left_out.items()]
        raise InputError(
            f"{table.path} has no column of numbers to cluster; it has {listed(others) or 'none'}"
        )
    for pick in picks if weights is None else [*picks, weights]:
        if table.columns[pick].dtype is None:
            place, value = table.locate(0, pick) if table.n_rows else ("", "")
            raise InputError(f"{table.path}, {place}, {table.column_name(pick)}: {value!r} is not a number")
    return selection
