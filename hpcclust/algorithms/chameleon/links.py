"""The coarse graph, which every rank holds, and arithmetic on its links."""

from typing import NamedTuple

import numpy as np

from hpcclust.arrays import Array, Floats, Ints
from hpcclust.kernels.chameleon.records import Adjacency
from hpcclust.kernels.chameleon.walks import fill_adjacency, split_pieces, sum_runs

_LARGEST_EXPONENT = 300
"""Keeps sums and ratios of weights finite."""


class Graph(NamedTuple):
    """Groups of points and the links between them. A group's link to itself holds its inner edges."""

    sizes: Ints
    links: Array
    cell_size: float
    """The mean number of points in a cell, which is the finest detail that the graph shows."""

    def contract(self, groups: Ints) -> "Graph":
        """The graph of groups of these groups, numbered from 0."""
        links = self.links.copy()
        first, second = groups.take(links["first"]), groups.take(links["second"])
        links["first"], links["second"] = np.minimum(first, second), np.maximum(first, second)
        return Graph(np.bincount(groups, self.sizes).astype(np.int64), combine(links), self.cell_size)

    def adjacency(self, weights: Floats) -> Adjacency:
        """The links with strength between different groups, given a weight for each link."""
        kept = (self.links["first"] != self.links["second"]) & (self.links["strength"] > 0)
        first, second = self.links["first"][kept], self.links["second"][kept]
        starts = run_starts(np.concatenate([first, second]), len(self.sizes))
        graph = Adjacency(starts, np.empty(starts[-1], np.int64), np.empty(starts[-1]))
        fill_adjacency(first, second, weights[kept], starts.copy(), graph)
        return graph


class Pieces(NamedTuple):
    """The connected pieces of groups of vertices: piece p is `order[bounds[p]:bounds[p + 1]]`."""

    order: Ints
    bounds: Ints
    inner: Adjacency

    @classmethod
    def of(cls, graph: Adjacency, groups: Ints) -> "Pieces":
        count = len(groups)
        order, bounds = np.empty(count, np.int64), np.empty(count + 1, np.int64)
        inner = Adjacency._make(np.empty_like(part) for part in graph)
        n_pieces = split_pieces(graph, groups, np.full(count, -1), order, bounds, inner)
        return cls(order, bounds[: n_pieces + 1], inner)

    def numbers(self) -> Ints:
        """Each vertex's piece."""
        numbers = np.empty_like(self.order)
        numbers[self.order] = np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))
        return numbers

    def subgraph(self, piece: int) -> tuple[Ints, Adjacency]:
        """A piece's vertices and the graph among them."""
        start, stop = self.bounds[piece : piece + 2]
        starts = self.inner.starts[start : stop + 1]
        edges = slice(starts[0], starts[-1])
        return self.order[start:stop], Adjacency(
            starts - starts[0], self.inner.targets[edges], self.inner.weights[edges]
        )


def combine(links: Array) -> Array:
    """One link for each ordered pair of ends, in ascending order."""
    order = np.argsort(links["first"].astype(np.int64) << 32 | links["second"], kind="stable")
    summed = np.empty_like(links)
    return summed[: sum_runs(links, order, summed)]


def similarities(links: Array, power: float = 1) -> Floats:
    """The total weight of each link's edges: strength over a power of length, up to one common factor."""
    strength = links["strength"]
    lengths = links["length"] / np.where(strength > 0, strength, 1)
    lengths = power * (np.median(lengths) - lengths)
    return strength * np.exp(np.clip(lengths, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def run_starts(keys: Ints, n_keys: int) -> Ints:
    """Where each key's run would begin if the keys were sorted, and at last their number."""
    return np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=n_keys))])
