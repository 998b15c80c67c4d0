"""What every driver expects of points and weights. Nothing here is collective."""

from typing import Any

import numpy as np

from hpcclust.arrays import Array, Floats
from hpcclust.errors import RowError

_TILE = 2**16
"""Values looked at together, so that no temporary array leaves the processor's cache."""


def float_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which values of these types are clustered. Only narrow floats stay narrow."""
    narrow = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dtypes)
    return np.dtype(np.float32 if narrow else np.float64)


def tiles(rows: Array) -> list[slice]:
    """Slices that cover the rows in pieces that fit the processor's cache."""
    step = max(1, _TILE * len(rows) // max(1, rows.size))
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def check_points(points: Floats, first_row: int = 0) -> None:
    """Refuse the first NaN or infinity."""
    for tile in tiles(points):
        finite = np.isfinite(points[tile])
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            value = "NaN" if np.isnan(points[tile][row, column]) else "infinity"
            raise RowError(first_row + tile.start + int(row), f"has {value} in column {column}")


def check_weights(weights: Floats, first_row: int = 0) -> None:
    if weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf:
        return
    row = int(np.argmin(np.isfinite(weights) & (weights >= 0)))
    raise RowError(
        first_row + row, f"has the weight {weights[row]}, but a weight must be finite and not negative"
    )
