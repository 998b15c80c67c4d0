"""An HCM result against the definition."""

import math

import numpy as np

from hpcclust.analysis.dispersion import cluster_sums, squared_offsets
from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.verify.findings import Findings
from hpcclust.arrays import Floats, Ints, Points
from hpcclust.parallel.team import Team

_BLOCK_CELLS = 1 << 17
_SUM_ROUNDING = 1e-9


def verify_hcm(
    team: Team,
    points: Points,
    labels: Ints,
    centers: Floats,
    objective: float,
    converged: bool,
    weights: Floats | None = None,
) -> Findings:
    """Check every row. Each label must be that of a centre. Collective."""
    findings = Findings()
    with team.phase("assign"):
        squared = squared_offsets(points, labels, centers)
        misplaced = np.concatenate(
            team.threads.run(_misplaced, len(points), points, labels, squared, centers)
        )
    claim = "each point has the label of its nearest centre, the lowest on a tie"
    findings.rows(team, claim, misplaced + team.sum_before(len(points)))
    measured = float(team.sum((squared if weights is None else squared * weights).sum()))
    claim = f"the objective {objective:.10g} is the sum of the squared distances, {measured:.10g}"
    findings.fact(claim, math.isclose(objective, measured, rel_tol=_SUM_ROUNDING))
    if converged:
        drifting = _off_their_means(team, points, labels, centers, squared, weights)
        findings.clusters("each centre is the mean of its points", drifting)
    else:
        findings.unchecked.append(
            "that each centre is the mean of its points, which holds only once no label changes"
        )
    findings.unchecked.append(
        "the seeding and the iterations that led here, and whether other centres are better"
    )
    return findings


def _misplaced(start: int, stop: int, points: Points, labels: Ints, squared: Floats, centers: Floats) -> Ints:
    """A matrix product rules out the centres that are clearly farther. The rest go by the definition."""
    middle = np.median(centers, axis=0)
    shifted = centers - middle
    error = 8 * (centers.shape[1] + 4) * np.finfo(np.float64).eps
    right = np.vstack([-2 * shifted.T, np.square(shifted).sum(axis=1) * (1 - error), np.ones(len(centers))])
    step = max(64, _BLOCK_CELLS // max(right.shape))
    left, geometry = np.ones((step, len(right))), Geometry(centers.shape[1])
    faults = [np.empty(0, np.intp)]
    for first in range(start, stop, step):
        rows = slice(first, min(first + step, stop))
        tile, own = left[: rows.stop - first], labels[rows]
        offsets = np.subtract(points[rows], middle, out=tile[:, :-2])
        tile[:, -1] = np.einsum("ij,ij->i", offsets, offsets) * (1 - error) - squared[rows] * (1 + error)
        leads = tile @ right
        leads[np.arange(len(own)), own] = 1
        doubted, rivals = np.divmod(np.flatnonzero(leads <= 0), len(centers))
        if len(doubted):
            suspects = points[first + doubted]
            mine, theirs = (geometry.totals(suspects, centers[some]) for some in (own[doubted], rivals))
            beaten = (theirs < mine) | ((theirs == mine) & (rivals < own[doubted]))
            faults.append(first + np.unique(doubted[beaten]))
    return np.concatenate(faults)


def _off_their_means(
    team: Team, points: Points, labels: Ints, centers: Floats, squared: Floats, weights: Floats | None
) -> Ints:
    ones_and_squares = np.column_stack([np.ones(len(points)), squared])
    masses, scatters = cluster_sums(team, ones_and_squares, labels, len(centers), weights).T
    pulls = cluster_sums(team, points, labels, len(centers), weights, centers)
    # The centre's own last bit, and the rounding of a long sum of offsets from it.
    allowed = (
        4 * np.spacing(np.abs(centers)) * masses[:, None]
        + _SUM_ROUNDING * np.sqrt(scatters * masses)[:, None]
    )
    return np.flatnonzero((np.abs(pulls) > allowed).any(axis=1))
