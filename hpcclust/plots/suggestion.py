"""The curves behind the proposed parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter

from hpcclust.plots.figure import COLOURS, INK, MUTED, add_heading, plain_log_axis, styled_figure


def suggestion_figure(eps_choice: Any, k_choice: Any, unit: str) -> Figure:
    """A row of two panels for eps, and one for k unless that choice is None."""
    n_rows = 1 if k_choice is None else 2
    with styled_figure(11, 3.9 * n_rows) as figure:
        panels = figure.subplots(n_rows, 2, squeeze=False)
        _draw_eps(panels[0], eps_choice, unit)
        if k_choice is not None:
            _draw_k(panels[1], k_choice)
    return figure


def _draw_eps(panels: Sequence[Axes], choice: Any, unit: str) -> None:
    curve, outcome = panels
    proposal = f"--eps {choice.best.eps:g}"
    shares = np.linspace(0, 1, 1001)
    reaches = np.quantile(choice.reaches, shares)
    add_heading(
        curve, "k-distance", f"the eps that makes a point core, for --min-samples {choice.min_samples}"
    )
    curve.plot(shares, reaches)
    curve.axhline(choice.best.eps, color=INK, linestyle="--", linewidth=1, label=proposal)
    top = max(3 * choice.best.eps, reaches[950])
    curve.set(xlabel="points, from the densest", ylabel=f"distance{unit}", xlim=(0, 1), ylim=(0, top))
    curve.xaxis.set_major_formatter(PercentFormatter(1))
    curve.legend(loc="upper left")

    eps, largest, noise = np.array([(rung.eps, rung.largest, rung.noise) for rung in choice.ladder]).T
    add_heading(outcome, "What DBSCAN finds", "clusters hold firm where the lines are level")
    outcome.plot(eps, largest, marker=".", label="largest cluster")
    outcome.plot(eps, 1 - largest - noise, marker=".", color=COLOURS[1], label="other clusters")
    outcome.plot(eps, noise, marker=".", color=MUTED, label="noise")
    outcome.axvline(choice.best.eps, color=INK, linestyle="--", linewidth=1, label=proposal)
    outcome.set(xlabel=f"eps{unit}", ylabel="points", ylim=(-0.02, 1.02))
    if eps[-1] > 10 * eps[0]:
        outcome.set_xscale("log")
        outcome.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        plain_log_axis(outcome.xaxis)
    outcome.yaxis.set_major_formatter(PercentFormatter(1))
    outcome.legend(loc="best")


def _draw_k(panels: Sequence[Axes], choice: Any) -> None:
    counts, objectives, silhouettes = np.array(choice.trials).T
    add_heading(panels[0], "HCM's objective", "look for a bend")
    add_heading(panels[1], "Silhouette", "higher is better")
    for axes, values, name in (
        (panels[0], objectives, "objective"),
        (panels[1], silhouettes, "mean silhouette"),
    ):
        axes.plot(counts, values, marker=".")
        axes.axvline(choice.best.k, color=INK, linestyle="--", linewidth=1, label=f"-k {choice.best.k}")
        axes.set(xlabel="clusters", ylabel=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(loc="best")
    panels[0].set_ylim(bottom=0)
