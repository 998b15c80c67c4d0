"""CHAMELEON as a scikit-learn estimator."""

from typing import Any, Self

from numpy.typing import ArrayLike

from hpcclust.algorithms.chameleon import ChameleonParams, chameleon
from hpcclust.arrays import Array, Floats, Ints
from hpcclust.estimators.base import Clusterer, draw_seed
from hpcclust.estimators.call import open_team
from hpcclust.estimators.conversion import as_data, as_metric


class Chameleon(Clusterer):
    """CHAMELEON (Karypis, Han and Kumar, 1999): cut a neighbour graph into parts, and merge them into shapes.

    Parameters
    ----------
    n_clusters : int, optional
        By default it is chosen from the merges.
    n_neighbors : int, optional
        Of each point in the graph; by default it follows from the number of points.
    graph : "mutual" or "union"
    part_size : int, optional
        The most distinct points in a sub-cluster; by default it follows from the number of points.
    merge : "sums", "ri-rc" or "thresholds"
        The last two are the paper's rules. "thresholds" takes no `n_clusters`.
    alpha : float
        For "ri-rc": the power of the relative closeness.
    min_ri, min_rc : float
        For "thresholds": the least relative interconnectivity and closeness of a merge.
    metric, period, n_jobs
        As in `DBSCAN`.
    random_state : int, RandomState, Generator or None
        An integer gives the result of the command's `--seed`.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        The cluster of each of this process's rows.
    n_clusters_ : int
    linkage_ : array of shape (n_subclusters - 1, 4)
        The merges of the sub-clusters, for SciPy's `dendrogram` and `fcluster`.
    subclusters_ : array of shape (n_samples,)
        Each row's leaf in `linkage_`.
    """

    n_clusters_: int
    linkage_: Floats
    subclusters_: Ints

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_neighbors: int | None = None,
        graph: str = ChameleonParams.graph,
        part_size: int | None = None,
        merge: str = ChameleonParams.merge,
        alpha: float = ChameleonParams.alpha,
        min_ri: float = ChameleonParams.min_ri,
        min_rc: float = ChameleonParams.min_rc,
        metric: str = "euclidean",
        period: ArrayLike | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.graph = graph
        self.part_size = part_size
        self.merge = merge
        self.alpha = alpha
        self.min_ri = min_ri
        self.min_rc = min_rc
        self.metric = metric
        self.period = period
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, comm: Any = None) -> Self:
        """Cluster X. With `comm` it is collective, and X is this rank's block of the rows."""
        with open_team(comm, self.n_jobs) as team:
            rows, _, params = self._fit_arguments(team, X, None, self._params)
            result = chameleon(team, as_data(team, rows, params.metric), team.broadcast(params))
        self.labels_, self.n_clusters_ = result.labels, result.n_clusters
        self.linkage_, self.subclusters_ = result.linkage, result.subclusters
        return self

    def fit_predict(self, X: Any, y: Any = None, *, comm: Any = None) -> Ints:
        """As `fit`, returning `labels_`."""
        return self.fit(X, comm=comm).labels_

    def _params(self, _rows: Array) -> ChameleonParams:
        names = ("n_clusters", "n_neighbors", "graph", "part_size", "merge", "alpha", "min_ri", "min_rc")
        metric, seed = as_metric(self.metric, period=self.period), draw_seed(self.random_state)
        return ChameleonParams(**{name: getattr(self, name) for name in names}, metric=metric, seed=seed)
