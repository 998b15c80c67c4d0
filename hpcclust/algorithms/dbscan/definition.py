"""What DBSCAN takes and gives."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np

from hpcclust.algorithms.metrics import Metric
from hpcclust.arrays import Bools, Floats, Ints
from hpcclust.errors import InputError

NOISE = -1
_MOST_SAMPLES = 1 << 53


@dataclass(frozen=True)
class DbscanParams:
    eps: float
    min_samples: int
    metric: Metric = field(default_factory=Metric)

    def __post_init__(self) -> None:
        if not isinstance(self.eps, Real) or not 0 < self.eps < math.inf:
            raise InputError(f"eps must be a finite number above 0, not {self.eps!r}")
        if not isinstance(self.min_samples, Integral) or not 1 <= self.min_samples <= _MOST_SAMPLES:
            raise InputError(f"min_samples must be a whole number from 1 to 2^53, not {self.min_samples!r}")
        object.__setattr__(self, "eps", float(self.eps))
        object.__setattr__(self, "min_samples", int(self.min_samples))


@dataclass(frozen=True)
class DbscanResult:
    labels: Ints
    core: Bools
    n_clusters: int


def count_weights(weights: Floats | None, min_samples: int) -> tuple[Ints, int]:
    """The weights as integers (none if each is 1), and the sum that makes a core point.

    The unit is 256 times finer than float64 at `min_samples`, and a sum is enough if it would round to
    `min_samples`. So ten weights of 0.3 reach 3, in whatever order they are met.
    """
    if weights is None:
        return np.empty(0, np.int64), min_samples
    shift = 61 - min_samples.bit_length()
    half_gap_below = (min_samples - math.nextafter(min_samples, 0)) / 2
    needed = (min_samples << shift) - int(math.ldexp(half_gap_below, shift))
    units = np.rint(np.ldexp(np.minimum(weights, min_samples), shift)).astype(np.int64)
    return np.minimum(units, needed, out=units), needed
