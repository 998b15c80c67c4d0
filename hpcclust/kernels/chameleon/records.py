"""The layouts that CHAMELEON's kernels and driver share."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Floats, Ints

LINK = np.dtype(
    [
        ("first", np.int32),
        ("second", np.int32),
        ("strength", np.float64),  # The number of edges, in which a doubtful one counts as a fraction.
        ("length", np.float64),  # The sum over the edges of strength times the logarithm of the length.
        ("gap", np.float64),  # Of a bridge: the logarithm of the distance that it spans.
    ]
)
"""All edges between two groups of points, or within one. Without strength it is a bridge between islands."""

CLUSTER = np.dtype([("size", np.float64), ("strength", np.float64), ("length", np.float64)])
"""The number of points, and the sums of `LINK` over the inner edges."""

STEP = np.dtype([("link", LINK), ("larger", CLUSTER), ("smaller", CLUSTER)])
"""One merge. The larger cluster is `link["first"]` and keeps that name."""


class Adjacency(NamedTuple):
    """A graph with each edge in both directions: those of vertex v are `starts[v]` up to `starts[v + 1]`."""

    starts: Ints
    targets: Ints
    weights: Floats
