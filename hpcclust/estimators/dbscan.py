"""DBSCAN as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hpcclust.algorithms.dbscan import DbscanParams, dbscan
from hpcclust.arrays import Array, Floats, Ints
from hpcclust.errors import InputError
from hpcclust.estimators.base import Clusterer
from hpcclust.estimators.call import open_team
from hpcclust.estimators.conversion import as_data, as_metric


class DBSCAN(Clusterer):
    """Exact DBSCAN (Ester, Kriegel, Sander and Xu, 1996), in memory that does not grow with `eps`.

    Core points and noise get scikit-learn's labels. A border point joins its nearest core point.

    Parameters
    ----------
    eps : float
        Points at this distance or less are neighbours. In radians for haversine.
    min_samples : int
        The neighbours, or their weight, that make a core point. A point is its own neighbour.
    metric : str
        "euclidean", "manhattan", "chebyshev", "cosine", "haversine" (latitude and longitude in radians)
        or "precomputed" (X is a square or condensed distance matrix), or an alias of scikit-learn's.
    p, metric_params
        The order of `metric="minkowski"`: 1, 2 or inf.
    period : float or array of shape (n_features,), optional
        The sides of a periodic box.
    n_jobs : int, optional
        Threads in this process; by default all the cores that it may use.
    algorithm, leaf_size
        Taken for scikit-learn's sake, with no effect.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        The cluster of each of this process's rows, or -1 for noise.
    core_sample_indices_ : array of shape (n_core,)
        The core points among this process's rows.
    components_ : array of shape (n_core, n_features)
        Those points. It has no columns for a distance matrix.
    n_clusters_ : int
        The number of clusters over all ranks.
    """

    core_sample_indices_: Ints
    components_: Floats
    n_clusters_: int

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        period: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, *, comm: Any = None) -> Self:
        """Cluster X. With `comm` it is collective, and X is this rank's block of the rows."""
        with open_team(comm, self.n_jobs) as team:
            rows, weights, params = self._fit_arguments(team, X, sample_weight, self._params)
            result = dbscan(team, as_data(team, rows, params.metric), params, weights)
            self.labels_, self.n_clusters_ = result.labels, result.n_clusters
            self.core_sample_indices_ = core = np.flatnonzero(result.core)
            self.components_ = (
                np.empty((len(core), 0)) if self._takes_matrix else team.threads.take(rows, core)
            )
        return self

    def fit_predict(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, *, comm: Any = None
    ) -> Ints:
        """As `fit`, returning `labels_`."""
        return self.fit(X, sample_weight=sample_weight, comm=comm).labels_

    def _params(self, _rows: Array) -> DbscanParams:
        options = {"p": self.p, **(self.metric_params or {})}
        if len(options) > 1:
            raise InputError(f"metric_params takes only p, not {self.metric_params}")
        return DbscanParams(self.eps, self.min_samples, as_metric(self.metric, options["p"], self.period))
