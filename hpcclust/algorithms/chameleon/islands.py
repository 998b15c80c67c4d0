"""Bridges between the islands of the graph, so that merging ends in one tree."""

import numpy as np

from hpcclust.algorithms.chameleon.coarsening import Cells, log_steps
from hpcclust.algorithms.chameleon.distinct import Distinct
from hpcclust.algorithms.chameleon.links import Graph, Pieces
from hpcclust.kernels.chameleon.cells import LOG_STEPS
from hpcclust.kernels.chameleon.records import LINK, Adjacency
from hpcclust.kernels.union_find import find_roots, unite_pairs
from hpcclust.parallel.team import Team

_LANDMARKS = 4096


def bridge_islands(team: Team, data: Distinct, cells: Cells, adjacency: Adjacency) -> Graph:
    """The graph with a minimum spanning tree of its islands added, by Borůvka's rounds. Collective.

    Distances are those between the seeds of the first cells, a random sample, and of one cell an island.
    """
    islands = Pieces.of(adjacency, np.zeros(len(cells.seeds), np.int64)).numbers()
    landmarks = np.union1d(np.arange(min(_LANDMARKS, len(islands))), np.unique(islands, return_index=True)[1])
    rows, islands, links = cells.seeds[landmarks], islands[landmarks], [cells.graph.links]
    while last := int(islands.max()):
        gaps, partners = data.nearest_apart(rows, islands)
        order = np.argsort(gaps, kind="stable")
        shores = order[np.unique(islands[order], return_index=True)[1]]
        bridges = np.zeros(len(shores), LINK)
        bridges["first"], bridges["second"] = landmarks[shores], landmarks[partners[shores]]
        bridges["gap"] = log_steps(team, gaps[shores], cells.unit) / LOG_STEPS
        links.append(bridges)
        parents, roots = np.arange(last + 1, dtype=np.uint32), np.empty_like(islands)
        unite_pairs(parents, islands[shores], islands[partners[shores]])
        find_roots(parents, islands, roots)
        islands = np.unique(roots, return_inverse=True)[1]
    return cells.graph._replace(links=np.concatenate(links))
