"""Reading tables so that each rank ends with its even share of the rows, in input order."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate, count
from typing import Any, NamedTuple

import numpy as np

from hpcclust.algorithms.checks import tiles
from hpcclust.arrays import Floats, Ints
from hpcclust.io.columns import Selection
from hpcclust.io.table import NotSplittable
from hpcclust.parallel.team import Team


class _Piece(NamedTuple):
    """Rows that follow each other in one table. Pieces are in input order when sorted by `key`."""

    key: tuple[int, int]
    n_rows: int
    rank: int


Watcher = Callable[[Floats, int], None]
"""Is shown each part of a rank's block once, with the input row at which the part starts."""


def read_block(
    team: Team, selections: Sequence[Selection], dtype: np.dtype[Any], watch: Watcher = lambda part, row: None
) -> tuple[Floats, Ints]:
    """The rows `team.share(n)` of the picked columns, and the row at which each table starts. Collective."""
    if not any(selection.table.is_text for selection in selections):
        return _read_in_place(team, selections, dtype, watch)
    block, edges = _read_and_even_out(team, selections, dtype)
    for tile in tiles(block):
        watch(block[tile], team.share(edges[-1]).start + tile.start)
    return block, edges


def _read_in_place(
    team: Team, selections: Sequence[Selection], dtype: np.dtype[Any], watch: Watcher
) -> tuple[Floats, Ints]:
    """Each part goes straight to its place, and is shown while it is still in the processor's cache."""
    starts = [0, *accumulate(selection.table.n_rows for selection in selections)]
    share = team.share(starts[-1])
    block = np.empty((len(share), len(selections[0].picks)), dtype)

    def read_parts() -> Iterator[tuple[Floats, int]]:
        row = share.start
        for (table, picks, _), start in zip(selections, starts, strict=False):
            rows = _rows_within(share, start, table.n_rows)
            for part in table.fill(rows, picks, block[row - share.start :][: len(rows)]) if rows else ():
                yield part, row
                row += len(part)

    with team.agreement(), ThreadPoolExecutor(1) as second_thread:
        apply = second_thread.map if team.threads.count > 1 else map
        list(apply(lambda read: watch(*read), read_parts()))
    return block, np.array(starts)


def _rows_within(share: range, start: int, n_rows: int) -> range:
    """The rows of a table that fall in a share, if the table begins at the input row `start`."""
    return range(n_rows)[max(0, share.start - start) : max(0, share.stop - start)]


def _read_and_even_out(
    team: Team, selections: Sequence[Selection], dtype: np.dtype[Any]
) -> tuple[Floats, Ints]:
    """Only parsing tells how many rows a text has, so some end up on a neighbour's rank at first."""
    try:
        held = _read_pieces(team, selections, dtype)
    except NotSplittable:
        whole = [
            Selection(replace(table, splittable=not table.is_text), picks) for table, picks, _ in selections
        ]
        held = _read_pieces(team, whole, dtype)
    mine = [_Piece(key, len(rows), team.rank) for key, rows in held.items()]
    pieces = sorted(piece for theirs in team.gather_all(mine) for piece in theirs)
    edges = np.zeros(len(selections) + 1, np.int64)
    for piece in pieces:
        edges[piece.key[0] + 1] += piece.n_rows
    return _even_out(team, pieces, held, len(selections[0].picks), dtype), np.cumsum(edges)


def _read_pieces(
    team: Team, selections: Sequence[Selection], dtype: np.dtype[Any]
) -> dict[tuple[int, int], Floats]:
    starts = [0, *accumulate(selection.table.n_rows for selection in selections)]
    share = team.share(starts[-1])
    held, streams = {}, []
    with team.agreement():
        for number, (table, picks, _) in enumerate(selections):
            start, rows = starts[number], range(table.n_rows)
            if table.splittable:
                rows = _rows_within(share, start, table.n_rows)
            elif team.size > 1 and table.n_rows > starts[-1] / team.size:
                streams.append(number)
                continue
            elif start + table.n_rows // 2 not in share:
                continue
            if rows:
                held[number, rows.start] = _join(
                    table.numbers(rows, picks, dtype), len(rows), len(picks), dtype
                )
    for number in streams:
        table, picks, _ = selections[number]
        for turn, batch in _deal(team, table.numbers(range(table.n_rows), picks, dtype), dtype):
            held[number, turn] = batch
    return held


def _join(batches: Iterator[Floats], n_expected: int, width: int, dtype: np.dtype[Any]) -> Floats:
    """Copy each batch as it comes, so that the parser reuses its memory. Spare room is never touched."""
    joined, n_rows = np.empty((0, width), dtype), 0
    for batch in batches:
        if n_rows + len(batch) > len(joined):
            roomier = np.empty((3 * max(n_expected, n_rows + len(batch)) // 2, width), dtype)
            roomier[:n_rows] = joined[:n_rows]
            joined = roomier
        joined[n_rows : n_rows + len(batch)] = batch
        n_rows += len(batch)
    return joined[:n_rows]


def _deal(team: Team, batches: Iterator[Floats], dtype: np.dtype[Any]) -> Iterator[tuple[int, Floats]]:
    """Rank 0 reads the batches and hands them to the ranks in turn; each gets its own, with their numbers."""
    for turn in count():
        with team.agreement():
            batch = next(batches, None) if team.rank == 0 else None
        shape = team.broadcast(None if batch is None else batch.shape)
        if shape is None:
            return
        taker = turn % team.size
        incoming = {0: np.empty(shape, dtype)} if team.rank == taker else {}
        team.transfer({} if batch is None else {taker: batch}, incoming)
        if incoming:
            yield turn, incoming[0]


def _even_out(
    team: Team,
    pieces: list[_Piece],
    held: dict[tuple[int, int], Floats],
    width: int,
    dtype: np.dtype[Any],
) -> Floats:
    """Move the pieces' rows to the ranks whose shares they fall in, freeing each piece once it is placed."""
    n_rows = sum(piece.n_rows for piece in pieces)
    edges = [n_rows * rank // team.size for rank in range(team.size + 1)]
    share = team.share(n_rows)
    block = np.empty((len(share), width), dtype)
    # Every rank goes through the pieces in the same order, so no two can wait for each other.
    for piece, stop in zip(pieces, accumulate(piece.n_rows for piece in pieces), strict=True):
        start = stop - piece.n_rows
        if piece.rank == team.rank and range(start, stop) == share:
            block = held.pop(piece.key)
            continue
        outgoing = {}
        if piece.rank == team.rank:
            rows = held.pop(piece.key)
            takers = range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
            outgoing = {rank: rows[max(0, edges[rank] - start) : edges[rank + 1] - start] for rank in takers}
        mine = block[max(0, start - share.start) : max(0, stop - share.start)]
        if outgoing or len(mine):
            team.transfer({rank: part for rank, part in outgoing.items() if len(part)}, {piece.rank: mine})
    return block
