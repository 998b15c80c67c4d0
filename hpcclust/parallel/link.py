"""The few MPI operations that everything else is built from."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from mpi4py import MPI

from hpcclust.arrays import Array, Ints
from hpcclust.parallel.meter import Meter

LARGEST_MESSAGE = 1 << 30
"""Bytes. Open MPI takes no count above 2^31, so longer buffers go in pieces."""
PEERS_AT_A_TIME = 256

_OPERATIONS = {"sum": MPI.SUM, "min": MPI.MIN, "max": MPI.MAX}


class Link:
    """A private copy of a communicator, so that its owner's messages are never touched.

    Every call is non-blocking underneath: a waiting rank then still runs signal handlers, and gives
    way to a rank that shares its core.
    """

    def __init__(self, comm: Any, meter: Meter) -> None:
        self._meter = meter
        self.rank: int = comm.Get_rank()
        self.size: int = comm.Get_size()
        self._depth = (self.size - 1).bit_length()
        self._comm, request = comm.Idup()
        self._wait([request], 0, 0)

    def close(self) -> None:
        self._comm.Free()

    def reduce(self, values: Array, operation: str) -> None:
        """Allreduce in place."""
        pieces = _pieces(values.reshape(-1))
        requests = [self._comm.Iallreduce(MPI.IN_PLACE, piece, _OPERATIONS[operation]) for piece in pieces]
        self._wait(requests, 2 * values.nbytes, 2 * self._depth)

    def sum_before(self, values: Ints) -> Ints:
        """The sum over the lower ranks."""
        inclusive = np.empty_like(values)
        self._wait([self._comm.Iscan(values, inclusive)], 2 * values.nbytes, 2 * self._depth)
        return inclusive - values

    def broadcast(self, buffer: Array, root: int) -> None:
        requests = [self._comm.Ibcast(piece, root) for piece in _pieces(_as_bytes(buffer))]
        self._wait(requests, buffer.nbytes, self._depth)

    def gather_all(self, buffer: Array) -> list[Array]:
        """Every rank's bytes, which together must stay below 2 GiB."""
        sizes = np.zeros(self.size, np.int64)
        sizes[self.rank] = buffer.nbytes
        self.reduce(sizes, "sum")
        joined = np.empty(sizes.sum(), np.uint8)
        request = self._comm.Iallgatherv(_as_bytes(buffer), [joined, sizes.tolist()])
        self._wait([request], joined.nbytes, 2 * self._depth)
        return np.split(joined, np.cumsum(sizes[:-1]))

    def transpose(self, counts: Ints) -> Ints:
        """Alltoall of one number a rank."""
        received = np.empty_like(counts)
        self._wait([self._comm.Ialltoall(counts, received)], 2 * counts.nbytes, 2 * self._depth)
        return received

    def transfer(self, outgoing: Mapping[int, Array], incoming: Mapping[int, Array]) -> None:
        """Send to and receive from the named ranks only. Empty buffers cost nothing.

        A rank starts with those just after it, so that not all turn to rank 0 first, and with a bounded
        number at a time. Sender and receiver agree on a message's batch, so none waits for a later one.
        """
        batches: dict[int, list[tuple[Any, int, Array]]] = defaultdict(list)
        for post, buffers, direction in ((self._comm.Irecv, incoming, -1), (self._comm.Isend, outgoing, 1)):
            for distance in sorted(direction * (rank - self.rank) % self.size for rank in buffers):
                rank = (self.rank + direction * distance) % self.size
                batches[distance // PEERS_AT_A_TIME] += [
                    (post, rank, piece) for piece in _pieces(_as_bytes(buffers[rank]))
                ]
        for _, batch in sorted(batches.items()):
            requests = [post(piece, rank) for post, rank, piece in batch]
            self._wait(requests, sum(piece.nbytes for _, _, piece in batch), len(requests))

    def _wait(self, requests: list[Any], n_bytes: int, n_messages: int) -> None:
        start = time.perf_counter()
        while not MPI.Request.Testall(requests):
            os.sched_yield()
        self._meter.count_traffic(time.perf_counter() - start, n_bytes, n_messages)


def _as_bytes(buffer: Array) -> Array:
    return buffer.reshape(-1, copy=False).view(np.uint8)


def _pieces(flat: Array) -> Iterator[Array]:
    step = LARGEST_MESSAGE // flat.itemsize
    return (flat[start : start + step] for start in range(0, len(flat), step))
