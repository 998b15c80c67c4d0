"""Lloyd's iteration over the points of all ranks."""

import numpy as np

from hpcclust.algorithms.hcm.assignment import Assignment, Tally
from hpcclust.algorithms.hcm.data import Data
from hpcclust.algorithms.hcm.seeding import first_centers
from hpcclust.algorithms.hcm.types import HcmParams, HcmResult, Run, Saver
from hpcclust.algorithms.hcm.update import has_empty_cluster, update_centers
from hpcclust.arrays import Floats, Ints, Points
from hpcclust.parallel.team import Team

_DEEPEST_FALL = 1e-3
"""An objective that is followed by its changes loses as many digits as it falls by."""
_NEAR_TARGET = 1 + 1e-6


def hcm(
    team: Team, points: Points, params: HcmParams, weights: Floats | None = None, saver: Saver | None = None
) -> HcmResult:
    """Cluster the points of all ranks. Collective."""
    with team.phase("seed"):
        team.meter.hold(len(points))
        data = Data(team, points, weights)
        data.require_rows(params.n_clusters)
        run, best = saver.restore() if saver else (None, None)
    for number in range(run.number if run else 0, params.n_runs):
        with team.phase("seed"):
            if run is None or run.number != number:
                run = Run(number, first_centers(data, params, number))
        with team.phase("iterate"):
            labels, n_distinct = _iterate(data, params, run, best, saver)
            if best is None or run.history[-1] < best.history[-1]:
                best = run
            if number == params.n_runs - 1 and best is not run:
                labels = Assignment.of(data, best.centers).labels
    assert best is not None
    history = np.array(best.history)
    return HcmResult(
        labels, best.centers, best.history[-1], len(history) - 1, history, best.stop_reason, n_distinct
    )


def _iterate(
    data: Data, params: HcmParams, run: Run, best: Run | None, saver: Saver | None
) -> tuple[Ints, int | None]:
    """Take `run` to its end, and return the labels and `HcmResult.n_distinct`."""
    assignment = Assignment(data, params.n_clusters)
    tally = assignment.move_to(run.centers, saver)
    if not run.history:
        run.history, run.measured = [tally.change], tally.change
    while not (reason := _reason_to_stop(data, params, run.history, tally)):
        if saver and tally.n_votes:
            saver.save(run, best)
        objective = update_centers(data, assignment.block, tally.sums, run.centers, run.history[-1])
        tally = assignment.move_to(run.centers, saver)
        floor = max(run.measured * _DEEPEST_FALL, (params.target_objective or 0) * _NEAR_TARGET)
        if objective is None or (objective := objective + tally.change) <= floor:
            objective = run.measured = assignment.objective()
        run.history.append(objective)
        data.team.progress(len(run.history) - 1, params.max_iter)
    run.history[-1], run.stop_reason = assignment.objective(), reason
    n_distinct = data.count_distinct(params.n_clusters) if has_empty_cluster(data, tally.sums) else None
    return assignment.labels, n_distinct


def _reason_to_stop(data: Data, params: HcmParams, history: list[float], tally: Tally) -> str:
    if tally.n_changed == 0:
        return "converged"
    if params.target_objective is not None and history[-1] <= params.target_objective:
        return "target_objective"
    is_slow = len(history) > 1 and abs(history[-2] - history[-1]) < params.tol * history[-2]
    if is_slow and not has_empty_cluster(data, tally.sums):
        return "tol"
    return "max_iter" if len(history) > params.max_iter else ""


def assign(team: Team, points: Points, centers: Floats, weights: Floats | None = None) -> Assignment:
    """The nearest centre of each point, as `labels`, with their `objective()` on request. Collective."""
    with team.phase("assign"):
        team.meter.hold(len(points))
        data = Data(team, points, weights)
        data.check_centers(centers)
        return Assignment.of(data, np.array(centers, np.float64, order="C"))
