"""One rank's part of space: the points that it owns, in a kd-tree."""

from collections.abc import Callable

import numpy as np

from hpcclust.arrays import Array, Floats, Ints, Points, read_only
from hpcclust.errors import InputError
from hpcclust.parallel.exchange import Exchange, Lookup, unsort
from hpcclust.parallel.sketching import choose_sketch
from hpcclust.parallel.split import choose_planes, owners, share_parts
from hpcclust.parallel.team import Team
from hpcclust.parallel.tree_building import build_tree

MOST_POINTS_PER_RANK = 1 << 30


class Region:
    """Moves the points to the ranks that own their parts of space. Collective, as are its methods.

    Owned points arrive in row order, so a tree's `order` breaks ties as global rows do. A point's
    position is its place in the tree plus `edges[rank]`. A lone rank may give `columns`, as to `build_tree`.
    """

    def __init__(
        self, team: Team, points: Points, columns: Floats | None = None, keep_equal_together: bool = False
    ) -> None:
        self.team = team
        self.row_edges = team.block_edges(len(points))
        self._first_row = int(self.row_edges[team.rank])
        self._exchange: Exchange | None = None
        if team.size > 1:
            self._planes = choose_planes(team, points, self.row_edges, keep_equal_together)
            self._exchange = Exchange(team, self.owners(points))
            self._rows = self._exchange.origins(self.row_edges)
            points = self._exchange.send(points)
        self.n_owned = len(points)
        self.edges = team.block_edges(self.n_owned)
        if (most := np.diff(self.edges).max()) > MOST_POINTS_PER_RANK:
            raise InputError(f"one rank would hold {most:,} points, above 2^30; use more ranks")
        team.meter.hold(self.n_owned)
        tree = build_tree(team.threads, read_only(points), columns)
        del points
        self.tree = tree._replace(sketch=choose_sketch(team.threads, tree.columns, self.n_owned))
        self.ranks_with_points = np.flatnonzero(np.diff(self.edges))
        self.parts = share_parts(team, self.tree, self.ranks_with_points)

    def owners(self, points: Points) -> Ints:
        """The rank in whose part each point lies. Not collective."""
        if self.team.size == 1:
            return np.zeros(len(points), np.int32)
        return owners(self.team, self._planes, read_only(points), self._first_row)

    def rows_at(self, places: Ints | slice) -> Ints:
        """The global rows of some of this rank's places. Not collective."""
        return self.rows_of(self.tree.order[: self.n_owned][places])

    def rows_of(self, arrivals: Ints) -> Ints:
        """The global rows of owned points, given in the order of their arrival. Not collective."""
        return self._rows[arrivals] if self._exchange else arrivals.astype(np.int64)

    def read(self, values_at: Callable[[Ints], Array], positions: Ints) -> Array:
        """The values at any positions, where `values_at(places)` gives a rank's own."""
        if self.team.size == 1:
            return values_at(positions)
        places = positions - self.edges[self.team.rank]
        foreign = (places < 0) | (places >= self.n_owned)
        lookup = Lookup(self.team, self.edges, positions[foreign])
        fetched = lookup.exchange.reply(values_at(lookup.asked))
        places[foreign] = 0
        values = values_at(places) if self.n_owned else np.empty(places.shape, fetched.dtype)
        values[foreign] = fetched
        return values

    def distribute(self, values: Array) -> Array:
        """From one value for each input row to one for each place."""
        arrived = self._exchange.send(values) if self._exchange else values
        return self.team.threads.take(arrived, self.tree.order[: self.n_owned])

    def restore(self, values: Array) -> Array:
        """From one value for each place to one for each input row."""
        places = unsort(np.arange(self.n_owned), self.tree.order[: self.n_owned])
        return self.send_back(self.team.threads.take(values, places))

    def send_back(self, arrived: Array) -> Array:
        """From one value for each owned point, in the order of arrival, to one for each input row."""
        return self._exchange.reply(arrived) if self._exchange else arrived
