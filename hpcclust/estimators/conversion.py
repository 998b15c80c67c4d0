"""From the arrays and names that Python users pass to what a driver takes."""

import sys
from typing import Any

import numpy as np
import psutil

from hpcclust.algorithms.checks import check_points, check_weights, float_type
from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.metrics import Metric
from hpcclust.arrays import Array, Floats, Points
from hpcclust.errors import InputError
from hpcclust.parallel.team import Team

_METRIC_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_MINKOWSKI = {None: "euclidean", 2: "euclidean", 1: "manhattan", np.inf: "chebyshev"}


def as_rows(values: Any, is_matrix: bool = False) -> Array:
    """A C-ordered table of finite floats, with no copy if it is one already."""
    rows = np.asarray(densified(values, is_matrix))
    if rows.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if rows.ndim and not len(rows):
        return np.empty((0, rows.shape[1] if rows.ndim == 2 else 0), float_type(rows.dtype))
    if is_matrix and rows.ndim in (1, 2):
        return rows.astype(float_type(rows.dtype), copy=False)
    if rows.ndim != 2 or not rows.shape[1]:
        raise InputError(
            f"X must have a row for each point and at least one column, not the shape {rows.shape}"
        )
    rows = np.ascontiguousarray(rows, float_type(rows.dtype))
    check_points(rows)
    return rows


def densified(values: Any, is_matrix: bool) -> Any:
    """Sparse points as a dense array, if that is small enough. Masked values become NaN, to be refused."""
    if "numpy.ma" in sys.modules and np.ma.is_masked(values):
        return values.astype(float_type(values.dtype)).filled(np.nan)
    if not hasattr(values, "toarray"):
        return values
    if is_matrix:
        raise InputError("a sparse distance matrix is not supported; give the points, or all distances")
    dtype = float_type(values.dtype)
    n_bytes = int(np.prod(values.shape, dtype=object)) * dtype.itemsize
    if n_bytes > psutil.virtual_memory().available / 4:
        raise InputError(
            f"sparse input is made dense, and this would take {n_bytes / 1e9:,.1f} GB; "
            "reduce its columns first, for example with sklearn.decomposition.TruncatedSVD"
        )
    return values.astype(dtype, copy=False).toarray(order="C")


def as_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise InputError(f"sample_weight has the shape {weights.shape}, but there are {n_rows:,} rows")
    weights = np.ascontiguousarray(weights) if weights.ndim else np.full(n_rows, weights)
    check_weights(weights)
    return weights


def as_data(team: Team, rows: Array, metric: Metric) -> Points | DistanceMatrix:
    """Collective."""
    if not team.any(len(rows) > 0):
        raise InputError("X has no rows")
    if metric.name != "precomputed":
        return rows
    return DistanceMatrix(rows) if team.size == 1 else DistanceMatrix.from_row_blocks(team, rows)


def as_metric(name: Any, p: float | None = None, period: Any = None) -> Metric:
    """A metric under any of scikit-learn's names for it."""
    if not isinstance(name, str):
        raise InputError(f"metric must be a name, not {name!r}; for your own, use metric='precomputed'")
    if name in ("minkowski", "p"):
        if p not in _MINKOWSKI:
            raise InputError(f"metric='minkowski' takes p = 1, 2 or inf, not {p!r}")
        name = _MINKOWSKI[p]
    return Metric(_METRIC_ALIASES.get(name, name), period)
