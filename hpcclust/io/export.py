"""A result's labels as a table for other programs, alone or beside the input's columns. Not collective."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hpcclust.errors import InputError
from hpcclust.io.columns import Selection, check_agreement, find_columns, first_named
from hpcclust.io.messages import reading
from hpcclust.io.result import Result
from hpcclust.io.table import BESIDE
from hpcclust.io.text import TextTable
from hpcclust.io.text_cells import MISSING

_BATCH_ROWS = 2**18
_TITLES = {"labels": "label", "subclusters": "subcluster"}


class _Part(NamedTuple):
    """One input file's columns, and which of them were clustered."""

    selection: Selection
    clustered: set[int | None]


class Export:
    """Rows in batches, which can be gone through more than once.

    Cells of a text file stay text as they were written, so no id loses a zero or a digit. With `parse`,
    those that were clustered become numbers.
    """

    def __init__(
        self,
        result: Result,
        arrays: Sequence[str],
        used: Sequence[Selection] = (),
        columns: Sequence[str] | None = None,
        parse: bool = False,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self._result, self._arrays, self._parse = result, arrays, parse
        self._on_progress = on_progress
        self._parts = [
            _Part(_carried(selection, columns), {*selection.picks, selection.weights}) for selection in used
        ]
        self.n_rows = result.source.n_rows
        carried = [part.selection for part in self._parts]
        names: list[str] = []
        if carried:
            check_agreement(carried)
            named = first_named(carried)
            names = [
                f"column_{name}" if name.isdigit() and not named.table.named else name for name in named.names
            ]
        firsts = [first for part in self._parts for first in islice(self._cells(part), 1)]
        kinds = [_common_type([cells.type for cells in column]) for column in zip(*firsts, strict=True)]
        kinds += [pa.from_numpy_dtype(result.read(name, range(0)).dtype) for name in arrays]
        names = _distinct([*names, *(_TITLES.get(name, name) for name in arrays)])
        self.schema = pa.schema(zip(names, kinds, strict=True))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        start = 0
        for cells in self._all_cells():
            rows = range(start, start + len(cells[0]) if cells else min(start + _BATCH_ROWS, self.n_rows))
            if rows.stop > self.n_rows:
                break
            stored = [pa.array(self._result.read(name, rows)) for name in self._arrays]
            yield pa.record_batch([*cells, *stored], self.schema.names).cast(self.schema, safe=False)
            start = rows.stop
            self._on_progress(start, self.n_rows)
        else:
            if start == self.n_rows:
                return
        raise InputError(f"the input of {self._result.path} changed while it was being read")

    def _all_cells(self) -> Iterator[list[pa.Array]]:
        if not self._parts:
            yield from ([] for _ in range(0, self.n_rows, _BATCH_ROWS))
        for part in self._parts:
            yield from self._cells(part)

    def _cells(self, part: _Part) -> Iterator[list[pa.Array]]:
        table, picks, _ = part.selection
        for cells in table.cells(picks) if table.n_rows else ():
            with reading(table.path, pa.ArrowException):
                if isinstance(table, TextTable):
                    cells = [
                        self._numbers(column, table.layout.decimal) if pick in part.clustered else column
                        for column, pick in zip(cells, picks, strict=True)
                    ]
                yield [
                    column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
                    for column in cells
                ]

    def _numbers(self, cells: pa.Array, decimal: str) -> pa.Array:
        pointed = cells if decimal == "." else pc.replace_substring(cells, decimal, ".")
        if not self._parse:
            return pointed
        trimmed = pc.ascii_trim_whitespace(pointed)
        return pc.if_else(pc.is_in(trimmed, pa.array(MISSING)), None, trimmed).cast(pa.float64())


def _carried(selection: Selection, columns: Sequence[str] | None) -> Selection:
    table = selection.table
    if columns:
        return Selection(table, find_columns(table, columns))
    used = {*selection.picks, selection.weights}
    own = [pick for pick, column in enumerate(table.columns) if column.left_out != BESIDE or pick in used]
    return Selection(table, own)


def _common_type(kinds: list[pa.DataType]) -> pa.DataType:
    """Of one column in several files."""
    if len(set(kinds)) == 1:
        return kinds[0]
    if all(map(pa.types.is_integer, kinds)) and pa.uint64() not in kinds:
        return pa.int64()
    is_number = (pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in kinds)
    return pa.float64() if all(is_number) else pa.string()


def _distinct(names: list[str]) -> list[str]:
    """A name that is taken gets a number: the input's own `label` is followed by `label_2`."""
    copies: Counter[str] = Counter()
    taken, distinct = {name.casefold() for name in names}, []
    for name in names:
        copies[name.casefold()] += 1
        if copies[name.casefold()] > 1:
            numbered = (f"{name}_{number}" for number in count(copies[name.casefold()]))
            name = next(candidate for candidate in numbered if candidate.casefold() not in taken)
            taken.add(name.casefold())
        distinct.append(name)
    return distinct
