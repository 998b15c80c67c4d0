"""Columns with mean 0 and deviation 1, bit for bit the same at any ranks and threads."""

from dataclasses import dataclass

import numpy as np

from hpcclust.arrays import Floats, Ints, Points
from hpcclust.errors import InputError
from hpcclust.kernels.moments import add_powers, shift_and_divide, widen_ranges
from hpcclust.kernels.sums import limb_units, padded, read_sums
from hpcclust.parallel.team import Team

_FINEST = 2.0**-170
"""Of terms scaled to about 1. The square of a difference in the last bit still keeps 53 bits."""


@dataclass(frozen=True)
class Scaling:
    mean: Floats
    deviation: Floats
    """The population deviation, or 1 for a constant column."""

    def apply(self, points: Points, out: Points | None = None) -> Points:
        """Standardised points of the same type, computed in float64. `out` may be `points` itself."""
        if points.shape[1] != len(self.mean):
            raise InputError(f"the points have {points.shape[1]} columns, the scaling {len(self.mean)}")
        out = np.empty_like(points) if out is None else out
        shift_and_divide(points, self.mean, self.deviation, out)
        return out

    def undo(self, points: Points) -> Floats:
        """Standardised points in the input's own units, as float64."""
        return points * self.deviation + self.mean


def fit_scaling(team: Team, points: Points) -> Scaling:
    """The mean and deviation of each column over the rows of all ranks. Collective."""
    n_global, n_columns = int(team.sum(len(points))), points.shape[1]
    if n_global == 0:
        raise InputError("there are no rows to standardise")
    lows, highs = _column_ranges(team, points)
    # Powers of two bring every column near 1 without rounding, so that no square overflows or vanishes.
    scales = np.ldexp(1.0, -np.frexp(np.maximum(-lows, highs))[1].clip(-1000, 1000))
    units = limb_units(_FINEST, max(2.0, 2 * (np.maximum(-lows, highs) * scales).max()) ** 2, n_global)

    def mean_power(shifts: Floats, power: int) -> Floats:
        def add(start: int, stop: int) -> Ints:
            limbs = np.zeros((len(units) - 1, len(scales)), np.int64)
            add_powers(points[start:stop], scales, shifts, power, units, limbs)
            return limbs

        return read_sums(team.sum(sum(team.threads.run(add, len(points)))), units) / n_global

    mean = mean_power(np.zeros_like(scales), 1)
    deviation = np.sqrt(mean_power(mean, 2)) / scales
    constant = (lows == highs) | (deviation == 0)
    return Scaling(
        np.where(constant, lows + 0.0, mean / scales)[:n_columns],
        np.where(constant, 1.0, deviation)[:n_columns],
    )


def _column_ranges(team: Team, points: Points) -> Floats:
    def measure(start: int, stop: int) -> Floats:
        lows = np.full(padded(points.shape[1]), np.inf)
        highs = -lows
        widen_ranges(points[start:stop], lows, highs)
        return np.array([-lows, highs])

    return team.max(np.max(team.threads.run(measure, len(points)), axis=0)) * [[-1], [1]]
