"""Exact nearest neighbours as one function."""

from typing import Any

from numpy.typing import ArrayLike

from hpcclust.algorithms import neighbors
from hpcclust.algorithms.metrics import Metric
from hpcclust.arrays import Floats, Ints
from hpcclust.estimators.call import Arguments, agree, open_team
from hpcclust.estimators.conversion import as_data, as_metric, as_rows


def nearest_neighbors(
    X: Any,
    k: int,
    *,
    metric: str = "euclidean",
    period: ArrayLike | None = None,
    n_jobs: int | None = None,
    comm: Any = None,
) -> tuple[Floats, Ints]:
    """The distances to, and the rows of, the `k` nearest other points of each row of X.

    Both arrays have the shape (n_samples, k), nearest first, and the lowest row first on a tie.
    `metric`, `period` and `n_jobs` are as in `DBSCAN`. With `comm` the call is collective, X is this
    rank's block, and rows are counted over all ranks in rank order.
    """

    def prepare() -> Arguments[Metric]:
        return Arguments(as_rows(X, metric == "precomputed"), None, as_metric(metric, period=period))

    with open_team(comm, n_jobs) as team:
        rows, _, chosen = agree(team, prepare, lambda: {"k": k, "metric": metric, "period": period})
        found = neighbors.nearest_neighbors(team, as_data(team, rows, chosen), k, chosen)
    return found.distances, found.indices
