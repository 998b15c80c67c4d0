"""DBSCAN and nearest neighbours read straight from their definitions."""

import math

import numpy as np
from scipy.sparse.csgraph import connected_components


def all_distances(points, metric="euclidean", period=None, queries=None):
    points = points.astype(np.float64)
    queries = points if queries is None else queries.astype(np.float64)
    if metric == "cosine":
        lengths = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(points, axis=1))
        return 1 - queries @ points.T / lengths
    if metric == "haversine":
        north, east = (np.sin((queries[:, None, axis] - points[:, axis]) / 2) ** 2 for axis in (0, 1))
        across = np.outer(np.cos(queries[:, 0]), np.cos(points[:, 0]))
        return 2 * np.arcsin(np.sqrt(np.minimum(north + across * east, 1)))
    total = np.zeros((len(queries), len(points)))
    for axis, side in enumerate(np.resize(period or 0, points.shape[1])):
        gap = np.abs(queries[:, None, axis] - points[:, axis])
        if side:
            gap = np.minimum(gap % side, side - gap % side)
        total = (
            np.maximum(total, gap) if metric == "chebyshev" else total + gap ** (1 + (metric == "euclidean"))
        )
    return np.sqrt(total) if metric == "euclidean" else total


def dbscan(distances, eps, min_samples, weights=None):
    near = (distances <= eps) | np.eye(len(distances), dtype=bool)
    totals = near.sum(axis=1) if weights is None else np.array([math.fsum(weights[row]) for row in near])
    core = totals >= min_samples
    labels = np.full(len(distances), -1)
    if core.any():
        components = connected_components(near[core][:, core], directed=False)[1]
        lowest_rows = np.unique(components, return_index=True)[1]
        labels[core] = np.argsort(np.argsort(lowest_rows))[components]
        border = ~core & near[:, core].any(axis=1)
        labels[border] = labels[core][distances[border][:, core].argmin(axis=1)]
    return labels, core


def neighbors(distances, k, skip_self=True):
    distances = distances.copy()
    if skip_self:
        np.fill_diagonal(distances, np.nan)
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, axis=1), rows
