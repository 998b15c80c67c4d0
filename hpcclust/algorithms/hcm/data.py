"""The points of all ranks as HCM sees them: checked, with what is known of their sizes."""

import math

import numpy as np

from hpcclust.algorithms.duplicates import first_appearances, first_equal
from hpcclust.arrays import Array, Floats, Ints, Points, read_only
from hpcclust.errors import InputError
from hpcclust.kernels.hcm.coarse import RADIUS, Frame, round_points
from hpcclust.kernels.sums import LARGEST_SUM, limb_units, magnitude_range, padded
from hpcclust.parallel.team import Team

_ROWS_AT_ONCE = 1 << 14
_LEAST_SIZE = 1e-140
_WEIGHTED_PRECISION = 2.0**-58
"""A few bits more than float64 has, for what a weight times a value loses to rounding."""


class Data:
    """Creating it and every method are collective."""

    def __init__(self, team: Team, points: Points, weights: Floats | None) -> None:
        self.team = team
        self.points = read_only(points)
        self.weights = read_only(np.empty(0) if weights is None else np.ascontiguousarray(weights))
        """Empty if every weight is 1."""
        self.first_row = int(team.sum_before(len(points)))
        n_weighty = len(points) if weights is None else int(np.count_nonzero(weights))
        self.n_global, self.n_weighty, n_weights = team.sum(
            [len(points), n_weighty, len(self.weights)]
        ).tolist()
        self.is_weighted = n_weights > 0

        smallest, self._largest = self._magnitudes(self.points)
        lightest, self._heaviest = self._magnitudes(self.weights) if self.is_weighted else (1.0, 1.0)
        self._check_size(self._largest, "the points")
        if 0 < self._largest < _LEAST_SIZE:
            raise InputError(
                f"the points reach only {self._largest:.3g}, so their squared distances underflow; "
                "scale or standardise the columns"
            )
        precision = _WEIGHTED_PRECISION if self.is_weighted else np.finfo(points.dtype).eps
        finest = min(smallest, 1.0) * min(lightest, self._heaviest) * float(precision) / 2
        self.units = limb_units(finest, max(self._largest, 1.0) * self._heaviest, self.n_global)
        """Limbs that hold any sum of weights, or of weights times values."""

        self.frame = frame_around(self.points)
        # The filter reads a few values past the last row.
        self.pairs = np.empty((len(points) + 8, (points.shape[1] + 1) // 2), np.int32)
        team.threads.run(round_points, len(points), self.points, self.frame, self.pairs, grain=1 << 14)

    def check_centers(self, centers: Floats) -> None:
        if centers.shape[1] != self.points.shape[1]:
            raise InputError(
                f"the centres have {centers.shape[1]} columns, but the points have {self.points.shape[1]}"
            )
        self._check_size(float(np.abs(centers).max()), "the centres")

    def require_rows(self, n_clusters: int) -> None:
        if self.n_weighty < n_clusters:
            kind = " of weight above 0" if self.n_weighty < self.n_global else ""
            raise InputError(
                f"n_clusters={n_clusters} is more than the number of rows{kind}: {self.n_weighty:,}"
            )

    def count_distinct(self, limit: int) -> int | None:
        """The number of distinct rows of weight above 0, if it is below `limit`. Slow."""
        known = self.points[:0]
        for start in range(0, len(self.points), _ROWS_AT_ONCE):
            rows = self.points[start : start + _ROWS_AT_ONCE]
            if len(self.weights):
                rows = rows[self.weights[start : start + _ROWS_AT_ONCE] > 0]
            rows = np.concatenate([known, rows])
            known = rows[first_equal(self.team, rows)[1] == np.arange(len(rows))]
            if len(known) >= limit:
                break
        if self.team.any(len(known) >= limit):
            return None
        numbers = self.team.sum_before(len(known)) + np.arange(len(known))
        count = int(self.team.sum(np.count_nonzero(first_appearances(self.team, known) == numbers)))
        return count if count < limit else None

    def fetch(self, rows: Ints) -> Floats:
        """A few global rows, as float64."""
        local = rows - self.first_row
        mine = (local >= 0) & (local < len(self.points))
        found = np.zeros((len(rows), self.points.shape[1]))
        found[mine] = self.points[local[mine]]
        return self.team.sum(found) + 0.0  # Adding zeros is exact, but for the sign of a zero.

    def _magnitudes(self, values: Array) -> tuple[float, float]:
        ranges = self.team.threads.run(magnitude_range, values.size, values.reshape(-1), grain=1 << 18)
        smallest, largest = self.team.max([-min(low for low, _ in ranges), max(high for _, high in ranges)])
        return -float(smallest), float(largest)

    def _check_size(self, largest: float, name: str) -> None:
        limit = math.sqrt(
            LARGEST_SUM / max(self._heaviest, 1) / (4 * self.points.shape[1] * self.n_global + 1)
        )
        if limit < 1:
            raise InputError(f"the weights reach {self._heaviest:.3g}, too large to add up; scale them down")
        if largest > limit:
            raise InputError(
                f"{name} reach {largest:.3g}, and sums of squared distances overflow beyond {limit:.1g}; "
                "scale or standardise the columns"
            )


def frame_around(points: Points) -> Frame:
    """Most points come within `RADIUS`, whatever the outliers. Any frame gives the same labels."""
    few = points[:: len(points) // 200 + 1] if len(points) else np.zeros((1, points.shape[1]), points.dtype)
    origin = np.zeros(padded(points.shape[1]), points.dtype)
    origin[: points.shape[1]] = middle = np.sort(few, axis=0)[len(few) // 2]
    radii = np.sort(np.linalg.norm(few - middle.astype(np.float64), axis=1))
    radii = radii[radii > 0] if radii[-1] else np.ones(1)
    radius = min(1.1 * radii[-1], 2 * radii[len(radii) * 49 // 50], 64 * radii[len(radii) // 2])
    # A larger scale would tell apart distances that underflow in float64, and so are ties.
    return Frame(
        origin, points.dtype.type(min(RADIUS / radius, 1e30 if points.dtype == np.float32 else 1e100))
    )
