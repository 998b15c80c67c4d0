"""HCM as a scikit-learn estimator."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from hpcclust.algorithms.hcm import Assignment, HcmParams, assign, hcm
from hpcclust.arrays import Floats, Ints
from hpcclust.estimators.base import Clusterer, draw_seed
from hpcclust.estimators.call import Arguments, agree, open_team
from hpcclust.estimators.conversion import as_weights

_RANDOM_STARTS = 10
_TILE = 1 << 16


class HCM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """Hard c-means, which is Lloyd's k-means, with the same bits at any number of ranks and threads.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", array of shape (n_clusters, n_features), or callable
        A callable gets (X, n_clusters, random_state=) and returns the centres for a single run; under
        `comm`, rank 0's are used.
    n_init : int or "auto"
        Seedings to run, of which the best is kept. "auto" is 10 for "random" and otherwise 1.
    max_iter : int
        The most updates of the centres.
    tol : float
        Stop when an update lowers the objective by less than this fraction.
    target_objective : float, optional
        Stop when the objective is at most this.
    random_state : int, RandomState or Generator, optional
        An integer gives the result of the command's `--seed`.
    n_jobs : int, optional
        Threads in this process; by default all the cores that it may use.
    verbose, copy_x, algorithm
        Taken for scikit-learn's sake, with no effect. X is never changed.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
    labels_ : array of shape (n_samples,)
        The nearest centre of each of this process's rows.
    inertia_ : float
        The objective: the weighted sum, over all ranks, of squared distances to those centres.
    n_iter_ : int
        The number of updates.
    history_ : array of shape (n_iter_ + 1,)
        The objective at the start and after each update.
    stop_reason_ : "converged", "tol", "target_objective" or "max_iter"
    """

    cluster_centers_: Floats
    inertia_: float
    n_iter_: int
    history_: Floats
    stop_reason_: str

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = HcmParams.max_iter,
        tol: float = HcmParams.tol,
        target_objective: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.target_objective = target_objective
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, *, comm: Any = None) -> Self:
        """Cluster X. With `comm` it is collective, and X is this rank's block of the rows."""
        with open_team(comm, self.n_jobs) as team:
            points, weights, params = self._fit_arguments(team, X, sample_weight, self._params)
            result = hcm(team, points, team.broadcast(params), weights)
        if result.n_distinct is not None:
            message = f"X has only {result.n_distinct} distinct rows, so some clusters are empty"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.labels_, self.cluster_centers_, self.inertia_ = result.labels, result.centers, result.objective
        self.n_iter_, self.history_, self.stop_reason_ = result.n_iter, result.history, result.stop_reason
        self._n_features_out = len(result.centers)
        return self

    def fit_predict(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, *, comm: Any = None
    ) -> Ints:
        """As `fit`, returning `labels_`."""
        return self.fit(X, sample_weight=sample_weight, comm=comm).labels_

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, *, comm: Any = None
    ) -> Floats:
        """As `fit`, returning `transform(X)`."""
        return self.fit(X, sample_weight=sample_weight, comm=comm).transform(X)

    def predict(self, X: Any, *, comm: Any = None) -> Ints:
        """The nearest centre of each row, the lowest on a tie. Collective only with `comm`."""
        with self._assigned(X, None, comm) as assignment:
            return assignment.labels

    def score(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, *, comm: Any = None
    ) -> float:
        """Minus the objective of X. With `comm` it is collective, and covers all ranks' rows."""
        with self._assigned(X, sample_weight, comm) as assignment:
            return -assignment.objective()

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre, in X's own precision."""
        check_is_fitted(self, "cluster_centers_")
        points = self._rows(X, reset=False)
        distances = np.empty((len(points), len(self.cluster_centers_)), points.dtype)
        # Centred and in float64, the expanded square keeps its digits far from the origin.
        middle = np.median(self.cluster_centers_, axis=0)
        centers = self.cluster_centers_ - middle
        right = np.vstack([-2 * centers.T, np.square(centers).sum(axis=1), np.ones(len(centers))])
        step = max(256, _TILE // max(right.shape))
        left = np.ones((min(step, len(points)), len(right)))
        for start in range(0, len(points), step):
            tile = left[: len(points) - start]
            offsets = np.subtract(points[start : start + step], middle, out=tile[:, :-2])
            np.einsum("ij,ij->i", offsets, offsets, out=tile[:, -1])
            squared = tile @ right
            np.sqrt(np.abs(squared, out=squared), out=distances[start : start + step])
        return distances

    @contextmanager
    def _assigned(self, X: Any, sample_weight: ArrayLike | None, comm: Any) -> Iterator[Assignment]:
        check_is_fitted(self, "cluster_centers_")

        def prepare() -> Arguments[None]:
            points = self._rows(X, reset=False)
            return Arguments(points, as_weights(sample_weight, len(points)), None)

        with open_team(comm, self.n_jobs) as team:
            points, weights, _ = agree(team, prepare, lambda: {"the centres": self.cluster_centers_})
            yield assign(team, points, self.cluster_centers_, weights)

    def _params(self, points: Floats) -> HcmParams:
        init = self.init
        if callable(init):
            init = init(points, self.n_clusters, random_state=check_random_state(self.random_state))
        n_init: Any = self.n_init
        if n_init == "auto":
            n_init = _RANDOM_STARTS if isinstance(init, str) and init == "random" else 1
        seed = draw_seed(self.random_state)
        return HcmParams(self.n_clusters, init, n_init, self.max_iter, self.tol, self.target_objective, seed)


class KMeans(HCM):
    """`HCM` under scikit-learn's name, which a pipeline's step and the output columns then take too."""
