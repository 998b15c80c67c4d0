"""A Python call on one or more ranks: its team, and one verdict on its arguments for all of them."""

import hashlib
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from hpcclust.algorithms.checks import float_type
from hpcclust.arrays import Array, Floats
from hpcclust.errors import InputError
from hpcclust.parallel.team import Team
from hpcclust.parallel.threads import Threads

Params = TypeVar("Params")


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
