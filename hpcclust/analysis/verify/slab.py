"""Dividing points among ranks for verification, by a rule other than the one that clustered them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.sampling import sample_rows
from hpcclust.arrays import Array, Bools, Floats, Ints
from hpcclust.parallel.exchange import Exchange
from hpcclust.parallel.team import Team


class Claims(NamedTuple):
    """What a DBSCAN result says of the points that a rank sees."""

    rows: Ints
    labels: Ints
    core: Bools
    weights: Floats
    owned: Bools
    """This rank answers for the point, and sees all its neighbours."""
    shared: Bools
    """Another rank sees it too."""

    def take(self, picks: Array) -> "Claims":
        return Claims._make(values[picks] for values in self)


def cut_slabs(
    team: Team, points: Floats, claims: Claims, geometry: Geometry, reach: float
) -> tuple[Floats, Claims]:
    """Give each rank a slab across the widest column, and the points within `reach` of it. Collective."""
    if team.size == 1:
        return points, claims
    sample = _fold(points[sample_rows(team, len(points), 1000)], geometry.box)
    column = np.diff(np.quantile(team.concatenate(sample), [0.1, 0.9], axis=0), axis=0).argmax()
    places = _fold(points[:, column], geometry.box[column])
    sampled_places = team.concatenate(places[sample_rows(team, len(points), 200 * team.size)])
    cuts = np.quantile(sampled_places, np.arange(1, team.size) / team.size)
    reach += 2 * np.spacing(np.abs(places))
    first, owner, last = (np.searchsorted(cuts, places + offset) for offset in (-reach, 0, reach))
    n_copies = last - first + 1
    picks = np.repeat(np.arange(len(points)), n_copies)
    destinations = np.arange(len(picks)) - (np.cumsum(n_copies) - n_copies - first)[picks]
    exchange = Exchange(team, destinations, picks)
    claims = Claims(*map(exchange.send, claims._replace(shared=n_copies > 1)))
    return exchange.send(points), claims._replace(owned=exchange.send(owner) == team.rank)


def _fold(values: Floats, sides: Floats) -> Floats:
    """Folded, a periodic column has its two ends side by side, and no distance grows."""
    return np.where(sides > 0, np.minimum(values, sides - values), values)


def merge_copies(points: Floats, claims: Claims) -> tuple[Floats, Claims]:
    """Let the first of equal points with equal claims stand for all, and put near points side by side.

    A tree cannot split a pile of copies, and is searched fastest in its own order.
    """
    if not len(points):
        return points, claims
    order, repeats = group_copies(points)
    for values in (claims.labels, claims.core):
        repeats[1:] &= values[order[1:]] == values[order[:-1]]
    starts = np.flatnonzero(~repeats)
    nearby = KDTree(points[order[starts]], leafsize=256, balanced_tree=False, compact_nodes=False).indices
    rows = np.minimum.reduceat(claims.rows[order], starts)[nearby]
    weights = np.add.reduceat(claims.weights[order], starts)[nearby]
    picks = order[starts[nearby]]
    return points[picks], claims.take(picks)._replace(rows=rows, weights=weights)


def group_copies(points: Floats) -> tuple[Ints, Bools]:
    """An order that has equal points side by side, and for each place whether it repeats the one before."""
    order = np.argsort(fingerprints(points))
    repeats = np.zeros(len(points), bool)
    repeats[1:] = True
    for column in points.T:
        values = column[order]
        repeats[1:] &= values[1:] == values[:-1]
    return order, repeats


def fingerprints(points: Floats) -> Array:
    """A 64-bit number for each row, the same for equal rows and all but never for others."""
    prints = np.zeros(len(points), np.uint64)
    for column in points.T:
        prints ^= np.add(column, 0, dtype=np.float64).view(np.uint64)  # Adding 0 turns -0 into 0.
        prints ^= prints >> 32
        prints *= np.uint64(0x9E3779B97F4A7C15)
        prints ^= prints >> 29
    return prints
