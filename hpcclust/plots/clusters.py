"""Clusters in a plane: as dots when there are few points, as pixels when there are many."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hpcclust.arrays import Floats, Ints
from hpcclust.plots.figure import COLOURS, GREY, INK, add_heading, shorten, styled_figure
from hpcclust.plots.scene import Scene

_MOST_CENTERS = 300


def dots_figure(scene: Scene, plane: Floats, labels: Ints) -> Figure:
    with styled_figure(*_figure_size(scene), layout="compressed") as figure:
        draw_clusters(_frame(figure, scene), plane, labels)
    return figure


def raster_figure(scene: Scene, labels: Ints, counts: Ints) -> Figure:
    """Each pixel has the colour of its label, the stronger the more points it holds."""
    image = colours_by_size(scene.sizes)[labels]
    crowded = np.quantile(counts[counts > 0], 0.95)
    strength = np.log(counts.clip(1, crowded)) / np.log(crowded) if crowded > 1 else 1
    image[..., 3] = (counts > 0) * np.where(labels < 0, 1, 0.6 + 0.4 * strength)
    # Blending with the paper here is faster than leaving it to Matplotlib.
    on_white = (255 * (1 - image[..., 3:] * (1 - image[..., :3]))).astype(np.uint8)
    with styled_figure(*_figure_size(scene), layout="compressed") as figure:
        extent: Any = tuple(scene.view.ravel())
        _frame(figure, scene).imshow(on_white, origin="lower", extent=extent, aspect="auto")
    return figure


def draw_clusters(axes: Axes, plane: Floats, labels: Ints, dot_area: float | None = None) -> None:
    """Scatter points by cluster, over grey noise."""
    order = np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order] >= 0, kind="stable")]
    colours = colours_by_size(np.bincount(labels[labels >= 0]))[labels[order]]
    area = dot_area or np.clip(60_000 / len(labels), 3, 30)
    axes.scatter(
        plane[order, 0], plane[order, 1], s=area, c=colours, linewidths=0, rasterized=len(labels) > 5000
    )


def colours_by_size(sizes: Ints) -> Floats:
    """An RGBA colour for each label, -1 included. The largest clusters get the most distinct ones."""
    choices = np.full(len(sizes) + 1, len(COLOURS))
    choices[np.argsort(-sizes, kind="stable")] = np.arange(len(sizes)) % len(COLOURS)
    return to_rgba_array([*COLOURS, GREY])[choices]


def _figure_size(scene: Scene) -> tuple[float, float]:
    width, height = scene.inches
    legend_height = 0.21 * min(len(scene.sizes), len(COLOURS)) + 0.5
    return max(width + 2.7, 8), max(height, legend_height) + 1.2


def _frame(figure: Figure, scene: Scene) -> Axes:
    axes = figure.add_subplot(box_aspect=scene.aspect, xlim=scene.view[0], ylim=scene.view[1])
    axes.set(xlabel=shorten(scene.axis_names[0]), ylabel=shorten(scene.axis_names[1]))
    axes.grid(False)
    add_heading(axes, scene.title, scene.subtitle)
    colours = colours_by_size(scene.sizes)
    largest = np.argsort(-scene.sizes, kind="stable")[: len(COLOURS)]
    entries = [_key(f"{label}: {scene.sizes[label]:,}", colours[label]) for label in largest]
    if len(scene.sizes) > len(largest):
        entries.append(_key(f"and {len(scene.sizes) - len(largest):,} smaller", "none"))
    if scene.n_noise:
        entries.append(_key(f"noise: {scene.n_noise:,}", GREY))
    if scene.centers is not None and len(scene.centers) <= _MOST_CENTERS:
        look: Any = {"marker": "X", "color": INK, "markeredgecolor": "white", "markeredgewidth": 0.7}
        size = 9 if len(scene.centers) <= 40 else 6
        entries += axes.plot(*scene.centers.T, linestyle="", markersize=size, label="centre", **look)
    place: Any = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0, "alignment": "left"}
    axes.legend(handles=entries, title="cluster: points", handletextpad=0.2, **place)
    return axes


def _key(text: str, colour: Any) -> Line2D:
    return Line2D([], [], linestyle="", marker="o", markersize=7, color=colour, label=text)
