"""The halo: points that reach into other ranks' parts visit them, ask there, and get answers back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hpcclust.arrays import Array, Bools, Floats, Ints
from hpcclust.kernels.spatial.distances import WIDTH, Ball, Space
from hpcclust.kernels.spatial.parts import reach_parts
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


def visits(
    region: Region, space: Space, packets: Packets, limits: Floats, hosts: Bools | None = None
) -> Iterator[Visit]:
    """Send each query to those of the `hosts` whose box its outer limit reaches. Collective.

    A halo that is large beside a rank's block is taken in rounds, which bounds the memory.
    """
    team, parts = region.team, region.parts
    if parts is None:
        return
    wanted = np.ones(team.size, bool) if hosts is None else hosts

    def reach(some: Packets, counts: Ints, places: Ints) -> Ints:
        if region.n_owned:
            reach_parts(some, limits, parts, wanted, space, counts, places, make_stack(parts.tree))
        return counts

    def count(some: Packets) -> Ints:
        return reach(some, np.zeros(team.size, np.int64), np.empty(0, np.int64))

    counts = count(packets)
    busiest = int(team.max(max(counts.sum(), team.transpose(counts).sum())))
    n_rounds = -(-busiest // round_size(region))
    for index in range(n_rounds):
        # Every n-th packet makes an even slice of the traffic to each host.
        some = Packets(*packets[:2], *(field[index::n_rounds].copy() for field in packets[2:]))
        counts = count(some) if n_rounds > 1 else counts
        places = np.empty(counts.sum(), np.int64)
        reach(some, np.cumsum(counts) - counts, places)
        exchange = Exchange(team, np.repeat(np.arange(team.size), counts))
        arrived = exchange.send(packets.columns.T[places])
        team.meter.hold(region.n_owned + len(arrived))
        yield Visit(places, *pack_visitors(team.threads, region.tree, arrived), exchange)
    team.meter.hold(region.n_owned)
