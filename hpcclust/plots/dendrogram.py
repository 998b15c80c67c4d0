"""CHAMELEON's merges as a tree."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hpcclust.arrays import Floats, Ints
from hpcclust.plots.clusters import colours_by_size
from hpcclust.plots.figure import INK, MUTED, add_heading, plain_log_axis, styled_figure

MOST_BRANCHES = 60


class _Branch(NamedTuple):
    place: float
    level: float
    label: int
    """The cluster of all its leaves, or -1 if they differ."""


def dendrogram_figure(
    linkage: Floats, leaf_sizes: Ints, leaf_labels: Ints, title: str, subtitle: str
) -> Figure:
    """The merges of the largest parts. A part that is too small to show goes with the one that it joined."""
    n_leaves, children = len(leaf_sizes), linkage[:, :2].astype(int)
    sizes, labels = leaf_sizes.tolist(), leaf_labels.tolist()
    for pair in children:
        pair[:] = sorted(pair, key=lambda child: -sizes[child])
        sizes.append(sizes[pair[0]] + sizes[pair[1]])
        labels.append(labels[pair[0]])
    cluster_sizes = np.bincount(leaf_labels, leaf_sizes).astype(int)
    # The merges between clusters come first, however small the clusters.
    lighter = np.array(sizes)[children[:, 1]] + sizes[-1] * (
        np.arange(n_leaves - 1, 0, -1) < len(cluster_sizes)
    )
    shown = set(np.argsort(-lighter, kind="stable")[: MOST_BRANCHES - 1].tolist())
    floor = 1.5 * (n_leaves - min(shown, default=0))
    palette = colours_by_size(cluster_sizes)
    lines: list[Any] = []
    colours: list[Any] = []
    tips: list[tuple[int, int]] = []

    def trace(top: int) -> _Branch:
        node = top
        while node >= n_leaves and node - n_leaves not in shown:
            node = children[node - n_leaves, 0]
        if node < n_leaves:
            tips.append((sizes[top], labels[node]))
            return _Branch(len(tips) - 1, floor, labels[node])
        level = 2 * n_leaves - 1 - node
        left, right = map(trace, children[node - n_leaves])
        label = left.label if left.label == right.label else -1
        lines.extend([[(side.place, side.level), (side.place, level)] for side in (left, right)])
        lines.append([(left.place, level), (right.place, level)])
        colours.extend(palette[one] if one >= 0 else MUTED for one in (left.label, right.label, label))
        return _Branch((left.place + right.place) / 2, level, label)

    trace(len(sizes) - 1)
    with styled_figure(11, 6) as figure:
        axes = figure.add_subplot(yscale="log", xlim=(-1, len(tips)), ylim=(floor, 0.85))
        axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.6, capstyle="projecting"))
        cut = f"cut into {len(cluster_sizes):,}"
        axes.axhline(len(cluster_sizes) - 0.5, color=INK, linestyle="--", linewidth=0.8, label=cut)
        axes.legend(loc="upper right")
        axes.set_xticks(range(len(tips)), [f"{size:,}" for size, _ in tips], rotation=90, fontsize=8)
        for text, (_, label) in zip(axes.get_xticklabels(), tips, strict=True):
            text.set_color(palette[label])
        axes.set(xlabel="points in each branch, coloured by cluster", ylabel="parts left after the merge")
        axes.set_yticks(
            [tick for power in range(8) for lead in (1, 2, 5) if (tick := lead * 10**power) < floor]
        )
        plain_log_axis(axes.yaxis)
        axes.grid(axis="x", visible=False)
        add_heading(axes, title, subtitle)
    return figure
