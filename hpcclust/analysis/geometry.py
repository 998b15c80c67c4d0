"""The metrics once more, from their definitions, on NumPy and SciPy.

Nothing here shares code with the kernels, so that it can check them.
"""

import math
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from hpcclust.arrays import Floats

if TYPE_CHECKING:
    from hpcclust.io.result import Result

LARGEST_VALUE = 1e140
"""Up to here, sums of squared distances do not overflow."""
WIDE = 12
"""Above this many columns a matrix product beats a tree, or a loop over the columns."""


class Geometry:
    """A metric as a Minkowski distance, the gap, between embedded points. Both order pairs alike."""

    def __init__(self, n_columns: int, name: str = "euclidean", period: ArrayLike | None = None) -> None:
        self.name = name
        self.norm = {"manhattan": 1, "chebyshev": np.inf}.get(name, 2)
        n_embedded = 3 if name == "haversine" else n_columns
        sides = np.resize(np.asarray(0 if period is None else period, np.float64), n_embedded)
        self.box = np.where(np.isinf(sides), 0, sides)
        """Each embedded column's period, or 0 if it is open."""
        self.wrapped = np.flatnonzero(self.box)
        self.is_flat = not len(self.wrapped) and name not in ("cosine", "haversine")
        self.suits_tree = n_columns <= WIDE or len(self.wrapped) > 0
        self.suits_products = not self.suits_tree and self.norm == 2

    @classmethod
    def of(cls, result: "Result") -> Self:
        parameters = result.parameters
        return cls(
            len(result.source.columns), parameters.get("metric", "euclidean"), parameters.get("period")
        )

    def embed(self, points: Floats) -> Floats:
        """In float64: directions for cosine, places on the unit sphere for haversine."""
        points = np.asarray(points, np.float64)
        if self.name == "haversine":
            latitude, longitude = points.T
            ring = np.cos(latitude)
            return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
        if self.name == "cosine":
            points = points / np.abs(points).max(axis=1, keepdims=True)  # Squares could overflow.
            return points / np.linalg.norm(points, axis=1, keepdims=True)
        if len(self.wrapped):
            points, sides = points.copy(), self.box[self.wrapped]
            # Just below 0, the first remainder rounds up to the side.
            points[:, self.wrapped] = points[:, self.wrapped] % sides % sides
        return points

    def unroll(self, points: Floats) -> Floats:
        """Coordinates in which a mean makes sense: as `embed`, with each periodic column on a circle."""
        if not len(self.wrapped):
            return points if self.is_flat else self.embed(points)
        radii = self.box[self.wrapped] / (2 * np.pi)
        angles = points[:, self.wrapped] / radii
        return np.hstack([points[:, self.box == 0], radii * np.cos(angles), radii * np.sin(angles)])

    def rounding(self, gap: float) -> float:
        """How far two sound ways to compute this gap can differ. A flat metric defines just one way."""
        if self.name == "cosine":
            return math.sqrt(gap**2 + 1e-13) - gap
        return 0 if self.is_flat else 1e-14 * (gap + (self.box.max() or 1))

    def gap(self, distance: float) -> float:
        if self.name == "haversine":
            return 2 * math.sin(distance / 2) if distance < math.pi else 3
        return math.sqrt(2 * distance) if self.name == "cosine" else distance

    def distances(self, gaps: Floats) -> Floats:
        if self.name == "haversine":
            return 2 * np.arcsin(np.minimum(gaps / 2, 1))
        return np.square(gaps) / 2 if self.name == "cosine" else gaps

    def gaps(self, left: Floats, right: Floats) -> Floats:
        """Between corresponding rows, which broadcast, with the columns added in their order."""
        total = self.totals(left, right)
        return np.sqrt(total, out=total) if self.norm == 2 else total

    def totals(self, left: Floats, right: Floats) -> Floats:
        """The gaps, before any root is taken."""
        total = np.zeros(np.broadcast_shapes(left.shape, right.shape)[:-1])
        for column in range(left.shape[-1]):
            apart = np.abs(left[..., column] - right[..., column])
            if self.box[column]:
                np.minimum(apart, self.box[column] - apart, out=apart)
            if self.norm == np.inf:
                np.maximum(total, apart, out=total)
            else:
                total += np.square(apart, out=apart) if self.norm == 2 else apart
        return total

    def table(self, left: Floats, right: Floats) -> Floats:
        """The gaps from each row of `left` to each of `right`, to within rounding."""
        from scipy.spatial.distance import cdist

        if len(self.wrapped):
            return self.gaps(left[:, None], right)
        return cdist(left, right, {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}[self.norm])
