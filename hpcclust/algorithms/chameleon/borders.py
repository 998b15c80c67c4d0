"""Smoothing the borders between clusters, which at first follow those of the sub-clusters."""

import numpy as np

from hpcclust.algorithms.chameleon.links import Graph, run_starts, similarities
from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.chameleon.records import Adjacency
from hpcclust.kernels.chameleon.walks import diffuse
from hpcclust.parallel.team import Team

_MOST_STEPS = 50


def smooth_borders(team: Team, graph: Graph, spacing: Floats, clusters: Ints) -> Ints:
    """Move each vertex to the cluster in which a short random walk from it most often ends. Collective."""
    contrast = np.abs(spacing[graph.links["first"]] - spacing[graph.links["second"]])
    # A jump in density is a border already, so the walk avoids it.
    adjacency = graph.adjacency(similarities(graph.links) * np.exp(-2 * contrast))
    n_steps = _walk_length(adjacency, clusters)
    count, names = len(clusters), np.unique(clusters)
    members, starts = np.argsort(clusters, kind="stable"), run_starts(clusters, 0)

    def claim(mine: Ints) -> Ints:
        active, shares, claims = (
            np.empty(count, np.int64),
            np.full((2, count), -1.0),
            np.zeros(count, np.int64),
        )
        for name in mine:
            diffuse(
                adjacency, members[starts[name] : starts[name + 1]], name, n_steps, active, shares, claims
            )
        return claims

    mine, n_threads = names[team.rank :: team.size], min(team.threads.count, len(names))
    by_thread = team.threads.map(claim, [mine[thread::n_threads] for thread in range(n_threads)])
    claims = team.max(np.max(by_thread, axis=0))
    smoothed = np.where(claims >> 32, claims & 0xFFFFFFFF, clusters)
    while len(vanished := np.setdiff1d(names, smoothed)):
        smoothed = np.where(np.isin(clusters, vanished), clusters, smoothed)
    return smoothed


def _walk_length(graph: Adjacency, clusters: Ints) -> int:
    """About the steps until a walk leaves its cluster. A longer one would forget where it began."""
    sources = np.repeat(np.arange(len(clusters)), np.diff(graph.starts))
    crossing = np.bincount(sources, graph.weights * (clusters[sources] != clusters[graph.targets]))
    totals = np.bincount(sources, graph.weights)
    n_leaving = (crossing[totals > 0] / totals[totals > 0]).sum()
    return int(len(clusters) / max(n_leaving, len(clusters) / _MOST_STEPS))
