"""Sending rows to other ranks: planned once, then used for any number of arrays."""

from itertools import pairwise

import numpy as np

from hpcclust.arrays import Array, Ints
from hpcclust.parallel.team import Team


class Exchange:
    """A plan that sends row `picks[i]` of an array to rank `destinations[i]`. All of it is collective.

    Without `picks` every row goes, row i to `destinations[i]`. Rows arrive ordered by the rank that
    sent them, and from one rank in the order of the plan. Only ranks with rows for each other talk.
    """

    def __init__(self, team: Team, destinations: Ints, picks: Ints | None = None) -> None:
        self.team = team
        # NumPy sorts keys of up to 16 bits by radix, in linear time.
        keys = destinations.astype(np.min_scalar_type(team.size), copy=False)
        self._order = np.argsort(keys, kind="stable")
        self._picks = self._order if picks is None else picks[self._order]
        ranks = np.arange(team.size + 1, dtype=keys.dtype)
        self.sent_counts = np.diff(np.searchsorted(keys, ranks, sorter=self._order))
        self.received_counts = team.transpose(self.sent_counts)
        self.n_received = int(self.received_counts.sum())

    def send(self, rows: Array) -> Array:
        """The rows that all ranks planned for this one."""
        rows = np.ascontiguousarray(rows)  # Or each take() would make its own copy.
        received = np.empty((self.n_received, *rows.shape[1:]), rows.dtype)
        incoming, picks = by_rank(received, self.received_counts), by_rank(self._picks, self.sent_counts)
        take = self.team.threads.take
        if (rank := self.team.rank) in picks:  # The rows that stay are copied only once.
            take(rows, picks.pop(rank), incoming.pop(rank))
        self.team.transfer({rank: take(rows, some) for rank, some in picks.items()}, incoming)
        return received

    def origins(self, edges: Ints) -> Ints:
        """The global row of each row received, given the `Team.block_edges` of the rows sent."""
        received = np.empty(self.n_received, np.int64)
        incoming = by_rank(received, self.received_counts)
        self.team.transfer(by_rank(self._picks, self.sent_counts), incoming)
        for rank, rows in incoming.items():
            rows += edges[rank]
        return received

    def reply(self, answers: Array) -> Array:
        """Return one answer for each row received; the answers arrive in the order of `destinations`."""
        grouped = np.empty((len(self._order), *answers.shape[1:]), answers.dtype)
        outgoing = by_rank(np.ascontiguousarray(answers), self.received_counts)
        self.team.transfer(outgoing, by_rank(grouped, self.sent_counts))
        return unsort(grouped, self._order)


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


def by_rank(rows: Array, counts: Ints) -> dict[int, Array]:
    """Views of the consecutive runs of rows that belong to each rank, leaving out empty ones."""
    ranks = counts.nonzero()[0]
    spans = pairwise([0, *counts[ranks].cumsum().tolist()])
    return {rank: rows[start:stop] for rank, (start, stop) in zip(ranks.tolist(), spans, strict=True)}


def unsort(rows: Array, order: Ints) -> Array:
    """The array whose rows at `order` are `rows`."""
    if rows.ndim > 1:  # Whole rows are gathered several times faster than they are scattered.
        return rows.take(unsort(np.arange(len(order)), order), axis=0)
    unsorted = np.empty_like(rows)
    unsorted[order] = rows
    return unsorted
