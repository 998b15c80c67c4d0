"""CHAMELEON across ranks (Karypis, Han and Kumar, 1999)."""

import numpy as np

from hpcclust.algorithms.chameleon.borders import smooth_borders
from hpcclust.algorithms.chameleon.coarsening import coarsen
from hpcclust.algorithms.chameleon.cutting import linkage, most_prominent, undo
from hpcclust.algorithms.chameleon.distinct import Distinct, distinct_rows
from hpcclust.algorithms.chameleon.islands import bridge_islands
from hpcclust.algorithms.chameleon.links import Graph, Pieces
from hpcclust.algorithms.chameleon.merging import merge_by_sums
from hpcclust.algorithms.chameleon.near_copies import near_originals
from hpcclust.algorithms.chameleon.paper_rules import Clusters, merge_by_ri_rc, merge_by_thresholds
from hpcclust.algorithms.chameleon.partition import partition
from hpcclust.algorithms.chameleon.types import ChameleonParams, ChameleonResult, Sizes
from hpcclust.algorithms.matrix import DistanceMatrix
from hpcclust.algorithms.neighbors import Neighbors
from hpcclust.arrays import Array, Ints, Points
from hpcclust.parallel.team import Team


def chameleon(team: Team, data: Points | DistanceMatrix, params: ChameleonParams) -> ChameleonResult:
    """Cluster the rows of all ranks, in O(n log n) time for few columns. Collective."""
    random = np.random.default_rng(params.seed)
    cut_seed = int(random.integers(1 << 30))
    with team.phase("split"):
        distinct = distinct_rows(team, data, params.metric)
        sizes = params.sizes(int(distinct.edges[-1]))
        if sizes.n_cells == 1:
            labels = distinct.restore(np.zeros(len(distinct.rows), np.int32))
            return ChameleonResult(labels, 1, labels.copy(), np.empty((0, 4)), sizes)
    with team.phase("neighbors"):
        sizes, neighbors = _neighbors_without_copies(team, distinct, sizes, params)
    with team.phase("coarsen"):
        cells = coarsen(team, distinct, neighbors, sizes.n_cells, params.graph == "mutual", random)
        del neighbors
        adjacency = cells.graph.adjacency(cells.graph.links["strength"])
        graph = bridge_islands(team, distinct, cells, adjacency)
    with team.phase("partition"):
        least_parts = max(params.n_clusters or 1, 2)
        parts = partition(team, graph, sizes.part_size, least_parts, params.as_published, cut_seed)
    with team.phase("merge"):
        of_parts = graph.contract(parts)
        given = _merges_by_paper(team, graph, parts, params, cut_seed)
        steps = merge_by_sums(of_parts, given)
        undone = _merges_to_undo(of_parts, steps, len(given), params)
        clusters = undo(of_parts, steps, undone)[parts]
        if not params.as_published:
            clusters = smooth_borders(team, graph, cells.spacing, clusters)
        leaves = Pieces.of(adjacency, parts * len(parts) + clusters).numbers()
        examples = np.unique(leaves, return_index=True)[1]
        tree = linkage(steps, undone, parts[examples], clusters[examples])
    with team.phase("label"):
        labels = _in_order_of_first_rows(team, clusters, cells.of_owned, distinct.rows)
        of_rows = distinct.restore(cells.of_owned)
        return ChameleonResult(
            labels[of_rows], len(undone) + 1, leaves.astype(np.int32)[of_rows], tree, sizes
        )


def _neighbors_without_copies(
    team: Team, distinct: Distinct, sizes: Sizes, params: ChameleonParams
) -> tuple[Sizes, Neighbors]:
    """If the neighbours show many near copies, drop those from `distinct` and search again. Collective."""
    neighbors = distinct.neighbors(sizes.n_neighbors)
    originals = (
        None if params.as_published else near_originals(team, distinct, neighbors, params.n_clusters or 1)
    )
    if originals is None:
        return sizes, neighbors
    del neighbors
    distinct.drop_copies(originals)
    sizes = params.sizes(int(distinct.edges[-1]))
    return sizes, distinct.neighbors(sizes.n_neighbors)


def _merges_by_paper(team: Team, graph: Graph, parts: Ints, params: ChameleonParams, seed: int) -> Ints:
    """The pairs that one of the paper's rules merges. The sums rule finishes the tree. Collective."""
    if params.merge == "sums":
        return np.empty((0, 2), np.int64)
    clusters = Clusters(team, graph, parts, seed)
    if params.merge == "ri-rc":
        merge_by_ri_rc(clusters, params.alpha)
    else:
        merge_by_thresholds(clusters, params.min_ri, params.min_rc)
    return np.array(clusters.merges, np.int64).reshape(-1, 2)


def _merges_to_undo(graph: Graph, steps: Array, n_given: int, params: ChameleonParams) -> Ints:
    if params.merge == "thresholds":
        return np.arange(n_given, len(steps))
    if params.as_published and params.n_clusters:
        return np.arange(len(steps) + 1 - params.n_clusters, len(steps))
    return most_prominent(graph, steps, params.n_clusters)


def _in_order_of_first_rows(team: Team, clusters: Ints, cells: Ints, rows: Ints) -> Ints:
    """Renumber the cells' clusters from 0, given the owned points' cells and rows. Collective."""
    first_rows = np.full(len(clusters), np.iinfo(np.int64).max)
    np.minimum.at(first_rows, clusters[cells], rows)
    return np.unique(team.min(first_rows)[clusters], return_inverse=True)[1].astype(np.int32)
