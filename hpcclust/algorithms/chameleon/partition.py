"""Sub-clusters by repeated minimum cuts."""

import numpy as np
import pymetis

from hpcclust.algorithms.chameleon.links import Graph, Pieces, run_starts, similarities
from hpcclust.arrays import Ints
from hpcclust.kernels.chameleon.records import Adjacency
from hpcclust.kernels.chameleon.walks import follow_majority
from hpcclust.parallel.team import Team

_IMBALANCE = 500
"""In thousandths over an even half, so a side keeps a quarter."""
_TOTAL_WEIGHT = 1 << 29
"""Of a graph that is cut, so that METIS's sums fit 32 bits."""
_LENGTH_POWER = 8
_NEGLIGIBLE = 0.05
_POLISHING_ROUNDS = 3
_FILL = 0.7
"""Leaves parts room to grow as they are polished."""


def partition(
    team: Team, graph: Graph, part_size: int, least_parts: int, as_published: bool, seed: int
) -> Ints:
    """Each vertex's part. Parts are connected, and within `part_size` unless a single vertex. Collective."""
    # A high power draws the cuts into the valleys of density.
    adjacency = graph.adjacency(similarities(graph.links, 1 if as_published else _LENGTH_POWER))
    parts: Ints = np.zeros(len(graph.sizes), np.int64)
    if not as_published:
        # Beside the search of a large input a second try costs little, and what either separates stays apart.
        for attempt in range(2 if graph.cell_size > 1 else 1):
            parts = parts * len(parts) + _polished(team, adjacency, graph.sizes, part_size, seed + attempt)
    while True:
        parts = _bisect_down(team, adjacency, graph.sizes, parts, part_size, seed)
        if parts.max() + 1 >= least_parts:  # It falls short only when a few cells hold most points.
            return parts
        part_size //= 2


def _polished(team: Team, graph: Adjacency, sizes: Ints, part_size: int, seed: int) -> Ints:
    """Parts without the stray vertices that a cut needs for balance, which would tie clusters together."""
    whole = np.zeros(len(sizes), np.int64)
    parts = _bisect_down(team, _without_weak(graph), sizes, whole, _FILL * part_size, seed)
    for _ in range(_POLISHING_ROUNDS):
        follow_majority(graph, parts, np.zeros(len(parts)))
    return parts


def _without_weak(graph: Adjacency) -> Adjacency:
    """Drop each edge that is negligible beside the heaviest at one of its ends."""
    count = len(graph.starts) - 1
    sources, heaviest = np.repeat(np.arange(count), np.diff(graph.starts)), np.zeros(count)
    np.maximum.at(heaviest, sources, graph.weights)
    kept = graph.weights >= _NEGLIGIBLE * np.maximum(heaviest[sources], heaviest[graph.targets])
    return Adjacency(run_starts(sources[kept], count), graph.targets[kept], graph.weights[kept])


def _bisect_down(team: Team, graph: Adjacency, sizes: Ints, parts: Ints, part_size: float, seed: int) -> Ints:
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
    weights = (graph.weights * (_TOTAL_WEIGHT / graph.weights.sum())).astype(np.int64) + 1
    options = pymetis.Options(ufactor=_IMBALANCE, seed=seed)
    adjacency = pymetis.CSRAdjacency(graph.starts, graph.targets)
    sides = np.asarray(pymetis.part_graph(2, adjacency, vweights=sizes, eweights=weights, options=options)[1])
    if sides.min() == sides.max():  # METIS gives up where one vertex outweighs the rest.
        return (np.arange(len(sizes)) == sizes.argmax()).astype(sides.dtype)
    return sides
