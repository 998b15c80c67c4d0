"""A model of the time between reading and writing, for rank counts that were never run.

    seconds = work(points held) + (latency * messages + bytes / bandwidth) / 2

Each count is that of each phase's busiest rank. It is halved because it covers both directions of a duplex
link. The bandwidth is that of payload sent both ways at once, which is below a link's nominal rate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from hpcclust.arrays import Floats
from hpcclust.scaling.series import Measure, Series

PROJECTED_RANKS = tuple(2**power for power in range(1, 13))
_FEWEST_RANK_COUNTS = 3
_MOST_TERMS = 3

Term = Callable[[Floats, Floats], Floats]
"""Of the ranks P and the points a rank m."""

_BY_RANKS: dict[str, Term] = {
    "1": lambda ranks, share: np.ones_like(share),
    "log P": lambda ranks, share: np.log2(ranks),
    "log² P": lambda ranks, share: np.log2(ranks) ** 2,
    "(P - 1)": lambda ranks, share: ranks - 1,
}
_BY_POINTS: dict[str, Term] = {
    "m": lambda ranks, share: share,
    "m (1 - 1/P)": lambda ranks, share: share * (1 - 1 / ranks),
    "m log P": lambda ranks, share: share * np.log2(ranks),
}
_TERMS = _BY_RANKS | _BY_POINTS
_CANDIDATES = {
    "points": ["1", "log P", "m", "m (1 - 1/P)"],
    "messages": list(_BY_RANKS),
    "bytes": list(_TERMS),
}


class Network(NamedTuple):
    microseconds: float
    gigabits: float

    def seconds(self, messages: Floats, n_bytes: Floats) -> Floats:
        return (messages * self.microseconds * 1e-6 + n_bytes * 8 / (self.gigabits * 1e9)) / 2

    def __str__(self) -> str:
        return f"{self.microseconds:g} µs a message, {self.gigabits:g} Gbit/s a rank"


class Growth(dict[str, float]):
    """A count as a sum of terms, each with its factor."""

    def at(self, ranks: ArrayLike, points: ArrayLike) -> Floats:
        counts, sizes = np.broadcast_arrays(np.asarray(ranks, float), points)
        return sum(
            (factor * _TERMS[term](counts, sizes / counts) for term, factor in self.items()), 0 * counts
        )

    def __str__(self) -> str:
        return " + ".join(f"{factor:.3g} {term}".removesuffix(" 1") for term, factor in self.items()) or "0"


def fit_growth(measures: Sequence[Measure], cost: str) -> Growth:
    """The few terms that fit best. With all of them at once, noise would choose how the count grows."""
    ranks, points = np.array([(measure.run.ranks, measure.run.points) for measure in measures], float).T
    counts = np.array([measure.busiest(cost) for measure in measures])
    fits = []
    for n_terms in range(1, min(_MOST_TERMS, len(measures) - 1) + 1):
        for terms in combinations(_CANDIDATES[cost], n_terms):
            factors, misfit = _fit([_TERMS[term](ranks, points / ranks) for term in terms], counts)
            # A further term has to cut the misfit by a third.
            fits.append(((misfit + 1e-6) * 1.5**n_terms, Growth(zip(terms, factors, strict=True))))
    return min(fits, key=lambda fit: fit[0])[1]


def _fit(columns: list[Floats], values: Floats) -> tuple[list[float], float]:
    """Non-negative factors with the least relative error."""
    weights = 1 / np.where(values > 0, values, 1)
    matrix = np.transpose(columns) * weights[:, None]
    scales = matrix.max(axis=0).clip(min=1e-300)
    factors, misfit = nnls(matrix / scales, values * weights)
    return (factors / scales).tolist(), misfit


@dataclass(frozen=True)
class Model:
    network: Network
    growth: dict[str, Growth]
    fixed_seconds: float
    seconds_per_point: float
    largest_share: int
    most_timed_ranks: int
    most_counted_ranks: int

    def seconds(self, ranks: ArrayLike, points: ArrayLike) -> Floats:
        held, messages, n_bytes = (self.growth[cost].at(ranks, points) for cost in _CANDIDATES)
        return self.fixed_seconds + self.seconds_per_point * held + self.network.seconds(messages, n_bytes)

    def scenarios(self) -> dict[str, Floats]:
        """The points at each of `PROJECTED_RANKS`: a fixed size a rank, and two fixed sizes in all."""
        ranks, share = np.array(PROJECTED_RANKS, float), self.largest_share
        sizes = [10 ** round(np.log10(share * times)) for times in (30, 1000)]
        strong = {f"{size:,} points": np.full(len(ranks), size, float) for size in sizes}
        return {f"{share:,} points a rank": share * ranks} | strong


def timed_on_ranks(series: Series) -> list[Measure]:
    """One process is left out: it has no partition or halo to work on."""
    return [measure for measure in series.measures if measure.is_timed and measure.run.ranks > 1]


def fit_model(series: Series, network: Network) -> Model | None:
    """None unless the series was timed on several ranks and counted on enough rank counts to show a trend."""
    timed, counted = timed_on_ranks(series), series.counted()
    rank_counts = {measure.run.ranks for measure in counted}
    if not timed or len(rank_counts) < _FEWEST_RANK_COUNTS:
        return None
    held = np.array([measure.busiest("points") for measure in timed])
    # Ranks meet after each phase, so each takes as long as its slowest rank works.
    work = np.array([(m.by_phase("seconds") - m.by_phase("waiting")).max(axis=1).sum() for m in timed])
    (fixed, per_point), _ = _fit([np.full(len(held), float(np.ptp(held) > 0)), held], work)
    growth = {cost: fit_growth(counted, cost) for cost in _CANDIDATES}
    share = max(measure.run.points // measure.run.ranks for measure in timed)
    return Model(network, growth, fixed, per_point, share, timed[-1].run.ranks, max(rank_counts))


class Check(NamedTuple):
    quantity: str
    ranks: int
    points: int
    measured: float
    modelled: float


def check_model(series: Series, model: Model) -> list[Check]:
    """The model's times beside the measured ones; and the counts on most ranks, foretold without them."""
    checks = []
    for measure in timed_on_ranks(series):
        case = measure.run.ranks, measure.run.points
        checks.append(Check("seconds", *case, measure.per_rank("seconds").max(), float(model.seconds(*case))))
    fewer = [measure for measure in series.counted() if measure.run.ranks < model.most_counted_ranks]
    for cost in _CANDIDATES:
        growth = fit_growth(fewer, cost)
        for measure in series.counted()[len(fewer) :]:
            case = measure.run.ranks, measure.run.points
            checks.append(Check(cost, *case, measure.busiest(cost), float(growth.at(*case))))
    return checks
