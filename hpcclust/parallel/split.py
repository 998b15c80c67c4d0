"""The kd split of space into one part for each rank."""

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.spatial.parts import Parts, Planes, assign_parts
from hpcclust.kernels.spatial.tree import Tree
from hpcclust.parallel.exchange import Exchange
from hpcclust.parallel.team import Team
from hpcclust.parallel.tree_building import join_tree, to_columns

LEVELS_PER_STAGE = 6
_SAMPLES_PER_PART = 256
_FEWEST_SAMPLES = 4096
_MOST_AXES = 16


def choose_planes(team: Team, points: Points, row_edges: Ints, keep_equal_together: bool) -> Planes:
    """Halve the ranks again and again, and with them a sample of the points. Collective.

    All ranks share the first stage's sample. Each later stage divides the parts of the one before, each
    on its first rank, so no rank's sample grows with the ranks. Points on a plane are divided too, which
    balances piles and lattices. The planes decide only where work is done, never a result.
    """
    first_row, levels = int(row_edges[team.rank]), _plane_levels(team.size)
    tie_weights = np.sqrt(np.arange(2.5, 2.5 + points.shape[1] * keep_equal_together)) % 1
    unset = np.full(team.size, np.inf)  # Such a plane leaves every point with the lowest of its ranks.
    planes = Planes(np.zeros(team.size, np.int64), unset, unset.copy(), tie_weights)
    for depth in range(0, levels.max(), LEVELS_PER_STAGE):
        n_samples = max(_FEWEST_SAMPLES, _SAMPLES_PER_PART * min(team.size, 1 << depth + LEVELS_PER_STAGE))
        picks = _scattered(len(points), -(-n_samples * len(points) // max(int(row_edges[-1]), 1)))
        sample = points.take(picks, axis=0).astype(np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            keys = np.nan_to_num(sample @ tie_weights) if keep_equal_together else first_row + picks
            axes = _widest_axes(team, sample)
            sample = np.column_stack([sample[:, axes], keys])
            if depth == 0:
                _bisect(team.concatenate(sample).T, axes, range(team.size), planes, LEVELS_PER_STAGE)
                continue
            sample = Exchange(team, owners(team, planes, points, first_row)[picks]).send(sample)
            part_edges = np.append(np.flatnonzero(levels <= depth), team.size)
            next_part = part_edges[part_edges.searchsorted(team.rank, side="right")]
            _bisect(sample.T, axes, range(team.rank, next_part), planes, LEVELS_PER_STAGE)
        planes = Planes(team.max(planes.axes), team.min(planes.values), team.min(planes.ties), tie_weights)
    return planes


def _scattered(n_rows: int, n_picks: int) -> Ints:
    """One row from each of some even stretches, at golden-ratio offsets, which match no period."""
    steps = np.arange(min(n_rows, n_picks))
    return ((steps + steps * 0.6180339887498949 % 1) * (n_rows / max(len(steps), 1))).astype(np.int64)


def _widest_axes(team: Team, sample: Floats) -> Ints:
    """The columns worth sharing. Collective."""
    if sample.shape[1] <= _MOST_AXES:
        return np.arange(sample.shape[1])
    ordered, n_trimmed = np.sort(sample[:: len(sample) // 256 + 1], axis=0), min(len(sample), 256) // 10
    spread = ordered[-1 - n_trimmed] - ordered[n_trimmed] if len(sample) else np.zeros(sample.shape[1])
    return np.argsort(-team.sum(spread * len(sample)))[:_MOST_AXES]


def _bisect(columns: Floats, axes: Ints, ranks: range, planes: Planes, n_levels: int) -> None:
    """Set the planes within some ranks from a sample, which is given by column with the tie keys last."""
    n_samples = columns.shape[1]
    if len(ranks) < 2 or not n_samples or not n_levels:
        return
    lower, upper = ranks[: len(ranks) // 2], ranks[len(ranks) // 2 :]
    axis = _clearest_axis(columns[:-1, :: n_samples // 1024 + 1], len(lower) / len(ranks))
    values, keys = columns[axis], columns[-1]
    n_below = n_samples * len(lower) // len(ranks)
    value = np.partition(values, n_below)[n_below]
    tie = np.sort(keys[values == value])[n_below - np.count_nonzero(values < value)]
    planes.axes[upper[0]], planes.values[upper[0]], planes.ties[upper[0]] = axes[axis], value, tie
    if len(ranks) > 2:
        above = (values > value) | (values == value) & (keys >= tie)
        _bisect(columns[:, ~above], axes, lower, planes, n_levels - 1)
        _bisect(columns[:, above], axes, upper, planes, n_levels - 1)


def _clearest_axis(columns: Floats, share_below: float) -> int:
    """The column whose plane has the fewest points close by, since those become the halo."""
    n_samples = columns.shape[1]
    ordered = np.sort(columns)
    gaps = np.sort(np.abs(ordered - ordered[:, int(share_below * n_samples), None]))
    # The nearest eighth of the points decides; where every plane cuts a pile, the next eighth, and so on.
    eighths = gaps[:, np.arange(8, 0, -1) * (n_samples - 1) // 8]
    return int(np.lexsort(eighths.T)[-1])


def owners(team: Team, planes: Planes, points: Points, first_row: int) -> Ints:
    """The rank in whose part each point lies. Not collective."""
    ranks = np.empty(len(points), np.result_type(np.uint16, np.min_scalar_type(team.size)))

    def assign_some(start: int, stop: int) -> None:
        assign_parts(start, stop, points, first_row, planes, ranks, np.empty(256, np.int64))

    team.threads.run(assign_some, len(points), grain=1 << 16)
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
