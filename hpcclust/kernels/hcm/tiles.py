"""The best and second-best centre of a tile of points, in the arithmetic of either filter.

A tile holds its points column by column, so vector lanes run over points whatever the dimension.
Its values are 32 bits wide: float32, or two columns as a pair of int16.
"""

import numpy as np
from numba.core.registry import cpu_target

from hpcclust.arrays import Array
from hpcclust.kernels.jit import inline
from hpcclust.kernels.lanes import Lanes, load, maximum, minimum, splat, where
from hpcclust.kernels.shuffles import dot_add

TILE = 64 if "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
"""Points in a tile: their scores for `GROUP` centres fill half of the vector registers."""
GROUP = 4

Ranking = tuple[Lanes, Lanes, Lanes]
"""The best centre so far, its score and the next score."""


@inline
def keep_best(ranking: Ranking, score: Lanes, center: Lanes) -> Ranking:
    """The lower score is the better, and the earlier one on a tie."""
    label, best, second = ranking
    return where(score < best, center, label), minimum(score, best), minimum(maximum(score, best), second)


@inline
def rank_centers(tile: Array, factors: Array, offsets: Array, worst: Lanes) -> Ranking:
    """Rank by `offset + point . factors`. The factors have the shape (groups, columns, `GROUP`)."""
    n_groups, n_columns, _ = factors.shape
    ranking = (splat(np.int32(0), TILE), splat(worst, TILE), splat(worst, TILE))
    for group in range(n_groups):
        center = group * GROUP
        first, second = splat(offsets[center], TILE), splat(offsets[center + 1], TILE)
        third, fourth = splat(offsets[center + 2], TILE), splat(offsets[center + 3], TILE)
        for column in range(n_columns):
            values = load(tile, column * TILE, TILE)
            first = dot_add(values, factors[group, column, 0], first)
            second = dot_add(values, factors[group, column, 1], second)
            third = dot_add(values, factors[group, column, 2], third)
            fourth = dot_add(values, factors[group, column, 3], fourth)
        ranking = keep_best(keep_best(ranking, first, center), second, center + 1)
        ranking = keep_best(keep_best(ranking, third, center + 2), fourth, center + 3)
    return ranking


@inline
def squared_lengths(tile: Array, n_columns: int) -> Lanes:
    lengths = splat(tile.dtype.type(0), TILE)
    for column in range(n_columns):
        values = load(tile, column * TILE, TILE)
        lengths = dot_add(values, values, lengths)
    return lengths
