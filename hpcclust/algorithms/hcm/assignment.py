"""The labels of one rank's points as the centres move, and the sums that follow from them."""

from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.hcm.data import Data
from hpcclust.algorithms.hcm.types import Saver
from hpcclust.arrays import Floats, Ints, Points
from hpcclust.kernels.hcm.sweep import ABREAST, STRIDE, Block, Centers, Worker, measure, sweep
from hpcclust.kernels.hcm.tiles import TILE, Frame, empty_filter
from hpcclust.kernels.hcm.update import place_centers
from hpcclust.kernels.sums import LONE_UNITS, N_LONE_LIMBS, padded, read_sums

_LARGEST_PIECE = 1 << 14
_LEAST_WORK_PER_THREAD = 1 << 22
"""Multiplications in a full sweep. Less is done before a second thread has woken."""
_NO_DISTANCES = np.empty(0)


class Tally(NamedTuple):
    """What the ranks found in a sweep."""

    sums: Ints
    change: float
    """What the objective gained as points changed cluster. After a first sweep, the objective."""
    n_changed: int
    n_votes: int
    """Ranks on which a save is due."""


class Assignment:
    def __init__(self, data: Data, n_centers: int, keep_sums: bool = True) -> None:
        self._team = data.team
        n_local, n_columns = data.points.shape
        self.block = Block(
            data.points,
            data.weights,
            frame_around(data.points),
            np.full(padded(n_local, STRIDE), n_centers, np.int32),
            np.zeros(padded(n_local, STRIDE), np.float32),
        )
        self.centers = Centers(
            np.zeros((n_centers, padded(n_columns))),
            np.full((n_columns, padded(n_centers, ABREAST)), np.inf),
            empty_filter(n_centers, n_columns),
            np.zeros(n_centers + 1, np.float32),
        )
        # Each thread has sums of its own, which the last limit keeps smaller than its share of the points.
        work = n_local * (n_columns + 8) * (n_centers + 32)
        n_workers = max(
            1, min(self._team.threads.count, work // _LEAST_WORK_PER_THREAD, n_local // (16 * n_centers))
        )
        piece = min(_LARGEST_PIECE, padded(n_local // (1 if n_workers == 1 else 16 * n_workers) + 1, STRIDE))
        units = data.units if keep_sums else data.units[:1]
        shape = (n_centers, len(units) - 1, padded(n_columns + 1))
        self._tallies = np.zeros((n_workers, 2 + N_LONE_LIMBS + shape[0] * shape[1] * shape[2]), np.int64)
        self._workers = [
            Worker(
                tally[2 + N_LONE_LIMBS :].reshape(shape),
                units,
                tally[2 : 2 + N_LONE_LIMBS],
                np.empty(piece + TILE, np.int64),
                np.empty(padded(n_columns) * TILE, np.float32),
                np.empty(TILE, np.int32),
                np.empty(TILE, np.float32),
            )
            for tally in self._tallies
        ]

    @property
    def labels(self) -> Ints:
        return self.block.labels[: len(self.block.points)]

    def move_to(self, positions: Floats, saver: Saver | None = None) -> Tally:
        """Label the points by centres at new positions. Collective: one Allreduce."""
        place_centers(positions, self.block.frame, self.centers)
        self._tallies[:, : 2 + N_LONE_LIMBS] = 0
        tickets = np.zeros(1, np.int64)
        counts = self._team.threads.map(
            lambda worker: sweep(self.block, self.centers, worker, tickets), self._workers
        )
        self._tallies[0, :2] = sum(counts), saver is not None and saver.is_due()
        tally = self._team.sum(sum(self._tallies[1:], self._tallies[0]))
        sums = tally[2 + N_LONE_LIMBS :].reshape(self._workers[0].sums.shape)
        return Tally(sums, float(read_sums(tally[2 : 2 + N_LONE_LIMBS], LONE_UNITS)), tally[0], tally[1])

    def objective(self, distances: Floats = _NO_DISTANCES) -> float:
        """Add up the objective from the points, and store their squared distances if asked. Collective."""

        def add(start: int, stop: int) -> Ints:
            limbs = np.zeros(N_LONE_LIMBS, np.int64)
            measure(start, stop, self.block, self.centers.rows, limbs, distances)
            return limbs

        limbs = sum(self._team.threads.run(add, len(self.block.points), grain=1 << 15))
        return float(read_sums(self._team.sum(limbs), LONE_UNITS))


def frame_around(points: Points) -> Frame:
    """Medians of a few rows, which outliers do not move. Any frame gives the same labels."""
    few = points[:: len(points) // 64 + 1] if len(points) else np.zeros((1, points.shape[1]), points.dtype)
    origin = np.zeros(padded(points.shape[1]), points.dtype)
    origin[: points.shape[1]] = middle = np.sort(few, axis=0)[len(few) // 2]
    sizes = np.sort(np.abs(few - middle.astype(np.float64)).max(axis=1))
    typical = sizes[(len(sizes) + np.searchsorted(sizes, 0, "right") - 1) // 2]
    # A larger scale would tell apart distances that underflow in float64, and so are ties.
    limit = 100 if points.dtype == np.float32 else 400
    return Frame(origin, points.dtype.type(2.0 ** -min(max(int(np.frexp(typical)[1]), -limit), limit)))
