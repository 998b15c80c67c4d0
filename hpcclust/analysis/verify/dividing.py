"""Dividing points into slabs for ranks and tiles for threads, by another rule than clustered them.

A slab or a tile owns the points in a part of space, and also has those within reach of that part.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpcclust.algorithms.checks import tiles
from hpcclust.analysis.geometry import LARGEST_VALUE, Geometry
from hpcclust.analysis.sampling import sample_rows
from hpcclust.analysis.verify.claims import Claims
from hpcclust.arrays import Bools, Floats, Ints
from hpcclust.parallel.exchange import Exchange
from hpcclust.parallel.team import Team
from hpcclust.parallel.threads import Threads

TILE_POINTS = 1 << 16
"""So many points, their tree and their pairs stay in the processor's cache."""
_ALL_PAIRS_TILE_POINTS = 1 << 12
_SAMPLE_ROWS = 256
_AXES = 6


class Tile(NamedTuple):
    picks: Ints
    owned: Bools
    on_seam: Bools

    @property
    def is_small(self) -> bool:
        return len(self.picks) <= TILE_POINTS


def cut_slabs(
    team: Team, points: Floats, claims: Claims, geometry: Geometry, reach: float
) -> tuple[Floats, Claims]:
    """Give each rank a slab across the widest column. Collective."""
    if team.size == 1:
        return points, claims
    box = geometry.box
    column = _widest_column(team.concatenate(points[sample_rows(team, len(points), _SAMPLE_ROWS)]), box)
    places = _fold(points[:, column], box[column])
    sampled_places = team.concatenate(places[sample_rows(team, len(points), 200 * team.size)])
    cuts = np.quantile(sampled_places, np.arange(1, team.size) / team.size)
    margins = _margin(cuts, reach)
    lows, highs = np.minimum.accumulate((cuts - margins)[::-1])[::-1], np.maximum.accumulate(cuts + margins)
    first, owner, last = (np.searchsorted(edges, places) for edges in (highs, cuts, lows))
    n_copies = last - first + 1
    picks = np.repeat(np.arange(len(points)), n_copies)
    destinations = np.arange(len(picks)) - (np.cumsum(n_copies) - n_copies - first)[picks]
    exchange = Exchange(team, destinations, picks)
    claims = Claims(*map(exchange.send, claims._replace(on_seam=n_copies > 1, shared=n_copies > 1)))
    return exchange.send(points), claims._replace(owned=exchange.send(owner) == team.rank)


def cut_tiles(
    threads: Threads, points: Floats, claims: Claims, geometry: Geometry, reach: float
) -> list[Tile]:
    """Halve a slab until the tiles are small, or would be mostly border."""
    box, small, least_owned = geometry.box, TILE_POINTS, 0.6
    if not geometry.suits_tree:  # All pairs of a tile are tried, so halving pays for much longer.
        small, least_owned = min(small, _ALL_PAIRS_TILE_POINTS), 0.2
    if not geometry.suits_tree and geometry.norm <= 2 and len(points) > small:
        points, reach = _on_principal_axes(points, geometry.norm, reach)
        box = np.zeros(points.shape[1])

    def halve(tile: Tile) -> list[Tile]:
        if len(tile.picks) <= small:
            return [tile]
        sample = points[tile.picks[:: len(tile.picks) // _SAMPLE_ROWS + 1]]
        column = _widest_column(sample, box)
        places = _fold(points[:, column][tile.picks], box[column])
        cut = np.median(_fold(sample[:, column], box[column]))
        low, high = places <= cut + _margin(cut, reach), places > cut - _margin(cut, reach)
        on_seam, below = tile.on_seam | (low & high), places <= cut
        halves = []
        for near, inside in ((low, below), (high, ~below)):
            kept = np.flatnonzero(near)
            halves.append(Tile(tile.picks[kept], (tile.owned & inside)[kept], on_seam[kept]))
        sizes = np.array([len(half.picks) for half in halves])
        n_owned = np.array([np.count_nonzero(half.owned) for half in halves])
        pays = sizes.sum() < 1.8 * len(places) and (n_owned > least_owned * sizes).all()
        return halves if pays else [tile]

    finished, pending = [], [Tile(np.arange(len(points)), claims.owned, claims.on_seam)]
    while pending:
        outcomes = threads.map(halve, pending)
        finished += [parts[0] for parts in outcomes if len(parts) == 1]
        pending = [tile for parts in outcomes if len(parts) == 2 for tile in parts]
    return finished


def _on_principal_axes(points: Floats, norm: float, reach: float) -> tuple[Floats, float]:
    """A few coordinates in which points lie far apart, and the reach that holds there despite rounding."""
    sample = points[:: len(points) // _SAMPLE_ROWS + 1]
    middle, limit = np.sort(sample, axis=0)[len(sample) // 2], min(1e7 * reach, LARGEST_VALUE)

    def offsets(rows: Floats) -> Floats:
        # Clipping lengthens no distance, and keeps a fill value such as 1e36 from setting the rounding.
        return rows.clip(middle - limit, middle + limit) - middle

    axes = np.linalg.svd(offsets(sample), full_matrices=False)[2][:_AXES]
    if norm == 1:  # No sum of gaps with any signs exceeds the Manhattan distance.
        axes = np.sign(axes)
    projected = np.concatenate([offsets(points[rows]) @ axes.T for rows in tiles(points)])
    return projected, reach * (1 + 1e-9) + 16 * points.shape[1] ** 2 * np.spacing(limit)


def _widest_column(sample: Floats, box: Floats) -> int:
    return int(np.diff(np.quantile(_fold(sample, box), [0.1, 0.9], axis=0), axis=0).argmax())


def _margin(cuts: ArrayLike, reach: float) -> Floats:
    """The reach, and the rounding of adding it to a cut."""
    return reach + 4 * np.spacing(np.abs(cuts) + reach)


def _fold(values: Floats, sides: Floats) -> Floats:
    """Folded, a periodic column has its two ends side by side, and no distance grows."""
    return np.where(sides > 0, np.minimum(values, sides - values), values) if sides.any() else values
