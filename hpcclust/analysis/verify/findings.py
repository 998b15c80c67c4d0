"""What a verification says."""

from dataclasses import dataclass, field

import numpy as np

from hpcclust.arrays import Ints
from hpcclust.parallel.team import Team

_NONE = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Finding:
    claim: str
    n_faults: int
    first: int | None = None
    """The lowest row or cluster at fault."""
    unit: str = "row"


@dataclass
class Findings:
    checked: list[Finding] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    @property
    def hold(self) -> bool:
        return not any(finding.n_faults for finding in self.checked)

    def rows(self, team: Team, claim: str, faulty: Ints) -> None:
        """Record a claim about rows, given the global rows at fault on this rank. Collective."""
        count, first = int(team.sum(len(faulty))), int(team.min(faulty.min(initial=_NONE)))
        self.checked.append(Finding(claim, count, first if count else None))

    def clusters(self, claim: str, faulty: Ints) -> None:
        """Record a claim about clusters, given those at fault on all ranks."""
        self.checked.append(
            Finding(claim, len(faulty), int(faulty.min()) if len(faulty) else None, "cluster")
        )

    def fact(self, claim: str, holds: object) -> None:
        self.checked.append(Finding(claim, int(not holds)))
