"""Samples and counts of rows that do not depend on how the rows are divided among ranks."""

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.parallel.team import Team

_COUNTED_AT_ONCE = 1 << 17


def lottery(team: Team, n_local: int, seed: int = 0) -> Floats:
    """A uniform number for each row of this rank. Collective."""
    stream = np.random.PCG64(seed)
    stream.advance(int(team.sum_before(n_local)))
    return np.random.Generator(stream).random(n_local)


def sample_rows(team: Team, n_local: int, size: int, seed: int = 0) -> Ints:
    """This rank's rows, ascending, in a sample of `size` rows, or of all if there are fewer. Collective."""
    edges = team.block_edges(n_local)
    chosen = np.sort(np.random.default_rng(seed).choice(edges[-1], min(size, edges[-1]), replace=False))
    return chosen[(edges[team.rank] <= chosen) & (chosen < edges[team.rank + 1])] - edges[team.rank]


def cluster_sizes(team: Team, labels: Ints) -> tuple[Ints, int]:
    """The number of rows in each cluster, and of noise. Labels are -1 or above. Collective."""
    n_clusters = int(team.max(int(labels.max(initial=-1)))) + 1
    counts = count_labels(team, labels, n_clusters)
    return counts[:n_clusters], int(counts[-1])


def count_labels(team: Team, labels: Ints, n_clusters: int) -> Ints:
    """The number of rows by label, where -1 and -2 index from the end. Collective."""
    counts, step = np.zeros(n_clusters + 2, np.int64), max(_COUNTED_AT_ONCE, 4 * n_clusters)
    for start in range(0, len(labels), step):
        counts += np.bincount(labels[start : start + step] + np.intp(2), minlength=len(counts))
    return team.sum(np.roll(counts, -2))
