"""HCM's objective, iteration by iteration."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hpcclust.arrays import Floats
from hpcclust.plots.figure import COLOURS, MUTED, add_heading, plain_log_axis, styled_figure


def convergence_figure(history: Floats, tol: float, title: str, subtitle: str) -> Figure:
    """The objective, and below it the fraction by which it fell, which is what `tol` is held against."""
    marker = "o" if len(history) <= 60 else ""
    before, after = history[:-1], history[1:]
    falling = np.flatnonzero(after < before)
    with styled_figure(8, 6) as figure:
        objective, change = figure.subplots(2, sharex=True, height_ratios=[3, 2])
        add_heading(objective, title, subtitle)
        objective.plot(history, marker=marker)
        objective.set_ylabel("objective")
        change.plot(falling + 1, 1 - after[falling] / before[falling], marker=marker, color=COLOURS[1])
        if tol:
            change.axhline(tol, color=MUTED, linestyle="--", linewidth=1, label=f"--tol {tol:g}")
            change.legend()
        change.set(xlabel="updates of the centres", ylabel="relative fall")
        if len(falling):
            change.set_yscale("log")
            plain_log_axis(change.yaxis)
        change.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure
