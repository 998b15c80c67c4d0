"""The kd split of space into one part for each rank."""

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.spatial.parts import Parts, Planes, assign_parts
from hpcclust.kernels.spatial.tree import Tree
from hpcclust.parallel.team import Team
from hpcclust.parallel.tree_building import join_tree, to_columns

_SAMPLES_PER_RANK = 256
_FEWEST_SAMPLES = 8192
_MOST_AXES = 16


def choose_planes(team: Team, points: Points, row_edges: Ints, keep_equal_together: bool) -> Planes:
    """Halve the ranks again and again, and with them a shared sample of the points. Collective.

    Points on a plane are divided too, so that piles and lattices are balanced like any other data.
    The planes decide only where work is done, never a result.
    """
    n_samples = max(_FEWEST_SAMPLES, _SAMPLES_PER_RANK * team.size)
    n_mine = min(len(points), -(-n_samples * len(points) // max(int(row_edges[-1]), 1)))
    picks = np.random.default_rng(team.rank).choice(len(points), n_mine, replace=False)
    sample = points[picks].astype(np.float64)
    tie_weights = np.random.default_rng(0).random(points.shape[1] if keep_equal_together else 0)
    with np.errstate(over="ignore", invalid="ignore"):
        keys = sample @ tie_weights if keep_equal_together else row_edges[team.rank] + picks
        axes = np.argsort(-team.sum(_spread(sample) * n_mine))[:_MOST_AXES]
        shared = team.concatenate(np.column_stack([sample[:, axes], keys]))
        planes = Planes(np.zeros(team.size, np.int64), np.zeros(team.size), np.zeros(team.size), tie_weights)
        _bisect(shared, 0, team.size, planes)
    return planes._replace(axes=axes[planes.axes])


def _bisect(sample: Floats, low: int, high: int, planes: Planes) -> None:
    if high - low < 2 or not len(sample):
        return
    middle = (low + high) // 2
    axis = _spread(sample[:: len(sample) // 256 + 1, :-1]).argmax()
    values, keys = sample[:, axis], sample[:, -1]
    n_below = len(sample) * (middle - low) // (high - low)
    value = np.partition(values, n_below)[n_below]
    tie = np.sort(keys[values == value])[n_below - np.count_nonzero(values < value)]
    planes.axes[middle], planes.values[middle], planes.ties[middle] = axis, value, tie
    above = (values > value) | (values == value) & (keys >= tie)
    _bisect(sample[~above], low, middle, planes)
    _bisect(sample[above], middle, high, planes)


def _spread(sample: Floats) -> Floats:
    """The width of the middle of each column, which outliers do not move."""
    if not len(sample):
        return np.zeros(sample.shape[1])
    ordered = np.sort(sample, axis=0)
    return ordered[-1 - len(sample) // 5] - ordered[len(sample) // 5]


def owners(team: Team, planes: Planes, points: Points, first_row: int) -> Ints:
    """The rank in whose part each point lies. Not collective."""
    ranks = np.empty(len(points), np.result_type(np.uint16, np.min_scalar_type(team.size)))
    team.threads.run(assign_parts, len(points), points, first_row, planes, ranks, grain=1 << 16)
    return ranks


def share_parts(team: Team, tree: Tree, ranks: Ints) -> Parts | None:
    """The boxes of the `ranks` that own points, joined as the planes part them; None for one. Collective."""
    if len(ranks) < 2:
        return None
    box = tree.boxes[tree.root].T
    corners = team.concatenate(box if team.rank in ranks else box[:0])
    levels = np.minimum.reduceat(_plane_levels(team.size)[1 : ranks[-1] + 1], ranks[:-1])
    joined = join_tree(
        team.threads, to_columns(corners), tree.order, np.arange(0, len(corners) + 1, 2), levels
    )
    return Parts(joined, ranks, 2 * int(np.searchsorted(ranks, team.rank)))


def _plane_levels(n_ranks: int) -> Ints:
    """At each rank from 1, the depth of the plane between it and the rank before."""
    levels = np.zeros(n_ranks, np.uint32)
    ranges = [(0, n_ranks, 1)]
    for low, high, depth in ranges:
        if high - low > 1:
            middle = (low + high) // 2
            levels[middle] = depth
            ranges += [(low, middle, depth + 1), (middle, high, depth + 1)]
    return levels
