"""The kinds of figure in a scaling report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from hpcclust.arrays import Floats
from hpcclust.plots.figure import COLOURS, GREY, INK, MUTED, styled_figure

Style = Literal["ranks", "threads", "ideal", "crowded", "model", "measured"]

_STYLES: dict[str, dict[str, Any]] = {
    "ranks": {"label": "ranks of one thread", "marker": "o"},
    "threads": {"label": "threads of one rank", "marker": "s", "linestyle": "--", "markerfacecolor": "white"},
    "ideal": {"label": "ideal", "linestyle": ":", "color": MUTED, "linewidth": 1.3, "zorder": 1},
    "crowded": {"label": "oversubscribed: no speedup", "linestyle": "", "marker": "x", "markersize": 7},
    "model": {"label": "projected", "linestyle": "-."},
    "measured": {"label": "a single layout", "linestyle": "", "marker": "D"},
}
_PANEL_INCHES = 3.9


@dataclass(frozen=True)
class Line:
    label: str
    """What its colour stands for."""
    x: ArrayLike
    y: ArrayLike
    """One value for each x, or rows of the value and the two ends of its spread."""
    style: Style
    colour: int = 0


@dataclass(frozen=True)
class Panel:
    title: str
    lines: list[Line] = field(default_factory=list)
    logarithmic: bool = True


def short_number(value: float) -> str:
    """Such as 0.25, 300, 40k or 2.5M."""
    scale, suffix = next(((s, x) for s, x in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= s), (1, ""))
    return f"{float(f'{value / scale:.3g}'):g}{suffix}"


def lines_figure(title: str, x_label: str, panels: Sequence[Panel]) -> Figure:
    """Panels side by side over a count of processes, with one legend."""
    with styled_figure(_PANEL_INCHES * len(panels) + 2.6, 4.0) as figure:
        for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            for line in panel.lines:
                _draw_line(axes, line)
            axes.set(title=panel.title, xlabel=x_label)
            _count_axis(axes, np.concatenate([np.ravel(line.x) for line in panel.lines]))
            _value_axis(axes, panel.logarithmic)
        keys = _legend_keys([line for panel in panels for line in panel.lines])
        figure.legend(handles=keys, loc="outside right center")
        _heading(figure, title)
    return figure


def _legend_keys(lines: list[Line]) -> list[Artist]:
    """One for each colour and one for each style, however many lines combine them."""
    colours = {line.colour: line.label for line in lines if line.label}
    keys: list[Artist] = [Patch(color=_colour(index), label=colours[index]) for index in sorted(colours)]
    used = [style for style in _STYLES if any(line.style == style for line in lines)]
    return keys + [Line2D([], [], **_styled(INK, style)) for style in used]


def _styled(colour: str, style: str) -> dict[str, Any]:
    return {"color": colour} | _STYLES[style]


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _draw_line(axes: Axes, line: Line) -> None:
    style = _styled(_colour(line.colour), line.style)
    value, *ends = np.atleast_2d(np.asarray(line.y, float))
    if ends:
        spread = value - np.minimum(*ends), np.maximum(*ends) - value
        axes.errorbar(line.x, value, spread, fmt="none", ecolor=style["color"], elinewidth=1, capsize=3)
    axes.plot(line.x, value, **style)


def _count_axis(axes: Axes, counts: Floats) -> None:
    ticks = np.unique(counts)
    ticks = ticks[:: -len(ticks) // 9]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:.0f}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def _value_axis(axes: Axes, logarithmic: bool) -> None:
    if logarithmic:
        axes.set_yscale("log", nonpositive="mask")
        low, high = axes.get_ylim()
        steps = [1] if high > 2000 * low else [1, 2, 5] if high > 6 * low else [1, 1.5, 2, 3, 4, 6, 8]
        ticks = [step * 10.0**power for power in range(-9, 16) for step in steps]
        ticks = [tick for tick in ticks if low <= tick <= high]
        axes.set_yticks(
            ticks if len(ticks) > 2 else np.clip(MaxNLocator(4).tick_values(low, high), low, high)[1:-1]
        )
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, 1.08 * axes.dataLim.ymax)
    axes.yaxis.set_major_formatter(lambda value, _: short_number(value))


def surfaces_figure(
    title: str,
    x_label: str,
    counts: Sequence[int],
    sizes: Sequence[int],
    surfaces: Mapping[str, tuple[Floats, bool]],
) -> Figure:
    """Each surface is heights of shape (sizes, counts), and whether its axis is logarithmic."""
    x, y = np.meshgrid(np.log2(counts), np.log10(sizes))
    spaced = list(sizes[:1])
    for size in sizes:
        if size / spaced[-1] > (sizes[-1] / sizes[0]) ** 0.18:
            spaced.append(size)
    with styled_figure(4.6 * len(surfaces), 4.6) as figure:
        for place, (name, (values, logarithmic)) in enumerate(surfaces.items(), 1):
            axes: Any = figure.add_subplot(1, len(surfaces), place, projection="3d", computed_zorder=False)
            z = np.log10(values) if logarithmic else values
            axes.plot_surface(x, y, z, color=COLOURS[13], edgecolor=COLOURS[9], alpha=0.7, shade=False)
            axes.scatter(x, y, z, color=INK, s=9, depthshade=False)
            axes.set_xticks(x[0], map(str, counts), fontsize=8)
            axes.set_yticks(np.log10(spaced), map(short_number, spaced), fontsize=8)
            if logarithmic:
                ticks = np.linspace(np.nanmin(z), np.nanmax(z), 5)
                axes.set_zticks(ticks, [short_number(float(f"{10**tick:.2g}")) for tick in ticks])
            else:
                axes.set_zlim(0, max(1, np.nanmax(z)))
            axes.set(title=name, xlabel=x_label, ylabel="points")
            axes.set_box_aspect(None, zoom=0.88)
            axes.view_init(22, -52)
        _heading(figure, title)
    return figure


def phases_figure(
    title: str, layouts: Sequence[str], working: Mapping[str, Floats], waiting: Floats
) -> Figure:
    """A bar for each layout, of the seconds of work in each phase and then of all waiting."""
    with styled_figure(10, max(3.2, 1.2 + 0.42 * len(layouts), 0.9 + 0.22 * len(working))) as figure:
        axes, left = figure.add_subplot(), np.zeros(len(layouts))
        for phase, seconds in working.items():
            axes.barh(layouts, seconds, 0.7, left, label=phase, edgecolor="white", linewidth=0.5)
            left = left + seconds
        bars = axes.barh(
            layouts, waiting, 0.7, left, label="communication and waiting", color=GREY, hatch="//"
        )
        axes.bar_label(bars, [f"{short_number(total)} s" for total in left + waiting], padding=4)
        axes.set(xlabel="seconds, mean of the ranks", xlim=(0, 1.1 * (left + waiting).max()))
        axes.invert_yaxis()
        axes.grid(False, axis="y")
        figure.legend(loc="outside right center")
        _heading(figure, title)
    return figure


def balance_figure(title: str, by_rank: Mapping[str, Floats]) -> Figure:
    """Each rank's share of each quantity, against the mean."""
    with styled_figure(_PANEL_INCHES * max(3, len(by_rank)), 3.4) as figure:
        panels = figure.subplots(1, len(by_rank), sharey=True, squeeze=False)[0]
        for axes, (name, values) in zip(panels, by_rank.items(), strict=True):
            shares = values / values.mean()
            axes.stairs(shares, np.arange(len(shares) + 1) - 0.5, fill=True, color=COLOURS[13])
            axes.axhline(1, linestyle=":", color=INK, linewidth=1.3)
            axes.set(title=f"{name}: at most {shares.max():.2f}", xlabel="rank")
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 4, 8]))
        panels[0].set(ylabel="times the mean", ylim=(0, max(1.6, panels[0].get_ylim()[1])))
        _heading(figure, title)
    return figure


def _heading(figure: Figure, title: str) -> None:
    figure.suptitle(title, x=0.008, horizontalalignment="left")
