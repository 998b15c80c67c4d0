"""From the arguments of a Python call to what a driver takes, with one verdict for all ranks."""

import hashlib
import sys
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import psutil

from hpcclust.algorithms.checks import check_points, check_weights, float_type
from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.metrics import Metric
from hpcclust.arrays import Array, Floats, Points
from hpcclust.errors import InputError
from hpcclust.parallel.team import Team
from hpcclust.parallel.threads import Threads

Params = TypeVar("Params")

_METRIC_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_MINKOWSKI = {None: "euclidean", 2: "euclidean", 1: "manhattan", np.inf: "chebyshev"}


class Arguments(NamedTuple, Generic[Params]):
    rows: Array
    """This rank's points, or its rows of a distance matrix."""
    weights: Floats | None
    params: Params


def open_team(comm: Any, n_jobs: int | None) -> Team:
    """`n_jobs` is this rank's threads: None or -1 for all its cores, -2 for all but one. Collective."""
    if comm is not None and not (hasattr(comm, "Idup") and comm and not comm.Is_inter()):
        raise InputError(f"comm must be an mpi4py intracommunicator that holds this process, not {comm!r}")
    team = Team(comm)
    with team.agreement():
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs is not None:
        team.threads = Threads(int(n_jobs) if n_jobs > 0 else max(1, team.threads.count + 1 + n_jobs))
    return team


def agree(
    team: Team, prepare: Callable[[], Arguments[Params]], settings: Callable[[], Mapping[str, Any]]
) -> Arguments[Params]:
    """Prepare this rank's arguments, and hold them and its `settings` against the others'. Collective."""
    with team.agreement():
        try:
            rows, weights, params = prepare()
        except Exception as error:
            if team.size == 1:
                raise
            raise InputError(f"rank {team.rank}: {error}") from error
    if team.size == 1:
        return Arguments(rows, weights, params)
    mine = {name: _comparable(value) for name, value in settings().items()}
    if len(rows):
        mine |= {"the number of columns": rows.shape[1], "whether there are weights": weights is not None}
    common: dict[str, tuple[int, Any]] = {}
    ranks = team.gather_all((mine, rows.dtype if len(rows) else np.dtype(np.float32)))
    for rank, (theirs, _) in enumerate(ranks):
        for name, value in theirs.items():
            first, expected = common.setdefault(name, (rank, value))
            if value != expected:
                raise InputError(
                    f"the ranks differ in {name}: {expected} on rank {first}, {value} on rank {rank}"
                )
    if not len(rows) and "the number of columns" in common:
        rows = np.empty((0, common["the number of columns"][1]))
        weights = np.empty(0) if common["whether there are weights"][1] else None
    return Arguments(rows.astype(float_type(*(dtype for _, dtype in ranks)), copy=False), weights, params)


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


def _comparable(value: Any) -> Any:
    """Something small that is equal on two ranks if `value` means the same on both."""
    if isinstance(value, Real):
        return str(value) if value != value else value
    if value is None or isinstance(value, str | dict):
        return repr(value)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return type(value).__name__ if array.ndim == 0 else array.tolist()
    digest = hashlib.sha256(np.ascontiguousarray(array, np.float64).data).hexdigest()[:12]
    return array.tolist() if array.size <= 8 else f"an array with the digest {digest}"
