"""From the neighbour graph, which stays spread over the ranks, to a graph of cells that they share.

A cell is a seed point and the points that the graph brings to it first. A small input is all seeds.
Every choice depends on rows and distances alone, never on where a point lies.
"""

from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.chameleon.distinct import Distinct
from hpcclust.algorithms.chameleon.links import Graph, combine, run_starts
from hpcclust.algorithms.neighbors import Neighbors
from hpcclust.arrays import Array, Floats, Ints
from hpcclust.kernels.chameleon.cells import (
    FULL_STRENGTH,
    LOG_STEPS,
    Neighborhoods,
    describe_neighborhoods,
    group_members,
    log_lengths,
    nearest_cells,
    settle,
    tally_links,
)
from hpcclust.kernels.chameleon.records import LINK
from hpcclust.kernels.chameleon.walks import shared_neighbors
from hpcclust.parallel.exchange import Exchange, Lookup
from hpcclust.parallel.team import Team

_BATCH_EDGES = 1 << 21
_RUN_EDGES = 1 << 18
_USUAL_MOST_LINKS = 32
_REACH_STEP = 2


class Cells(NamedTuple):
    seeds: Ints
    """Each cell's seed row."""
    of_owned: Ints
    graph: Graph
    """With lengths as multiples of `unit`."""
    spacing: Floats
    """Each cell's mean logarithm of its points' spacing."""
    unit: float


def coarsen(
    team: Team, data: Distinct, neighbors: Neighbors, n_cells: int, mutual: bool, random: np.random.Generator
) -> Cells:
    """Collective. It uses up `neighbors`."""
    ghosts, graph = _with_ghosts(team, data, neighbors)
    seeds, cells = _grow_cells(team, data, ghosts, graph, n_cells, random)
    owned = cells[: len(data.rows)]
    # Lengths are taken relative to one of them, so that even their rounding does not depend on the units.
    unit = float(team.max(graph.spacing.max(initial=np.finfo(float).tiny, where=graph.spacing < np.inf)))
    links = _sum_links(team, graph, cells, n_cells, 1 if mutual else FULL_STRENGTH, unit)
    sizes = team.sum(np.bincount(owned, minlength=n_cells))
    spacing = np.bincount(owned, log_steps(team, graph.spacing[: len(owned)], unit), n_cells)
    spacing = team.sum(spacing.astype(np.int64)) / (sizes * LOG_STEPS)
    if mutual:
        _weaken_doubtful(links, spacing)
    return Cells(seeds, owned, Graph(sizes, links, sizes.mean()).contract(np.arange(n_cells)), spacing, unit)


def log_steps(team: Team, lengths: Floats, unit: float) -> Floats:
    """Logarithms as whole multiples of 1 / `LOG_STEPS`. Not collective."""
    logarithms = np.empty_like(lengths)
    team.threads.run(log_lengths, len(lengths), lengths, unit, logarithms)
    return logarithms


def _with_ghosts(team: Team, data: Distinct, neighbors: Neighbors) -> tuple[Lookup, Neighborhoods]:
    """Renumber the neighbours in place, owned points first, and fetch what is needed of the others."""
    distances, indices = neighbors
    n_owned, k = indices.shape
    first, step = data.edges[team.rank], _RUN_EDGES // k + 1
    runs = [indices[start : start + step].reshape(-1) for start in range(0, n_owned, step)]

    def foreign(run: Ints) -> Ints:
        return np.flatnonzero(run.view(np.uint64) >= n_owned)

    def list_ghosts(run: Ints) -> Ints:
        run -= first
        return np.unique(run[foreign(run)])

    def renumber(run: Ints) -> None:
        places = foreign(run)
        run[places] = n_owned + np.searchsorted(offsets, run[places])

    offsets = np.empty(0, np.int64)
    if team.size > 1:
        offsets = np.unique(np.concatenate([offsets, *team.threads.map(list_ghosts, runs)]))
        team.threads.map(renumber, runs)
    ghosts = Lookup(team, data.edges, offsets + first)
    team.meter.hold(n_owned + len(offsets))

    def extend(values: Array) -> Array:
        fetched = ghosts.fetch(values)
        return np.concatenate([values, fetched]) if len(fetched) else values

    spacing, radius, last = np.empty(n_owned), np.empty(n_owned), np.empty(n_owned, np.int64)
    team.threads.run(
        describe_neighborhoods, n_owned, distances, indices, extend(data.rows), spacing, radius, last
    )
    return ghosts, Neighborhoods(indices, distances, data.rows, extend(spacing), extend(radius), extend(last))


