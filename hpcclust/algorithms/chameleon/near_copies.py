"""Rows that repeat another but for a little noise, and so fill each other's lists of neighbours.

Their sign is a jump in a list of distances, where the copies end. Among independent points a jump by the
factor R after j neighbours has the chance R^-j along a line, and less in more dimensions.
"""

import numpy as np

from hpcclust.algorithms.chameleon.distinct import Distinct
from hpcclust.algorithms.neighbors import Neighbors
from hpcclust.arrays import Floats, Ints
from hpcclust.parallel.exchange import Lookup
from hpcclust.parallel.team import Team

_JUMP = 2.5
"""Above 2, the jump of evenly spaced points."""
_BEYOND_CHANCE = 1.5
_SAMPLED_ROWS = 4096
_LEAST_SHARE = 0.05
_FEWEST_JUMPS = 50
_WIDTHS = 2.5
"""Copies lie within this many times the median distance before a jump."""
_FEWEST_GROUPS = 8


def near_originals(team: Team, data: Distinct, neighbors: Neighbors, n_clusters: int) -> Ints | None:
    """For each owned row, the row that stands for it. None unless near copies are common. Collective."""
    distances, positions = neighbors
    step = int(data.edges[-1]) // _SAMPLED_ROWS + 1
    if (noise := _noise_width(team, distances[data.rows % step == 0])) is None:
        return None
    # A cluster that is as dense as the noise keeps most of its points.
    reach = np.minimum(noise, distances[:, -1] / 2)
    own = data.edges[team.rank] + np.arange(len(data.rows))
    originals, at = data.rows.copy(), own.copy()
    for place in range(distances.shape[1]):
        near = np.flatnonzero(distances[:, place] <= reach)
        if not team.any(len(near) > 0):
            break
        rows = Lookup(team, data.edges, positions[near, place]).fetch(data.rows)
        lower = rows < originals[near]
        originals[near[lower]], at[near[lower]] = rows[lower], positions[near[lower], place]
    # A copy of a copy stays, so that a dense curve cannot shrink to one point.
    is_copy = (at != own) & Lookup(team, data.edges, at).fetch(at == own)
    n_groups = team.sum(len(np.unique(Lookup(team, data.edges, at[is_copy]).asked)))
    if n_groups < max(2 * n_clusters, _FEWEST_GROUPS):  # So few may be the clusters that are sought.
        return None
    return np.where(is_copy, originals, data.rows)


def _noise_width(team: Team, distances: Floats) -> float | None:
    """How far copies lie apart, if the lists of a sample have more jumps than chance makes. Collective."""
    jumps = distances[:, 1:] / _JUMP > distances[:, :-1]
    counts = team.sum([len(distances), *jumps.sum(axis=0)])
    chances = _JUMP ** -np.arange(1.0, len(counts))
    excess = np.maximum(counts[1:] - _BEYOND_CHANCE * chances * counts[0], 0)
    if excess.sum() < max(_LEAST_SHARE * counts[0], _FEWEST_JUMPS):
        return None
    return _WIDTHS * float(np.median(team.concatenate(distances[:, :-1][jumps & (excess > 0)])))
