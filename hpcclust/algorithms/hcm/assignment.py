"""The labels of one rank's points as the centres move, and the sums that follow from them."""

from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.hcm.data import Data
from hpcclust.algorithms.hcm.types import Saver
from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.hcm.coarse import empty_coarse
from hpcclust.kernels.hcm.fine import empty_fine
from hpcclust.kernels.hcm.sweep import ABREAST, Centers, Worker, sweep
from hpcclust.kernels.hcm.tally import Block, add_costs, find_costs
from hpcclust.kernels.hcm.tiles import TILE
from hpcclust.kernels.hcm.update import place_centers
from hpcclust.kernels.sums import LONE_UNITS, MOST_TERMS, N_LONE_LIMBS, SPAN, padded, read_sums

_LEAST_WORK_PER_THREAD = 1 << 23
"""Multiplications in a full sweep. Less is done before a second thread has woken."""
_SPARE_BYTES = 32 << 20
_CHANGE, _SUMS = slice(2, 2 + N_LONE_LIMBS), slice(2 + N_LONE_LIMBS, None)
"""A tally travels as one array of integers: two counts, then these."""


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
        labels = np.full(padded(n_local, TILE), n_centers, np.int32)
        self.block = Block(data.points, data.weights, data.pairs, labels, np.zeros(len(labels), np.float32))
        self.centers = Centers(
            np.zeros((n_centers, padded(n_columns))),
            np.full((n_columns, padded(n_centers, ABREAST)), np.inf),
            data.frame,
            empty_coarse(n_centers, n_columns),
            empty_fine(n_centers, n_columns),
            np.zeros(n_centers + 1, np.float32),
        )
        units = data.units if keep_sums else data.units[:1]
        tally_size = _SUMS.start + n_centers * (len(units) - 1) * padded(n_columns + 1)
        n_workers, piece = _divide_work(data, n_centers, 8 * tally_size)
        self._tallies = np.zeros((n_workers, tally_size), np.int64)
        self._workers = [self._worker(tally, units, piece + 2 * TILE) for tally in self._tallies]

    @classmethod
    def of(cls, data: Data, positions: Floats) -> "Assignment":
        """Labels alone, with no sums. Collective."""
        assignment = cls(data, len(positions), keep_sums=False)
        assignment.move_to(positions)
        return assignment

    def _worker(self, tally: Ints, units: Floats, room: int) -> Worker:
        n_centers, n_columns = len(self.centers.rows), self.block.points.shape[1]
        tile = _aligned(padded(n_columns) * TILE)
        return Worker(
            sums=tally[_SUMS].reshape(n_centers, len(units) - 1, padded(n_columns + 1)),
            units=units,
            change=tally[_CHANGE],
            queue=np.zeros(room, np.uint32),
            moved_rows=np.zeros(room, np.uint32),
            moved_labels=np.empty(room, np.int32),
            moved_costs=np.empty(room),
            pair_tile=tile.view(np.int32),
            float_tile=tile,
            found_labels=_aligned(TILE).view(np.int32),
            found_slacks=_aligned(TILE),
        )

    @property
    def labels(self) -> Ints:
        return self.block.labels[: len(self.block.points)]

    def move_to(self, positions: Floats, saver: Saver | None = None) -> Tally:
        """Label the points by centres at new positions. Collective: one Allreduce."""
        place_centers(positions, self.centers, np.empty(self.centers.rows.shape[1]))
        self._tallies[:, : _SUMS.start] = 0
        tickets = np.zeros(1, np.int64)
        counts = self._team.threads.map(
            lambda worker: sweep(self.block, self.centers, worker, tickets), self._workers
        )
        self._tallies[0, :2] = sum(counts), saver is not None and saver.is_due()
        tally = self._team.sum(sum(self._tallies[1:], self._tallies[0]))
        sums = tally[_SUMS].reshape(self._workers[0].sums.shape)
        return Tally(sums, float(read_sums(tally[_CHANGE], LONE_UNITS)), tally[0], tally[1])

    def costs(self) -> Floats:
        """Each row's share of the objective."""
        costs = np.empty(len(self.labels))

        def find(start: int, stop: int) -> None:
            find_costs(start, stop, self.block, self.centers.rows, costs[start:stop])

        self._team.threads.run(find, len(costs), grain=4 * MOST_TERMS)
        return costs

    def objective(self) -> float:
        """Add up the objective from the points. Collective."""

        def add(start: int, stop: int) -> Ints:
            limbs, costs = np.zeros(N_LONE_LIMBS, np.int64), np.empty(MOST_TERMS + SPAN)
            for first in range(start, stop, MOST_TERMS):
                count = min(MOST_TERMS, stop - first)
                find_costs(first, first + count, self.block, self.centers.rows, costs)
                add_costs(limbs, costs, count)
            return limbs

        limbs = sum(self._team.threads.run(add, len(self.labels), grain=MOST_TERMS))
        return float(read_sums(self._team.sum(limbs), LONE_UNITS))


def _divide_work(data: Data, n_centers: int, tally_bytes: int) -> tuple[int, int]:
    """How many threads sweep, each with a tally of its own, and how many rows one takes at a time."""
    n_local, n_columns = data.points.shape
    busy = n_local * (n_columns + 8) * (n_centers + 32) // _LEAST_WORK_PER_THREAD
    affordable = (_SPARE_BYTES + data.points.nbytes // 2) // tally_bytes
    n_workers = max(1, min(data.team.threads.count, busy, affordable))
    pieces_each = 1 if n_workers == 1 else min(16, 1 + n_local // (2048 * n_workers))
    return n_workers, min(MOST_TERMS, padded(n_local // (pieces_each * n_workers) + 1, TILE))


def _aligned(size: int) -> Floats:
    """A vector that straddles two cache lines takes twice as long to load."""
    spare = np.empty(size + 16, np.float32)
    return spare[-spare.__array_interface__["data"][0] % 64 // 4 :][:size]
