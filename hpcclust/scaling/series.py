"""From runs to speedup and efficiency."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from hpcclust.arrays import Floats
from hpcclust.scaling.timings import Run

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Axis = Literal["ranks", "threads"]

AXES: tuple[Axis, ...] = ("ranks", "threads")
_OUTSIDE_CLUSTERING = ("startup", "read", "write", "total")
_LEVELS = ("points", "peak_memory")
"""The costs that do not add up over phases."""


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


@dataclass(frozen=True)
class Measure:
    """The repeats of one size on one layout."""

    repeats: list[Run]

    @property
    def run(self) -> Run:
        """The repeat in the middle by time. Counts are the same in all."""
        return sorted(self.repeats, key=lambda run: run.seconds)[len(self.repeats) // 2]

    @property
    def workers(self) -> int:
        return self.run.ranks * self.run.threads

    @property
    def is_timed(self) -> bool:
        return (self.run.strong or self.run.weak) and not self.run.oversubscribed

    @property
    def seconds(self) -> Floats:
        """Median, least and most."""
        return np.quantile([run.seconds for run in self.repeats], [0.5, 0, 1])

    def by_phase(self, cost: str) -> Floats:
        """A cost in the phases between reading and writing: shape (phases, ranks)."""
        rows = [costs[cost] for phase, costs in self.run.costs.items() if phase not in _OUTSIDE_CLUSTERING]
        return np.array(rows, float).reshape(-1, self.run.ranks)

    def per_rank(self, cost: str) -> Floats:
        """The same over all those phases."""
        combine = np.max if cost in _LEVELS else np.sum
        return combine(self.by_phase(cost), axis=0, initial=0)

    def busiest(self, cost: str) -> float:
        """The same for each phase's busiest rank, for which the others wait."""
        peaks = self.by_phase(cost).max(axis=1)
        return float(peaks.max(initial=0) if cost in _LEVELS else peaks.sum())


class Curve(NamedTuple):
    """Timed measures of one size, or one size a core, by rising ranks or threads. Arrays are (3, n): the
    value at the median, the least and the most time."""

    axis: Axis
    weak: bool
    size: int
    measures: list[Measure]

    @property
    def workers(self) -> Floats:
        return np.array([measure.workers for measure in self.measures])

    @property
    def seconds(self) -> Floats:
        return np.transpose([measure.seconds for measure in self.measures])

    @property
    def speedup(self) -> Floats:
        return self.efficiency * self.workers

    @property
    def efficiency(self) -> Floats:
        gain = self.seconds[0, 0] / self.seconds
        return gain if self.weak else gain * self.workers[0] / self.workers


@dataclass(frozen=True)
class Series:
    """The runs that may be compared: one study, command, data, processor and software."""

    name: str
    measures: list[Measure]

    @property
    def sample(self) -> Run:
        return self.measures[-1].run

    def along(self, axis: Axis, weak: bool) -> dict[int, list[Measure]]:
        """By size, or by size a core: oversubscribed measures too."""
        other = "threads" if axis == "ranks" else "ranks"
        chosen = [
            m for m in self.measures if getattr(m.run, other) == 1 and (m.run.weak if weak else m.run.strong)
        ]
        return grouped(chosen, lambda measure: measure.run.points // (measure.workers if weak else 1))

    def curves(self, weak: bool) -> list[Curve]:
        curves = [
            Curve(axis, weak, size, [measure for measure in measures if measure.is_timed])
            for axis in AXES
            for size, measures in sorted(self.along(axis, weak).items())
        ]
        return [curve for curve in curves if len(curve.measures) > 1]

    def counted(self) -> list[Measure]:
        """One measure for each size and number of ranks above one, timed or not."""
        several = [measure for measure in self.measures if measure.run.ranks > 1]
        return list({(measure.run.ranks, measure.run.points): measure for measure in several}.values())


def collect_series(runs: Iterable[Run]) -> list[Series]:
    finished = (run for run in runs if not run.error)
    comparable = grouped(finished, lambda run: (*run.problem[:3], run.processor, run.mpi, run.versions))
    series, seen = [], Counter[str]()
    for (study, *_), alike in comparable.items():
        seen[study] += 1
        cases = grouped(alike, _case)
        name = study if seen[study] == 1 else f"{study}+{seen[study]}"
        series.append(Series(name, [Measure(cases[case]) for case in sorted(cases)]))
    return series


def _case(run: Run) -> tuple[int, ...]:
    return run.ranks * run.threads, run.threads, run.points, run.oversubscribed, run.strong, run.weak
