"""Passes over the coarse graph."""

import math

import numpy as np

from hpcclust.arrays import Array, Floats, Ints
from hpcclust.kernels.chameleon.records import Adjacency
from hpcclust.kernels.jit import inline, kernel

_FAINT = 0.01
_SHARE_STEPS = 1 << 30


@inline
def add_link(total: Array, link: Array) -> None:
    total["strength"] += link["strength"]
    total["length"] += link["length"]
    total["gap"] = min(total["gap"], link["gap"])


@kernel
def sum_runs(links: Array, order: Ints, summed: Array) -> int:
    """Add up the links with the same ends, which `order` brings together; return how many are left."""
    count, first, second = 0, -1, -1
    for index in order:
        link = links[index]
        if link["first"] == first and link["second"] == second:
            add_link(summed[count - 1], link)
        else:
            summed[count] = link
            count, first, second = count + 1, link["first"], link["second"]
    return count


@kernel
def shared_neighbors(starts: Ints, targets: Ints, marks: Ints, shares: Floats) -> None:
    """For each directed link, the share of their targets that its ends have in common.

    A vertex counts as its own target, and must not be listed so. `marks` comes in as -1.
    """
    for vertex in range(len(marks)):
        marks[vertex] = vertex
        for edge in range(starts[vertex], starts[vertex + 1]):
            marks[targets[edge]] = vertex
        for edge in range(starts[vertex], starts[vertex + 1]):
            other, common = targets[edge], 1
            for onward in range(starts[other], starts[other + 1]):
                common += marks[np.uintp(targets[np.uintp(onward)])] == vertex
            sizes = (starts[vertex + 1] - starts[vertex] + 1) * (starts[other + 1] - starts[other] + 1)
            shares[edge] = common / math.sqrt(sizes)


@kernel
def fill_adjacency(first: Ints, second: Ints, weights: Floats, cursors: Ints, graph: Adjacency) -> None:
    """`cursors` comes in as a copy of `graph.starts`."""
    for index in range(len(first)):
        for source, target in ((first[index], second[index]), (second[index], first[index])):
            graph.targets[cursors[source]], graph.weights[cursors[source]] = target, weights[index]
            cursors[source] += 1


@kernel
def split_pieces(
    graph: Adjacency, groups: Ints, places: Ints, order: Ints, bounds: Ints, inner: Adjacency
) -> int:
    """Find the connected pieces of each group and return their number. `places` comes in as -1.

    Piece p is `order[bounds[p]:bounds[p + 1]]`. `inner` is the graph in that order without the edges
    between pieces, and its targets count from the start of their piece.
    """
    n_pieces = n_found = n_visited = n_edges = 0
    bounds[0] = inner.starts[0] = 0
    for origin in range(len(groups)):
        if places[origin] >= 0:
            continue
        places[origin], order[n_found] = 0, origin
        n_found += 1
        while n_visited < n_found:
            vertex = order[n_visited]
            for edge in range(graph.starts[vertex], graph.starts[vertex + 1]):
                other = graph.targets[edge]
                if groups[other] != groups[vertex]:
                    continue
                if places[other] < 0:
                    places[other], order[n_found] = n_found - bounds[n_pieces], other
                    n_found += 1
                inner.targets[n_edges], inner.weights[n_edges] = places[other], graph.weights[edge]
                n_edges += 1
            n_visited += 1
            inner.starts[n_visited] = n_edges
        n_pieces += 1
        bounds[n_pieces] = n_found
    return n_pieces


@kernel
def follow_majority(graph: Adjacency, groups: Ints, votes: Floats) -> None:
    """Move each vertex in turn to the group that it has most weight to. `votes` comes in as zeros."""
    for vertex in range(len(groups)):
        best, edges = groups[vertex], range(graph.starts[vertex], graph.starts[vertex + 1])
        for edge in edges:
            votes[groups[graph.targets[edge]]] += graph.weights[edge]
        for edge in edges:
            if votes[groups[graph.targets[edge]]] > votes[best]:
                best = groups[graph.targets[edge]]
        for edge in edges:
            votes[groups[graph.targets[edge]]] = 0
        groups[vertex] = best


@kernel
def diffuse(
    graph: Adjacency, members: Ints, cluster: int, n_steps: int, active: Ints, shares: Floats, claims: Ints
) -> None:
    """Raise `claims` to the chance that a random walk of `n_steps` from each vertex ends among `members`.

    A claim is that chance in its upper half and `cluster` in its lower.
    `shares`, of shape (2, n), is scratch that holds -1 before and after.
    """
    count = len(members)
    for index in range(count):
        active[index], shares[0, members[index]] = members[index], 1
    for _ in range(n_steps):
        # Only vertices beside a share that matters take part, so a cluster costs what its surroundings do.
        for index in range(count):
            vertex = active[index]
            if shares[0, vertex] > _FAINT:
                for edge in range(graph.starts[vertex], graph.starts[vertex + 1]):
                    other = np.uintp(graph.targets[np.uintp(edge)])
                    if shares[0, other] < 0:
                        active[count], shares[0, other] = other, 0
                        count += 1
        for index in range(count):
            vertex, inside, total = active[index], 0.0, 0.0
            for edge in range(graph.starts[vertex], graph.starts[vertex + 1]):
                weight = graph.weights[np.uintp(edge)]
                inside += weight * max(shares[0, np.uintp(graph.targets[np.uintp(edge)])], 0.0)
                total += weight
            shares[1, vertex] = inside / total if total > 0 else shares[0, vertex]
        for index in range(count):
            shares[0, active[index]] = shares[1, active[index]]
    for index in range(count):
        vertex = active[index]
        claims[vertex] = max(claims[vertex], int(shares[0, vertex] * _SHARE_STEPS) << 32 | cluster)
        shares[0, vertex] = -1
