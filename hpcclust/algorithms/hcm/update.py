"""The update step: centres move to their means, and empty clusters are refilled."""

import numpy as np

from hpcclust.algorithms.hcm.data import Data
from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.hcm.tally import Block, add_roundings
from hpcclust.kernels.hcm.update import find_farthest, take_means
from hpcclust.kernels.sums import SPAN, padded

_ROUNDING_OF_MEAN = 2.0**-50
_NEGLIGIBLE = 1e-9
"""As a fraction of the objective."""


def update_centers(data: Data, block: Block, sums: Ints, centers: Floats, objective: float) -> float | None:
    """Move `centers` in place. Collective, though it seldom communicates.

    Returns the objective at the new centres with the old labels, if the sums can tell it.
    """
    masses, objective_now = move_to_means(data, block, sums, centers, objective)
    if not masses.all():
        empty = np.flatnonzero(masses == 0)
        rows = _farthest_rows(data, block, centers)[: len(empty)]
        centers[empty[: len(rows)]] = data.fetch(rows)
    return objective_now


def move_to_means(
    data: Data, block: Block, sums: Ints, centers: Floats, objective: float
) -> tuple[Floats, float | None]:
    """Returns each cluster's weight, and the new objective if the sums can tell it. Collective."""
    masses, parts = np.empty(len(centers)), np.empty(len(data.units) * SPAN)
    tolerance = objective * _NEGLIGIBLE
    fall, doubt = take_means(sums, data.units, parts, tolerance, centers, masses)
    if not data.is_weighted:
        return masses, objective - fall
    if (last_bit_counts := (centers * 2.0**-52) ** 2 * masses[:, None] > tolerance).any():
        # Rounded products leave the last bit of a mean open, even of a fill value that all rows share.
        roundings, exact = np.zeros_like(sums), centers.copy()
        add_roundings(block, roundings, data.units)
        take_means(sums + data.team.sum(roundings), data.units, parts, tolerance, exact, masses)
        np.copyto(centers, exact, where=last_bit_counts)
        return masses, None
    return masses, None if doubt > (objective - fall) * _NEGLIGIBLE else objective - fall


def has_empty_cluster(data: Data, sums: Ints) -> bool:
    return not sums[:, :, data.points.shape[1]].any(axis=1).all()


def _farthest_rows(data: Data, block: Block, centers: Floats) -> Ints:
    """From each cluster that can be split, the global row farthest from its mean; the farthest first."""
    n_centers, n_columns = centers.shape
    wide = np.zeros((n_centers, padded(n_columns)))
    wide[:, :n_columns] = centers
    distances, rows = np.zeros(n_centers), np.zeros(n_centers, np.int64)
    find_farthest(block, wide, distances, rows)
    largest = data.team.max(distances)
    rows = data.team.min(np.where(distances == largest, rows + data.first_row, data.n_global))
    offering = np.flatnonzero(largest > 0)
    # Copies of one row can lie a rounding away from their mean. Moving them would only empty their cluster.
    alike = np.isclose(data.fetch(rows[offering]), centers[offering], rtol=_ROUNDING_OF_MEAN, atol=0)
    offering = offering[~alike.all(axis=1)]
    return rows[offering[np.lexsort((rows[offering], -largest[offering]))]]
