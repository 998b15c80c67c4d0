"""The metrics. Each is a norm on coordinates that are the points themselves or are made from them."""

import math
from dataclasses import dataclass

import numpy as np

from hpcclust.arrays import Bools, Floats, Points
from hpcclust.errors import InputError, RowError
from hpcclust.kernels.spatial.distances import CHEBYSHEV, EUCLIDEAN, MANHATTAN, Space, make_space
from hpcclust.parallel.team import Team
from hpcclust.parallel.tree_building import make_columns

EARTH_RADIUS_KM = 6371.0088

_NORMS = {
    "euclidean": EUCLIDEAN,
    "manhattan": MANHATTAN,
    "chebyshev": CHEBYSHEV,
    "cosine": EUCLIDEAN,
    "haversine": EUCLIDEAN,
    "precomputed": EUCLIDEAN,
}
_ON_SPHERE = ("cosine", "haversine")
_BLOCK_VALUES = 1 << 16


@dataclass(frozen=True)
class Metric:
    """A metric by name. Haversine takes latitude and longitude in radians and gives radians."""

    name: str = "euclidean"
    period: tuple[float, ...] | None = None
    """A periodic box: one side for all columns or one for each; 0 or infinity leaves a column open."""

    def __post_init__(self) -> None:
        if self.name not in _NORMS:
            raise InputError(f"unknown metric {self.name!r}; choose from {', '.join(_NORMS)}")
        if self.period is None:
            return
        object.__setattr__(self, "period", tuple(float(side) for side in np.ravel(self.period)))
        if self.name in (*_ON_SPHERE, "precomputed"):
            raise InputError(f"a period goes with euclidean, manhattan or chebyshev, not with {self.name}")
        if not all(side >= 0 for side in self.period) or not any(self.period):
            raise InputError(f"a period must be positive (or 0 for an open column), not {self.period}")

    def to_norm(self, distance: float) -> float:
        """The distance between coordinates that stands for a distance in this metric."""
        if self.name == "cosine":
            return math.sqrt(2 * distance) if distance < 2 else math.inf
        if self.name == "haversine":
            return 2 * math.sin(distance / 2) if distance < math.pi else math.inf
        return distance

    def from_norm(self, distances: Floats) -> Floats:
        if self.name == "cosine":
            return distances**2 / 2
        if self.name == "haversine":
            return 2 * np.arcsin(np.minimum(distances / 2, 1))
        return distances


class Embedding:
    """Turns a data set, and later any queries, into coordinates in one `space`. All of it is collective."""

    def __init__(self, team: Team, metric: Metric, points: Points) -> None:
        self._team, self._name = team, metric.name
        n_columns = points.shape[1]
        if metric.name == "precomputed":
            raise InputError("the precomputed metric takes a distance matrix, not points")
        if metric.name == "haversine" and n_columns != 2:
            raise InputError(f"haversine takes two columns, latitude and longitude, not {n_columns}")
        self._periods = _periods(metric, n_columns)
        # Points within one period of each other are used as stored, wherever their box begins.
        self._origin, wraps = np.zeros(n_columns), False
        if metric.period is not None:
            low, high = self._extent(points)
            wraps = bool((high - low > self._periods).any())
            self._origin = self._origin if wraps else low
        self._converts = wraps or metric.name in _ON_SPHERE
        self.dtype = np.dtype(np.float64) if self._converts else points.dtype
        self._n_columns = 3 if metric.name == "haversine" else n_columns
        self.space: Space = make_space(_NORMS[metric.name], self._periods, self._n_columns, self.dtype)

    def coordinates(self, points: Points) -> Points:
        if self._name not in _ON_SPHERE and not self._leaves_the_box(points):
            return points.astype(self.dtype, copy=False)
        return self._fill(np.empty((len(points), self._n_columns), self.dtype), points)

    def for_region(self, points: Points) -> tuple[Points, Floats | None]:
        """The data set as `Region` takes it. A lone rank makes new coordinates where its tree keeps them."""
        if not self._converts:
            return points, None
        if self._team.size > 1:
            return self.coordinates(points), None
        columns = make_columns(len(points), self._n_columns, self.dtype)
        return self._fill(columns[:, : len(points)].T, points), columns

    def _fill(self, coordinates: Points, points: Points) -> Points:
        first_row = int(self._team.sum_before(len(points)))
        step = _BLOCK_VALUES // self._n_columns + 1

        def convert(start: int) -> None:
            coordinates[start : start + step] = self._convert(points[start : start + step], first_row + start)

        with self._team.agreement():
            self._team.threads.map(convert, range(0, len(points), step))
        return coordinates

    def _convert(self, points: Points, first_row: int) -> Points:
        columns = np.array(points.T, np.float64, order="C")
        if self._name == "cosine":
            largest = np.abs(columns).max(axis=0)
            _refuse(largest == 0, first_row, "is all zeros, so it has no direction for the cosine metric")
            columns /= largest  # Or the squares could overflow or vanish.
            return (columns / np.sqrt(np.add.accumulate(columns**2)[-1])).T
        if self._name == "haversine":
            latitude, longitude = columns
            problem = "has a latitude beyond 90 degrees (pi/2); the column order is latitude, longitude"
            _refuse(np.abs(latitude) > np.float32(np.pi / 2), first_row, problem)
            parallel = np.cos(latitude)
            return np.column_stack(
                [parallel * np.cos(longitude), parallel * np.sin(longitude), np.sin(latitude)]
            )
        offsets = columns.T - self._origin
        outside = np.isfinite(self._periods) & ((offsets < 0) | (offsets > self._periods))
        return np.where(outside, self._origin + np.mod(offsets, self._periods), columns.T)

    def _leaves_the_box(self, points: Points) -> bool:
        if not len(self._periods):
            return False
        low, high = self._extent(points) - self._origin
        return bool((np.isfinite(self._periods) & ((low < 0) | (high > self._periods))).any())

    def _extent(self, points: Points) -> Floats:
        extremes = [(-column.min(initial=np.inf), column.max(initial=-np.inf)) for column in points.T]
        return (self._team.max(np.array(extremes, np.float64)) * [-1, 1]).T


def _periods(metric: Metric, n_columns: int) -> Floats:
    if metric.period is None:
        return np.empty(0)
    if len(metric.period) not in (1, n_columns):
        raise InputError(f"the period has {len(metric.period)} values, but there are {n_columns} columns")
    return np.resize([side or math.inf for side in metric.period], n_columns)


def _refuse(bad: Bools, first_row: int, problem: str) -> None:
    if bad.any():
        raise RowError(first_row + int(bad.argmax()), problem)
