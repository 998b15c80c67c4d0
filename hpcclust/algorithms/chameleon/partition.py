"""Sub-clusters by repeated minimum cuts."""

import numpy as np
import pymetis

from hpcclust.algorithms.chameleon.links import Pieces
from hpcclust.arrays import Ints
from hpcclust.kernels.chameleon.records import Adjacency
from hpcclust.kernels.chameleon.walks import follow_majority
from hpcclust.parallel.team import Team

_IMBALANCE = 500
"""In thousandths over an even half, so a side keeps a quarter."""
_MEAN_WEIGHT = 1000
_POLISHING_ROUNDS = 3


def partition(
    team: Team, graph: Adjacency, sizes: Ints, part_size: int, least_parts: int, polish: bool, seed: int
) -> Ints:
    """Each vertex's part. Parts are connected, and one of several vertices is within `part_size`. Collective."""
    parts = _bisect_down(team, graph, sizes, np.zeros(len(sizes), np.int64), part_size, seed)
    if polish:
        # A cut must balance its sides, which leaves stray vertices that would tie clusters together.
        for _ in range(_POLISHING_ROUNDS):
            follow_majority(graph, parts, np.zeros(len(sizes)))
        parts = _bisect_down(team, graph, sizes, parts, part_size, seed)
    while parts.max() + 1 < least_parts:  # Only when a few cells hold most points.
        part_size //= 2
        parts = _bisect_down(team, graph, sizes, parts, part_size, seed)
    return parts


def _bisect_down(team: Team, graph: Adjacency, sizes: Ints, parts: Ints, part_size: int, seed: int) -> Ints:
    """Bisect all parts that are too large, level by level. Each level is dealt to the ranks."""
    while True:
        pieces = Pieces.of(graph, parts)
        parts, counts = pieces.numbers(), np.diff(pieces.bounds)
        large = np.flatnonzero((np.bincount(parts, sizes) > part_size) & (counts > 1))
        if not len(large):
            return parts
        sides = np.zeros(len(parts), np.uint8)
        for piece in large[np.argsort(-counts[large], kind="stable")][team.rank :: team.size]:
            vertices, subgraph = pieces.subgraph(piece)
            sides[vertices] = bisect(subgraph, sizes[vertices], seed)
        parts = 2 * parts + team.max(sides)


def bisect(graph: Adjacency, sizes: Ints, seed: int) -> Ints:
    """The sides, 0 and 1, of a light cut of a connected graph with two vertices or more.

    PyMetis holds the interpreter's lock and METIS draws from C's one `rand`, so threads cannot share this.
    """
    weights = (graph.weights * (_MEAN_WEIGHT * len(graph.weights) / graph.weights.sum())).astype(np.int64) + 1
    options = pymetis.Options(ufactor=_IMBALANCE, seed=seed)
    adjacency = pymetis.CSRAdjacency(graph.starts, graph.targets)
    sides = np.asarray(pymetis.part_graph(2, adjacency, vweights=sizes, eweights=weights, options=options)[1])
    if sides.min() == sides.max():  # METIS gives up where one vertex outweighs the rest.
        return (np.arange(len(sizes)) == sizes.argmax()).astype(sides.dtype)
    return sides
