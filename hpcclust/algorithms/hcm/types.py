"""What goes into HCM and what comes out."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from hpcclust.algorithms.parameters import require_not_negative, require_whole
from hpcclust.arrays import Floats, Ints
from hpcclust.errors import InputError

SEEDINGS = ("k-means++", "random")


@dataclass(frozen=True, eq=False)
class HcmParams:
    n_clusters: int
    init: str | Floats = "k-means++"
    """One of `SEEDINGS`, or the first centres."""
    n_init: int = 1
    """Runs from different seedings, of which the best is kept. Given centres are run once."""
    max_iter: int = 300
    tol: float = 1e-5
    """Stop when an update lowers the objective by less than this fraction."""
    target_objective: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in (("n_clusters", 1), ("n_init", 1), ("max_iter", 0), ("seed", 0)):
            require_whole(name, getattr(self, name), least)
        require_not_negative("tol", self.tol)
        if self.target_objective is not None:
            require_not_negative("target_objective", self.target_objective)
        if not isinstance(self.init, str):
            object.__setattr__(self, "init", self._checked_centers())
        elif self.init not in SEEDINGS:
            raise InputError(f"init must be 'k-means++', 'random' or an array of centres, not {self.init!r}")

    def _checked_centers(self) -> Floats:
        try:
            centers = np.array(self.init, np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"init is not an array of numbers: {error}") from None
        if centers.ndim != 2 or len(centers) != self.n_clusters:
            raise InputError(
                f"init has the shape {centers.shape}; it needs a row for each of {self.n_clusters} clusters"
            )
        if not np.isfinite(centers).all():
            raise InputError("init holds a NaN or an infinity")
        return centers

    @property
    def n_runs(self) -> int:
        return self.n_init if isinstance(self.init, str) else 1


@dataclass
class HcmResult:
    labels: Ints
    centers: Floats
    """Float64, whatever the points' type."""
    objective: float
    n_iter: int
    """The number of updates of the centres."""
    history: Floats
    """The objective at the first centres and after each update."""
    stop_reason: str
    """`converged` (no label changed), `target_objective`, `tol` or `max_iter`."""
    n_distinct: int | None
    """The number of distinct rows if it is below `n_clusters`, so that some clusters are empty."""


@dataclass
class Run:
    """Lloyd's iteration from one seeding. With the data, this decides every later step."""

    number: int
    centers: Floats
    history: list[float] = field(default_factory=list)
    measured: float = 0.0
    """The last objective that was added up from the points rather than followed from its changes."""
    stop_reason: str = ""

    @property
    def place(self) -> str:
        return f"iteration {len(self.history) - 1} of run {self.number + 1}"


class Saver(Protocol):
    """Keeps the run in progress and the best finished one, so that a later job can go on."""

    def restore(self) -> tuple[Run | None, Run | None]:
        """What `save` was last given. Collective."""

    def is_due(self) -> bool:
        """Whether this rank wants a save. Not collective."""

    def save(self, run: Run, best: Run | None) -> None:
        """Collective. It may end the fit by raising an exception on every rank."""
