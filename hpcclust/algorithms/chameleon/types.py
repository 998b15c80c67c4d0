"""What goes into CHAMELEON and what comes out."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from hpcclust.algorithms.metrics import Metric
from hpcclust.algorithms.parameters import require_not_negative, require_whole
from hpcclust.arrays import Floats, Ints
from hpcclust.errors import InputError

WHOLE_GRAPH = 1 << 14
"""The bisections see every edge of up to this many distinct points."""
MOST_CELLS = 1 << 17
MOST_PARTS = MOST_CELLS // 4
MOST_CLUSTERS = 10_000
"""These two hold above `MOST_CELLS` points, where a part is made of cells."""

_MOST_DEFAULT_NEIGHBORS = 20
_USUAL_PARTS = 250
_USUAL_LEAST_PART_SIZE = 16
_PARTS_PER_CLUSTER = 3
_CELLS_PER_PART = 16


class Sizes(NamedTuple):
    n_neighbors: int
    part_size: int
    n_cells: int
    """The vertices of the graph that the ranks share."""


@dataclass(frozen=True)
class ChameleonParams:
    n_clusters: int | None = None
    """None chooses it."""
    n_neighbors: int | None = None
    graph: str = "mutual"
    part_size: int | None = None
    """The most distinct points in a sub-cluster."""
    merge: str = "sums"
    alpha: float = 2.0
    """For `ri-rc`: the weight of closeness."""
    min_ri: float = 0.2
    min_rc: float = 0.7
    """For `thresholds`, with `min_ri`: the least relative closeness and interconnectivity of a merge."""
    metric: Metric = field(default_factory=Metric)
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("n_clusters", "n_neighbors", "part_size"):
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), 1)
        require_whole("seed", self.seed, 0)
        for name in ("alpha", "min_ri", "min_rc"):
            require_not_negative(name, getattr(self, name))
        for name, choices in (("graph", ("mutual", "union")), ("merge", ("sums", "ri-rc", "thresholds"))):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        if self.merge == "thresholds" and self.n_clusters is not None:
            raise InputError("the thresholds rule decides the number of clusters, so none can be given")

    @property
    def as_published(self) -> bool:
        """Whether to leave out every step that the 1999 paper does not have."""
        return self.graph == "union" and self.merge != "sums"

    def sizes(self, n_points: int) -> Sizes:
        """The settings for a number of distinct points, given or chosen."""
        n_clusters = int(self.n_clusters or 1)
        if n_points < n_clusters:
            asked = f"{n_clusters:,} clusters were asked for" if n_points else "there is nothing to cluster"
            raise InputError(f"{asked}: the number of distinct points is {n_points:,}")
        if n_points > MOST_CELLS and n_clusters > MOST_CLUSTERS:
            raise InputError(
                f"{n_clusters:,} clusters were asked for, but CHAMELEON makes at most {MOST_CLUSTERS:,} "
                f"from over {MOST_CELLS:,} points; HCM has no such limit"
            )
        per_cluster = n_points // n_clusters
        usual = min(math.ceil(2 * math.log(n_points)), _MOST_DEFAULT_NEIGHBORS, max(3, per_cluster - 1))
        n_neighbors = min(int(self.n_neighbors or usual), n_points - 1)
        usual = max(_USUAL_LEAST_PART_SIZE, n_points // _USUAL_PARTS)
        usual = min(usual, n_points // (_PARTS_PER_CLUSTER * max(n_clusters, 2)))
        if n_points > MOST_CELLS:
            usual = max(usual, -(-n_points // MOST_PARTS))
        part_size = max(1, min(int(self.part_size or usual), per_cluster, n_points // 2))
        n_parts = n_points // part_size
        if n_points > MOST_CELLS and n_parts > MOST_PARTS:
            raise InputError(
                f"{n_points:,} points in parts of {part_size:,} would make over {MOST_PARTS:,} sub-clusters, "
                f"the limit above {MOST_CELLS:,} points; ask for fewer clusters or larger parts"
            )
        n_cells = min(n_points, max(WHOLE_GRAPH, _CELLS_PER_PART * n_parts), MOST_CELLS)
        return Sizes(n_neighbors, part_size, n_cells)


@dataclass
class ChameleonResult:
    labels: Ints
    """For this rank's rows. Clusters are numbered in the order of their first rows."""
    n_clusters: int
    subclusters: Ints
    """For this rank's rows, their leaves in `linkage`."""
    linkage: Floats
    """SciPy's layout, with a merge's place in the order as its height. Its last merges join the clusters."""
    sizes: Sizes
