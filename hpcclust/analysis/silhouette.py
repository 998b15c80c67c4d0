"""The mean silhouette (Rousseeuw, 1987): exact on few rows, estimated from a sample on many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.matrix_reading import submatrix
from hpcclust.analysis.sampling import cluster_sizes, lottery, sample_rows
from hpcclust.arrays import Array, Floats, Ints
from hpcclust.parallel.team import Team

_REFERENCES = 10_000
_FEWEST_REFERENCES_A_CLUSTER = 10
_FEWEST_SCORED = 300
_BLOCK_CELLS = 1 << 19


class Silhouette(NamedTuple):
    mean: float
    n_scored: int
    standard_error: float
    """From the choice of the scored rows; 0 if every row was scored against every other."""


def silhouette(
    team: Team, data: Any, labels: Ints, geometry: Geometry, size: int, seed: int = 0
) -> Silhouette:
    """Score `size` rows in clusters, of which there must be two, leaving out noise. Collective.

    `data` is this rank's points, or for the precomputed metric the whole matrix.
    A plain sample would miss small clusters, so the scored rows are measured against references
    drawn from each cluster in equal number.
    """
    members = np.flatnonzero(labels >= 0)
    sizes, _ = cluster_sizes(team, labels)
    quota = _quota(sizes, max(size, _REFERENCES))
    references = members[lottery(team, len(members), seed + 1) * sizes[labels[members]] < quota]
    n_references = int(team.sum(len(references)))
    if n_references > 2 * max(size, _REFERENCES):
        size = max(_FEWEST_SCORED, size * max(size, _REFERENCES) // n_references)
    scored = members[sample_rows(team, len(members), size, seed)]

    first_row = int(team.sum_before(len(labels)))
    scored_labels, reference_labels = (team.concatenate(labels[rows]) for rows in (scored, references))
    order = np.argsort(reference_labels, kind="stable")
    is_reference = team.concatenate(np.isin(scored, references))
    step = 1 + _BLOCK_CELLS // n_references
    if geometry.name == "precomputed":
        rows, columns = (team.concatenate(first_row + rows) for rows in (scored, references))
        distances = _from_matrix(data, rows, columns, order)
        if len(data.shape) == 1:  # Every block of a condensed matrix reads from all its rows.
            step *= 32
    else:
        left, right = (team.concatenate(data[rows]) for rows in (scored, references))
        distances = _from_points(geometry, left, right[order])
        step *= min(1 + left.shape[1] // 32, 8)  # A block reads all references, which must be worth it.
    clusters, starts = np.unique(reference_labels[order], return_index=True)
    counts = np.diff(starts, append=n_references)

    def score(block: slice) -> Floats:
        totals = np.add.reduceat(distances(block), starts, axis=1, dtype=np.float64)
        return widths(totals, counts, scored_labels[block, None] == clusters, is_reference[block])

    blocks = [slice(start, start + step) for start in range(0, len(scored_labels), step)]
    mine = team.threads.map(score, [blocks[index] for index in team.share(len(blocks))])
    scores = team.concatenate(np.concatenate([np.empty(0), *mine]))
    unscored = 1 - len(scores) / sizes.sum()
    return Silhouette(
        float(scores.mean()), len(scores), float(scores.std() * np.sqrt(unscored / len(scores)))
    )


def widths(totals: Floats, counts: Ints, own: Array, counts_itself: Array | bool) -> Floats:
    """Each row's silhouette, from its total distance to the `counts` points of each cluster.

    `own` marks each row's cluster. A row that is alone in its cluster scores 0.
    """
    n_mates = own @ counts - counts_itself
    within = totals.sum(axis=1, where=own) / np.maximum(n_mates, 1)
    beyond = (totals / counts).min(axis=1, where=~own, initial=np.inf)
    larger = np.maximum(within, beyond)
    return np.divide(beyond - within, larger, out=np.zeros(len(own)), where=(n_mates > 0) & (larger > 0))


def _quota(sizes: Ints, budget: int) -> float:
    """The most rows to take of one cluster, so that about `budget` are taken of all."""
    ascending = np.sort(sizes)
    even_shares = (budget - np.cumsum(ascending) + ascending) / np.arange(len(sizes), 0, -1)
    return max(even_shares.max(), _FEWEST_REFERENCES_A_CLUSTER)


def _from_matrix(matrix: Any, rows: Ints, columns: Ints, order: Ints) -> Callable[[slice], Floats]:
    return lambda block: submatrix(matrix, rows[block], columns).take(order, axis=1)


def _from_points(geometry: Geometry, left: Floats, right: Floats) -> Callable[[slice], Floats]:
    left, right = geometry.embed(left), geometry.embed(right)
    if not geometry.suits_products:
        return lambda block: geometry.distances(geometry.table(left[block], right))
    # Centred, the expanded form is accurate enough for a mean of distances.
    middle = np.median(right[:: 1 + len(right) // 256], axis=0)
    left, right = left - middle, right - middle
    left = np.column_stack([-2 * left, np.square(left).sum(axis=1), np.ones(len(left))])
    right = np.column_stack([right, np.ones(len(right)), np.square(right).sum(axis=1)])
    return lambda block: geometry.distances(np.sqrt(np.abs(left[block] @ right.T)))
