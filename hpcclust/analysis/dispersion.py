"""Scores that set the spread within clusters against the distances between their means."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from hpcclust.algorithms.checks import tiles
from hpcclust.analysis.geometry import WIDE
from hpcclust.analysis.sampling import cluster_sizes
from hpcclust.arrays import Floats, Ints
from hpcclust.parallel.team import Team

_BLOCK_CELLS = 1 << 19


class Dispersion(NamedTuple):
    davies_bouldin: float
    calinski_harabasz: float


def dispersion(team: Team, points: Floats, labels: Ints) -> Dispersion:
    """Euclidean scores of two or more clusters, leaving out noise. Collective."""
    sizes, _ = cluster_sizes(team, labels)
    means = cluster_sums(team, points, labels, len(sizes)) / np.maximum(sizes, 1)[:, None]
    squared = squared_offsets(points, labels, means)
    within = float(team.sum(squared.sum(where=labels >= 0)))
    spreads = team.sum(np.bincount(labels + np.intp(1), np.sqrt(squared), len(sizes) + 1)[1:].astype(float))
    means, spreads, sizes = means[sizes > 0], spreads[sizes > 0], sizes[sizes > 0]
    between = float(sizes @ np.square(means - np.average(means, axis=0, weights=sizes)).sum(axis=1))
    variance_ratio = between * (sizes.sum() - len(sizes)) / (within * (len(sizes) - 1)) if within else 1
    likeness = team.concatenate(
        _greatest_likeness(means, spreads / sizes, np.array(team.share(len(sizes)), int))
    )
    return Dispersion(float(likeness.mean()), float(variance_ratio))


def cluster_sums(
    team: Team,
    points: Floats,
    labels: Ints,
    n_clusters: int,
    weights: Floats | None = None,
    origins: Floats | None = None,
) -> Floats:
    """The weighted float64 sum of each cluster's points, or of their offsets from its origin. Collective."""
    sums = np.zeros((n_clusters + 1, points.shape[1]))
    step = max(_BLOCK_CELLS // points.shape[1], n_clusters)
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        n_rows = len(labels[rows])
        entries = np.ones(n_rows) if weights is None else weights[rows]
        membership = csc_array(
            (entries, labels[rows] + np.intp(1), np.arange(n_rows + 1)), (len(sums), n_rows)
        )
        sums += membership @ (
            points[rows] if origins is None else points[rows] - origins.take(labels[rows], axis=0)
        )
    return team.sum(sums[1:])


def squared_offsets(points: Floats, labels: Ints, centers: Floats) -> Floats:
    """The squared distance from each point to its cluster's centre."""
    squared = np.empty(len(points))
    for rows in tiles(points):
        offsets = centers.take(labels[rows], axis=0) - points[rows]
        np.einsum("ij,ij->i", offsets, offsets, out=squared[rows])
    return squared


def _greatest_likeness(means: Floats, spreads: Floats, clusters: Ints) -> Floats:
    """For each of `clusters`, the highest (own spread + another's) / distance between their means."""
    best = np.zeros(len(clusters))
    # Among clusters of like spread only the nearest few can win, so not all pairs need a look.
    by_spread = np.argsort(-spreads)
    class_starts = np.flatnonzero(np.diff(np.frexp(spreads[by_spread] + 1e-300)[1])) + 1
    for others in np.split(by_spread, class_starts):
        tree, undecided, k = KDTree(means[others]), np.arange(len(clusters)), 4
        while len(undecided):
            k = len(others) if means.shape[1] > WIDE else min(4 * k, len(others))
            still_open = []
            for rows in np.array_split(undecided, 1 + len(undecided) * k // _BLOCK_CELLS):
                mine = clusters[rows]
                if k == len(others):
                    gaps, found = cdist(means[mine], means[others]), np.arange(k)
                else:
                    gaps, found = tree.query(means[mine], k)
                likeness = (spreads[mine, None] + spreads[others[found]]) / np.where(gaps > 0, gaps, np.inf)
                best[rows] = np.maximum(best[rows], likeness.max(axis=1))
                still_open.append(rows[spreads[mine] + spreads[others[0]] > best[rows] * gaps[:, -1]])
            undecided = np.concatenate(still_open) if k < len(others) else undecided[:0]
    return best
