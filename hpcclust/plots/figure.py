"""The look that all figures share, and saving them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import NullFormatter

COLOURS = (
    "#2f6fb7", "#ee8a1d", "#2e9e62", "#d6403f", "#8a5fc0", "#17b0c4", "#dd66ae", "#a9a821", "#8c5a3c",
    "#1b3f73", "#f2c230", "#16604a", "#8f1f4b", "#8fb4f0", "#8ed081", "#f59f8b", "#54308a", "#c9a0e8",
)  # fmt: skip
"""Told apart most easily at the start. None is grey, which stands for noise."""
INK = "#22262b"
MUTED = "#69717b"
GREY = "#c3c7cc"

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.formatter.limits": (-6, 13),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "figure.constrained_layout.h_pad": 0.12,
    "figure.constrained_layout.w_pad": 0.12,
    "figure.dpi": 150,
    "figure.titlesize": 13,
    "figure.titleweight": "bold",
    "font.size": 10,
    "grid.color": "#e9ebee",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "svg.hashsalt": "hpcclust",
    "text.color": INK,
    # A column named "$a_b$" is a name, not a formula.
    "text.parse_math": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}
_SAVING: dict[str, Any] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
}


@contextmanager
def styled_figure(width: float, height: float, layout: Any = "constrained") -> Iterator[Figure]:
    """A figure, sized in inches, that needs no display. Draw on it inside the block."""
    with _style():
        yield Figure((width, height), layout=layout)


def save_figure(figure: Figure, target: Path | IO[Any], file_format: str) -> None:
    """Write "pdf", "png" or "svg". The same figure gives the same bytes."""
    with _style():
        figure.savefig(target, format=file_format, **_SAVING[file_format])


def add_heading(axes: Axes, title: str, subtitle: str) -> None:
    """A bold line above the axes, and a quiet one below it."""
    axes.set_title(title, pad=22, fontsize=12)
    axes.annotate(
        shorten(subtitle, 140), (0, 1), (0, 7), "axes fraction", "offset points", color=MUTED, fontsize=9
    )


def shorten(name: str, most: int = 60) -> str:
    """A user's name for something, on one line that fits a figure."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= most else f"{name[: most - 1]}…"


def plain_log_axis(axis: Any) -> None:
    """Label a logarithmic axis with plain numbers. Its default labels are formulas, which stay unparsed."""
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if 1e3 <= value < 1e10 else f"{value:g}")
    axis.set_minor_formatter(NullFormatter())


def _style() -> Any:
    # A user's own matplotlibrc could ask for LaTeX or a dark background.
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    return matplotlib.rc_context(defaults | _STYLE)
