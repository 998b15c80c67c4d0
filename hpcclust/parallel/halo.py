"""The halo: points that reach into other ranks' parts visit them, ask there, and get answers back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hpcclust.arrays import Array, Bools, Floats, Ints
from hpcclust.kernels.spatial.distances import WIDTH, Ball, Space
from hpcclust.kernels.spatial.parts import Aim, Parts, reach_parts
from hpcclust.kernels.spatial.tree import Packets, make_stack
from hpcclust.parallel.exchange import Exchange, by_rank, unsort
from hpcclust.parallel.region import Region
from hpcclust.parallel.tree_building import pack_visitors, padded

SMALLEST_ROUND = 1 << 16


@dataclass
class Visit:
    """One round of the halo. All visits of a query fall in the same round."""

    places: Ints
    """The queries that this rank sent, grouped by the rank that they went to."""
    visitors: Packets
    """The queries that came, packed for this rank's tree."""
    _order: Ints
    _exchange: Exchange

    @property
    def n_visitors(self) -> int:
        return len(self._order)

    def bring(self, values: Array) -> Array:
        """Send a value with each of `places`; returns them by visitor's place, padded. Collective."""
        return padded(self._exchange.send(values)[self._order])

    def answer(self, answers: Array) -> Array:
        """Send back an answer for each visitor's place; returns one for each of `places`. Collective."""
        return self._exchange.reply(unsort(answers[: self.n_visitors], self._order))

    def answer_lists(self, present: Bools, *lists: Array) -> tuple[Ints, list[Array]]:
        """As `answer`, for rows of which only the `present` entries travel. Collective.

        Returns how many entries came for each of `places`, and each array's entries end to end.
        """
        arrivals = unsort(np.arange(self.n_visitors), self._order)
        present, width = present[arrivals], present.shape[1]
        lengths = present.sum(axis=1, dtype=np.min_scalar_type(width))
        visitors, entries = present.nonzero()
        senders = self._exchange.received_counts.cumsum().searchsorted(visitors, side="right")
        back = Exchange(self._exchange.team, senders, arrivals[visitors] * width + entries)
        return self._exchange.reply(lengths), [back.send(values.ravel()) for values in lists]

    def by_host(self) -> Iterable[Ints]:
        """For each rank that was visited, its indices into `places`; no query is twice among them."""
        return by_rank(np.arange(len(self.places)), self._exchange.sent_counts).values()


def round_size(region: Region) -> int:
    """How many queries a rank takes on at a time: an eighth of the mean share of points."""
    return max(SMALLEST_ROUND, int(region.edges[-1]) // (8 * region.team.size))


def same_limits(region: Region, ball: Ball) -> Floats:
    """The `limits` of queries that all have one ball."""
    with np.errstate(over="ignore"):
        return np.full(WIDTH, ball.outer).astype(region.tree.columns.dtype)


def aim_at_parts(parts: Parts, lanes: Ints, wanted: Bools) -> Aim:
    """Queries that look for the whole boxes of the wanted parts."""
    return Aim(lanes, parts.tree.boxes[::2].copy(), wanted.reshape(-1, 1))


class Halo:
    """Sends each query to the other ranks that its outer limit reaches. All of it is collective.

    `aims` narrows that down; no query may be in two of them. A halo that is large beside a rank's block is
    taken in rounds, which bounds the memory.
    """

    def __init__(
        self, region: Region, space: Space, packets: Packets, limits: Floats, aims: list[Aim] | None = None
    ) -> None:
        self._region, self._space, self._packets, self._limits = region, space, packets, limits
        self.busiest = 0
        """The most queries that any rank sends or receives."""
        if (parts := region.parts) is None:
            return
        self._aims = aims or [aim_at_parts(parts, packets.lanes, np.ones(len(parts.ranks), bool))]
        self._counts = self._count(slice(None))
        n_sent, n_received = self._counts.sum(), region.team.transpose(self._counts).sum()
        self.busiest = int(region.team.max(max(n_sent, n_received)))

    def __iter__(self) -> Iterator[Visit]:
        region, team = self._region, self._region.team
        n_rounds = -(-self.busiest // round_size(region))
        for index in range(n_rounds):
            # Every n-th packet makes an even slice of each host's traffic.
            some = slice(index, None, n_rounds)
            counts = self._count(some) if n_rounds > 1 else self._counts
            places = np.empty(counts.sum(), np.int64)
            self._reach(some, counts.cumsum() - counts, places)
            exchange = Exchange(team, np.arange(team.size).repeat(counts))
            arrived = exchange.send(self._packets.columns.T[places])
            team.meter.hold(region.n_owned + len(arrived))
            yield Visit(places, *pack_visitors(team.threads, region.tree, arrived), exchange)
        team.meter.hold(region.n_owned)

    def _count(self, some: slice) -> Ints:
        return self._reach(some, np.zeros(self._region.team.size, np.int64), np.empty(0, np.int64))

    def _reach(self, some: slice, counts: Ints, places: Ints) -> Ints:
        parts, packets = self._region.parts, self._packets._replace(starts=self._packets.starts[some].copy())
        assert parts is not None
        for aim in self._aims if self._region.n_owned else ():
            aim = aim._replace(lanes=aim.lanes[some].copy())
            reach_parts(
                packets, self._limits, parts, aim, self._space, counts, places, make_stack(parts.tree)
            )
        return counts
