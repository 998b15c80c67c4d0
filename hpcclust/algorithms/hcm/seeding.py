"""First centres, from a few collectives whatever the number of ranks and clusters."""

import numpy as np

from hpcclust.algorithms.hcm.assignment import Assignment
from hpcclust.algorithms.hcm.data import Data, frame_around
from hpcclust.algorithms.hcm.sampling import Sample, draw_rows, gather_sample
from hpcclust.algorithms.hcm.types import HcmParams
from hpcclust.algorithms.hcm.update import move_to_means
from hpcclust.arrays import Floats
from hpcclust.kernels.hcm.greedy import POOL, choose_trials, draw_trials, measure_trials, start_greedy
from hpcclust.kernels.hcm.ward import WIDTH, join_cells
from hpcclust.kernels.sums import padded
from hpcclust.parallel.team import Team

_ROWS_PER_CLUSTER = 16
_FEWEST_ROWS = 4096
_AMPLE_ROWS_PER_CELL = 64
_LEAST_SHARE = 1e-100
_BATCH_COLUMNS_PER_THREAD = 1 << 13


def first_centers(data: Data, params: HcmParams, run_number: int) -> Floats:
    """Collective."""
    if not isinstance(params.init, str):
        data.check_centers(params.init)
        return params.init.copy()
    count, random = params.n_clusters, np.random.default_rng([params.seed, run_number])
    key = int(random.integers(1 << 63))
    if params.init == "random":
        drawn = gather_sample(data, [draw_rows(data, data.weights, count, key)])
        return random.permutation(drawn.points)[:count].astype(np.float64)
    # k-means++ misses a few clusters and doubles others. With twice the seeds it misses next to none.
    sample = _telling_sample(data, count, key, random)
    cells = _spread_rows(data.team, sample, min(2 * count + 4, len(sample.points)), random)
    if _AMPLE_ROWS_PER_CELL * len(cells) <= len(sample.points) < data.n_weighty:
        share = data.team.share(len(sample.points))
        mine = slice(share.start, share.stop)
        data = Data(data.team, sample.points[mine], sample.weights[mine] / sample.weights.max())
    assignment, objective = Assignment(data, len(cells)), 0.0
    for _ in range(2):
        tally = assignment.move_to(cells)
        objective = objective or tally.change
        masses, _ = move_to_means(data, assignment.block, tally.sums, cells, objective)
    return _joined(cells, masses, count)


def _telling_sample(data: Data, count: int, key: int, random: np.random.Generator) -> Sample:
    """Rows drawn by weight, and rows that are far from rough centres, as those of rare clusters are."""
    size = max(_FEWEST_ROWS, _ROWS_PER_CLUSTER * count)
    if data.n_weighty <= 2 * size:
        return gather_sample(data, [])
    common = draw_rows(data, data.weights, size, key)
    rough = _spread_rows(data.team, gather_sample(data, [common]), count, random)
    costs = Assignment.of(data, rough).costs()
    return gather_sample(data, [common, draw_rows(data, costs, size, key)])


def _spread_rows(team: Team, sample: Sample, count: int, random: np.random.Generator) -> Floats:
    """Greedy k-means++. One rank decides, because processors of different kinds may round differently."""
    chosen = np.empty(count, np.int64)
    if team.rank == 0:
        greedy, n_chosen = start_greedy(sample.points, sample.weights, frame_around(sample.points)), 0
        grain = _BATCH_COLUMNS_PER_THREAD // sample.points.shape[1] + 1
        for uniforms in 1 - random.random((count, POOL)):
            n_trials = draw_trials(greedy, uniforms, n_chosen)
            team.threads.run(measure_trials, len(greedy.batches), greedy, n_trials, grain=grain)
            if (n_chosen := choose_trials(greedy, n_trials, chosen, n_chosen)) == count:
                break
    return sample.points[team.broadcast(chosen)].astype(np.float64)


def _joined(cells: Floats, masses: Floats, count: int) -> Floats:
    columns = np.zeros((cells.shape[1], padded(len(cells), WIDTH)))
    shares, costs = np.zeros((2, columns.shape[1]))
    columns[:, : len(cells)] = cells.T
    shares[: len(cells)] = np.maximum(masses / masses.max(), _LEAST_SHARE)
    join_cells(columns, shares, costs, len(cells) - count)
    return columns.T[shares > 0].copy()
