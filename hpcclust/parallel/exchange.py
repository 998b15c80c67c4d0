"""Sending rows to other ranks: planned once, then used for any number of arrays."""

import numpy as np

from hpcclust.arrays import Array, Ints
from hpcclust.parallel.team import Team


class Exchange:
    """A plan that sends row `picks[i]` of an array to rank `destinations[i]`. All of it is collective.

    Without `picks` every row goes, row i to `destinations[i]`. Rows arrive ordered by the rank that
    sent them, and from one rank in the order of the plan. Only ranks with rows for each other talk.
    """

    def __init__(self, team: Team, destinations: Ints, picks: Ints | None = None) -> None:
        self._team = team
        # NumPy sorts 16-bit keys by radix, in linear time.
        keys = destinations.astype(np.uint16 if team.size <= 1 << 16 else np.int64, copy=False)
        self._order = np.argsort(keys, kind="stable")
        self._picks = self._order if picks is None else picks[self._order]
        self.sent_counts = np.bincount(keys, minlength=team.size)
        self.received_counts = team.transpose(self.sent_counts)
        self.n_received = int(self.received_counts.sum())

    def send(self, rows: Array) -> Array:
        """The rows that all ranks planned for this one."""
        return self._move(rows.take(self._picks, axis=0), self.sent_counts, self.received_counts)

    def origins(self, first_row: int) -> Ints:
        """The global row of each row received, where this rank's rows start at `first_row`."""
        return self._move(self._picks + first_row, self.sent_counts, self.received_counts)

    def reply(self, answers: Array) -> Array:
        """Return one answer for each row received; the answers arrive in the order of `destinations`."""
        grouped = self._move(np.ascontiguousarray(answers), self.received_counts, self.sent_counts)
        ordered = np.empty_like(grouped)
        ordered[self._order] = grouped
        return ordered

    def _move(self, rows: Array, sent_counts: Ints, received_counts: Ints) -> Array:
        if self._team.size == 1:
            return rows
        received = np.empty((received_counts.sum(), *rows.shape[1:]), rows.dtype)
        self._team.transfer(_by_rank(rows, sent_counts), _by_rank(received, received_counts))
        return received


class Lookup:
    """A plan to read, by global index, rows of arrays that the ranks hold in blocks. Collective.

    `edges` is `Team.block_edges` of those arrays.
    """

    def __init__(self, team: Team, edges: Ints, indices: Ints) -> None:
        self.exchange = Exchange(team, np.searchsorted(edges, indices, side="right") - 1)
        self.asked = self.exchange.send(indices) - edges[team.rank]
        """The local rows that the ranks asked of this one."""

    def fetch(self, block: Array) -> Array:
        """The rows at `indices`."""
        return self.exchange.reply(block.take(self.asked, axis=0))


def _by_rank(rows: Array, counts: Ints) -> dict[int, Array]:
    stops = np.cumsum(counts)
    return {int(rank): rows[stops[rank] - counts[rank] : stops[rank]] for rank in np.flatnonzero(counts)}