def _grow_cells(
    team: Team,
    data: Distinct,
    ghosts: Lookup,
    graph: Neighborhoods,
    n_cells: int,
    random: np.random.Generator,
) -> tuple[Ints, Ints]:
    """The seeds' rows, one from each stretch of rows, and the cell of each owned point and ghost."""
    n_points, (n_owned, k) = int(data.edges[-1]), graph.neighbors.shape
    starts = -(-np.arange(n_cells + 1) * n_points // n_cells)
    picked, numbers = random.integers(starts[:-1], starts[1:]), random.permutation(n_cells)
    stretches = data.rows * n_cells // n_points
    cells = np.full(len(graph.spacing), -1, np.int32)
    is_seed = picked[stretches] == data.rows
    cells[:n_owned][is_seed] = numbers[stretches[is_seed]]
    waiting = np.flatnonzero(~is_seed)
    # Short edges act first, so a cell fills its own side of a gap before it can cross.
    for reach in count(_REACH_STEP, _REACH_STEP):
        cells[n_owned:] = ghosts.fetch(cells[:n_owned])
        found = np.empty(len(waiting), np.int32)
        team.threads.run(nearest_cells, len(waiting), waiting, graph.neighbors, min(reach, k), cells, found)
        n_waiting = settle(waiting, found, cells)
        moved, left = team.sum([len(waiting) - n_waiting, n_waiting])
        waiting = waiting[:n_waiting]
        if not left or (reach >= k and not moved):
            break
    seeds = picked[np.argsort(numbers)]
    if left:  # Islands without a seed.
        cells[waiting] = data.nearest(data.rows[waiting], seeds)[1]
    cells[n_owned:] = ghosts.fetch(cells[:n_owned])
    return seeds, cells


def _sum_links(
    team: Team, graph: Neighborhoods, cells: Ints, n_cells: int, one_way_strength: int, unit: float
) -> Array:
    """The directed links of all cells. Batches bound the memory when most edges join different cells."""
    n_owned, k = graph.neighbors.shape
    starts, members = run_starts(cells[:n_owned], n_cells), np.empty(n_owned, np.int64)
    group_members(cells[:n_owned], starts.copy(), members)

    def tally(bounds: tuple[int, int]) -> Array:
        run = members[starts[bounds[0]] : starts[bounds[1]]]
        links = np.empty(len(run) * k, LINK)
        return links[
            : tally_links(run, cells, graph, one_way_strength, unit, np.full(n_cells, -1), links)
        ].copy()

    n_batches, runs_per_batch = int(team.max(n_owned)) * k // _BATCH_EDGES + 1, _BATCH_EDGES // _RUN_EDGES
    runs = np.arange(n_batches * runs_per_batch + 1) * n_cells // (n_batches * runs_per_batch)
    kept = []
    for batch in range(n_batches):
        bounds = pairwise(runs[batch * runs_per_batch :][: runs_per_batch + 1])
        links = np.concatenate(team.threads.map(tally, bounds))
        links = combine(Exchange(team, links["first"] % team.size).send(links))
        kept.append(_strongest(links, max(k, _USUAL_MOST_LINKS) + 1))
    links = team.concatenate(np.concatenate(kept))
    links = links.take(np.argsort(links["first"], kind="stable"))
    links["strength"] /= FULL_STRENGTH
    links["length"] /= FULL_STRENGTH * LOG_STEPS
    return links


def _strongest(links: Array, most: int) -> Array:
    """At most `most` links of each cell, in their order. In many dimensions a cell touches most others."""
    places = np.arange(len(links)) - run_starts(links["first"], 0)[links["first"]]
    if places.max(initial=0) < most:
        return links
    order = np.argsort(
        (links["first"].astype(np.int64) << 40) - links["strength"].astype(np.int64), kind="stable"
    )
    return links.take(np.sort(order[places < most]))


def _weaken_doubtful(links: Array, spacing: Floats) -> None:
    """Weaken the links whose ends share few neighbours or differ in density: they tend to join clusters."""
    between = np.flatnonzero(links["first"] != links["second"])
    first, second = links["first"][between], links["second"][between]
    shares = np.empty(len(between))
    shared_neighbors(run_starts(first, len(spacing)), second, np.full(len(spacing), -1), shares)
    trust = shares**2 * np.exp(-np.minimum(np.abs(spacing[first] - spacing[second]), 10))
    links["strength"][between] *= trust
    links["length"][between] *= trust
