"""How well labels agree with given ones."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Array, Ints
from hpcclust.parallel.team import Team


class Agreement(NamedTuple):
    ari: float
    """The adjusted Rand index (Hubert and Arabie, 1985)."""
    nmi: float
    """Mutual information over the mean of the two entropies."""


def agreement(team: Team, labels: Ints, truth: Ints) -> Agreement:
    """Compare two labelings of all ranks' rows. Noise counts as a class like any other. Collective."""
    found, given, joint = contingency(team, labels, truth)
    margins = [np.bincount(_codes(side)[0], joint).astype(np.int64) for side in (found, given)]
    if len(joint) == np.count_nonzero(margins[0]) == np.count_nonzero(margins[1]):
        return Agreement(1.0, 1.0)
    both, first, second, every = map(_pairs_within, (joint, *margins, joint.sum(keepdims=True)))
    ari = 2 * (both * every - first * second) / ((first + second) * every - 2 * first * second)
    entropies = entropy(margins[0]) + entropy(margins[1])
    return Agreement(ari, max(0.0, 2 * (entropies - entropy(joint)) / entropies))


def contingency(team: Team, first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct pairs of values over all ranks, as two columns, and how often each occurs. Collective."""
    cells = team.concatenate(np.column_stack(_count_pairs(first, second)))
    return _count_pairs(cells[:, 0], cells[:, 1], cells[:, 2])


def _count_pairs(first: Ints, second: Ints, repeats: Ints | None = None) -> tuple[Ints, Ints, Ints]:
    (first_codes, first_values), (second_codes, second_values) = _codes(first), _codes(second)
    width = max(1, len(second_values))
    codes, pairs = _codes(first_codes * width + second_codes)
    counts = np.bincount(codes, repeats, len(pairs)).astype(np.int64)
    pairs = pairs[counts > 0]
    return first_values[pairs // width], second_values[pairs % width], counts[counts > 0]


def _codes(values: Ints) -> tuple[Ints, Ints]:
    """Small numbers for the values, and the value of each number. Close values need no sorting."""
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    if high - low <= len(values):
        return values - np.int64(low), np.arange(low, high + 1)
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, distinct.astype(np.int64)


def _pairs_within(sizes: Array) -> int:
    # Python's integers, as the squares of billions overflow.
    return sum(size * (size - 1) // 2 for size in sizes[sizes > 1].tolist())


def entropy(sizes: Array) -> float:
    """Of a division into groups of these sizes."""
    shares = sizes[sizes > 0] / sizes.sum()
    return abs(float(shares @ np.log(shares)))
