"""The figures of one series. Each is drawn only if the runs can show it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpcclust.plots import scaling as plots
from hpcclust.plots.scaling import Line, Panel, short_number
from hpcclust.scaling.projection import PROJECTED_RANKS, Model
from hpcclust.scaling.series import AXES, Curve, Measure, Series, grouped


class Drawing(NamedTuple):
    name: str
    caption: str
    figure: plots.Figure


def draw_series(series: Series, model: Model | None) -> Iterator[Drawing]:
    yield from _scaling(series, weak=False)
    yield from _scaling(series, weak=True)
    for draw in (_surfaces, _phases, _balance, _traffic):
        yield from draw(series)
    if model:
        yield _projection(series, model)


def _scaling(series: Series, weak: bool) -> Iterator[Drawing]:
    sizes = sorted({size for axis in AXES for size in series.along(axis, weak)})
    curves, kind = series.curves(weak), "weak" if weak else "strong"

    def lines(quantity: str) -> list[Line]:
        return [
            Line(
                _label(curve.size, weak),
                curve.workers,
                getattr(curve, quantity),
                curve.axis,
                sizes.index(curve.size),
            )
            for curve in curves
        ]

    panels = [Panel("Time (s)", lines("seconds") + _stray_times(series, weak, sizes), logarithmic=not weak)]
    if curves:
        workers = np.unique(np.concatenate([curve.workers for curve in curves]))
        base = _base(curves)
        if not weak:
            ideal = Line("", workers, workers, "ideal")
            panels.append(Panel(f"Speedup, from {base}", [*lines("speedup"), ideal]))
        ideal = Line("", workers, np.ones(len(workers)), "ideal")
        panels.append(Panel(f"Efficiency, from {base}", [*lines("efficiency"), ideal], logarithmic=False))
    if sizes:
        caption = (
            f"{kind.capitalize()} scaling: a fixed number of points {'a core' if weak else 'in all'}. "
            "The time is the slowest rank's, reading and writing included: the median of the repeats, "
            "with bars from the least to the most."
        )
        yield Drawing(
            kind, caption, plots.lines_figure(f"{series.name}: {kind} scaling", "ranks or threads", panels)
        )


def _label(size: int, weak: bool) -> str:
    return f"{short_number(size)} points{' a core' * weak}"


def _base(curves: list[Curve]) -> str:
    return "P0 = " + " or ".join(map(str, sorted({curve.workers[0] for curve in curves})))


def _stray_times(series: Series, weak: bool, sizes: list[int]) -> list[Line]:
    """Times that belong to no curve: oversubscribed ones, and those with nothing to be compared with."""
    on_curves = [measure for curve in series.curves(weak) for measure in curve.measures]
    lines = []
    for axis in AXES:
        for size, measures in series.along(axis, weak).items():
            for measure in (m for m in measures if not any(m is other for other in on_curves)):
                label = _label(size, weak)
                style: plots.Style = "measured" if measure.is_timed else "crowded"
                lines.append(
                    Line(label, [measure.workers], measure.seconds[:, None], style, sizes.index(size))
                )
    return lines


def _surfaces(series: Series) -> Iterator[Drawing]:
    for axis, curves in grouped(series.curves(weak=False), lambda curve: curve.axis).items():
        if len(curves) < 2:
            continue
        counts = sorted({int(count) for curve in curves for count in curve.workers})
        sizes = [curve.size for curve in curves]
        seconds, efficiency = np.full((2, len(sizes), len(counts)), np.nan)
        for row, curve in enumerate(curves):
            columns = np.searchsorted(counts, curve.workers)
            seconds[row, columns], efficiency[row, columns] = curve.seconds[0], curve.efficiency[0]
        surfaces = {
            "Time (s)": (seconds, True),
            "Performance (points a second)": (np.array(sizes)[:, None] / seconds, True),
            f"Efficiency, from {_base(curves)}": (efficiency, False),
        }
        figure = plots.surfaces_figure(f"{series.name}: over {axis} and size", axis, counts, sizes, surfaces)
        yield Drawing(
            f"surfaces-{axis}", f"Median time, performance and efficiency over {axis} and size.", figure
        )


def _phases(series: Series) -> Iterator[Drawing]:
    timed = [measure.run for measure in series.measures if measure.is_timed and measure.run.strong]
    if not timed:
        return
    size = max(run.points for run in timed)
    runs = [run for run in timed if run.points == size]
    # The run on most ranks has every phase.
    fullest = sorted(runs, key=lambda run: -run.ranks)
    phases = dict.fromkeys(
        phase for run in fullest for phase in run.costs if phase not in ("startup", "total")
    )

    def means(phase: str, cost: str) -> np.ndarray:
        return np.array([run.costs[phase][cost].mean() if phase in run.costs else 0 for run in runs])

    working = {phase: means(phase, "seconds") - means(phase, "waiting") for phase in phases}
    waiting = np.sum([means(phase, "waiting") for phase in phases], axis=0)
    layouts = [f"{run.ranks} x {run.threads}" for run in runs]
    title = f"{series.name}: time by phase, {size:,} points (ranks x threads)"
    caption = "Where the time goes at the largest size. Start-up is left out."
    yield Drawing("phases", caption, plots.phases_figure(title, layouts, working, waiting))


def _balance(series: Series) -> Iterator[Drawing]:
    if not (counted := series.counted()):
        return
    measure = max(counted, key=lambda measure: (measure.run.ranks, measure.run.points))
    names = {"Points": "points", "Peak memory": "peak_memory", "Bytes exchanged": "bytes"}
    by_rank = {name: measure.per_rank(cost) for name, cost in names.items()}
    if measure.is_timed:
        by_rank["Working time"] = measure.per_rank("seconds") - measure.per_rank("waiting")
    by_rank = {name: values for name, values in by_rank.items() if values.any()}
    title = f"{series.name}: balance of {measure.run.ranks} ranks, {measure.run.points:,} points"
    caption = "Each rank against the mean, between reading and writing. Points include ghosts."
    yield Drawing(
        "balance", caption, plots.balance_figure(title + " (counts only)" * (not measure.is_timed), by_rank)
    )


def _traffic(series: Series) -> Iterator[Drawing]:
    by_share = grouped(series.counted(), lambda measure: measure.run.points // measure.run.ranks)
    growths = {share: measures for share, measures in sorted(by_share.items()) if len(measures) > 2}
    if not growths:
        return

    def busiest(cost: str) -> list[Line]:
        return [
            Line(f"{short_number(share)} points a rank", *_against_ranks(measures, cost), "ranks", colour)
            for colour, (share, measures) in enumerate(growths.items())
        ]

    panels = [
        Panel(f"{cost.capitalize()} of the busiest rank", busiest(cost), logarithmic=False)
        for cost in ("bytes", "messages")
    ]
    caption = (
        "What is sent and received between reading and writing. Counts do not depend on having the cores."
    )
    yield Drawing("traffic", caption, plots.lines_figure(f"{series.name}: traffic, counted", "ranks", panels))


def _against_ranks(measures: list[Measure], cost: str) -> tuple[list[int], list[float]]:
    return [measure.run.ranks for measure in measures], [measure.per_rank(cost).max() for measure in measures]


def _projection(series: Series, model: Model) -> Drawing:
    ranks, times, efficiencies = np.array(PROJECTED_RANKS), [], []
    for colour, (label, points) in enumerate(model.scenarios().items()):
        seconds = model.seconds(ranks, points)
        cost = seconds * ranks / points
        times.append(Line(label, ranks, seconds, "model", colour))
        efficiencies.append(Line(label, ranks, cost[0] / cost, "model", colour))
    efficiencies.append(Line("", ranks, np.ones(len(ranks)), "ideal"))
    panels = [
        Panel("Projected clustering time (s)", times),
        Panel(f"Projected efficiency, from P0 = {ranks[0]}", efficiencies, logarithmic=False),
    ]
    title = f"{series.name}: PROJECTION, not a measurement ({model.network})"
    caption = (
        f"A projection from work timed on up to {model.most_timed_ranks} ranks and traffic counted on up to "
        f"{model.most_counted_ranks}, for a network of {model.network} without congestion. "
        "Reading and writing are left out."
    )
    return Drawing("projection", caption, plots.lines_figure(title, "ranks", panels))
