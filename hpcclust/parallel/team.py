"""The ranks and threads that work on one job."""

import pickle
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hpcclust.arrays import Array, Ints
from hpcclust.errors import InputError
from hpcclust.parallel.cgroups import cpu_quota
from hpcclust.parallel.cores import allowed_cores, fair_share
from hpcclust.parallel.meter import Meter
from hpcclust.parallel.threads import Threads

if TYPE_CHECKING:
    from hpcclust.parallel.link import Link

Value = TypeVar("Value")


class Team:
    """What a driver talks to. Without a communicator it is one process and needs no MPI library.

    Creating a team and every method that moves data are collective, unless they say otherwise.
    Use it as a context manager.
    """

    def __init__(self, comm: Any = None, n_threads: int | None = None) -> None:
        self.meter = Meter()
        self._link: Link | None = None
        if comm is not None and comm.Get_size() > 1:
            from hpcclust.parallel import link

            self._link = link.Link(comm, self.meter)
        self.rank = self._link.rank if self._link else 0
        self.size = self._link.size if self._link else 1
        usable = self._usable_cores()  # Collective, so also on the ranks that were given a number.
        self.threads = Threads(n_threads or usable)
        self.on_progress: Callable[[str, int, int], None] = lambda phase, done, total: None
        """Told of each phase as it starts (0 of 0), and of the steps within it."""
        self._phase = ""

    def __enter__(self) -> "Team":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.threads.close()
        # Freeing is collective, and only an InputError is known to be raised on every rank.
        if self._link and (error_type is None or issubclass(error_type, InputError)):
            self._link.close()

    def phase(self, name: str) -> AbstractContextManager[None]:
        """Time a named step. Not collective, but every rank must enter the same phases."""
        self._phase = name
        self.on_progress(name, 0, 0)
        return self.meter.phase(name)

    def progress(self, done: int, total: int) -> None:
        """Report steps within the current phase. Not collective."""
        self.on_progress(self._phase, done, total)

    @contextmanager
    def agreement(self) -> Iterator[None]:
        """Raise on every rank the InputError of the lowest rank that met one in this block.

        The block itself must not communicate.
        """
        error = None
        try:
            yield
        except InputError as caught:
            error = caught
        culprit = int(self.min(self.size if error is None else self.rank))
        if culprit < self.size:
            agreed = self.broadcast(error, culprit)
            assert agreed is not None
            raise agreed

    def sum(self, values: ArrayLike) -> Array:
        """Elementwise over ranks. Only sums of integers are the same at every rank count."""
        return self._reduce(values, "sum")

    def min(self, values: ArrayLike) -> Array:
        return self._reduce(values, "min")

    def max(self, values: ArrayLike) -> Array:
        return self._reduce(values, "max")

    def any(self, flag: bool | np.bool_) -> bool:
        return bool(self.max(int(flag)))

    def sum_before(self, values: ArrayLike) -> Ints:
        """The sum of integers over the lower ranks: given a row count, the first global row."""
        mine = np.array(values, np.int64)
        return self._link.sum_before(mine) if self._link else np.zeros_like(mine)

    def block_edges(self, n_local: int) -> Ints:
        """Rank r holds the global rows from `edges[r]` up to `edges[r + 1]`."""
        counts = np.zeros(self.size + 1, np.int64)
        counts[self.rank + 1] = n_local
        return np.cumsum(self.sum(counts))

    def share(self, n_global: int) -> range:
        """This rank's rows in an even division. Not collective."""
        return range(n_global * self.rank // self.size, n_global * (self.rank + 1) // self.size)

    def broadcast(self, value: Value, root: int = 0) -> Value:
        """The root's Python object."""
        if not self._link:
            return value
        packed = _pack(value if self.rank == root else None)
        size = np.array(packed.size)
        self._link.broadcast(size, root)
        if self.rank != root:
            packed = np.empty(size, np.uint8)
        self._link.broadcast(packed, root)
        return value if self.rank == root else pickle.loads(packed.data)

    def gather_all(self, value: Value) -> list[Value]:
        """Every rank's Python object. For things of bounded size."""
        if not self._link:
            return [value]
        return [pickle.loads(packed.data) for packed in self._link.gather_all(_pack(value))]

    def gather_on_node(self, value: Value) -> list[Value]:
        """As `gather_all`, from the ranks that share this one's host."""
        host = socket.gethostname()
        return [theirs for name, theirs in self.gather_all((host, value)) if name == host]

    def concatenate(self, rows: Array) -> Array:
        """Every rank's rows, in rank order. For things of bounded size."""
        if not self._link:
            return rows
        joined = np.concatenate(self._link.gather_all(np.ascontiguousarray(rows)))
        return joined.view(rows.dtype).reshape(-1, *rows.shape[1:])

    def transpose(self, counts: Ints) -> Ints:
        """Given one number for each rank, the number that each rank has for this one."""
        return self._link.transpose(np.ascontiguousarray(counts)) if self._link else counts

    def transfer(self, outgoing: Mapping[int, Array], incoming: Mapping[int, Array]) -> None:
        """Send C-ordered arrays by rank and fill others. Only the ranks that are named take part."""
        if self.rank in outgoing:
            incoming[self.rank][...] = outgoing[self.rank]
        if self._link:
            self._link.transfer(self._for_others(outgoing), self._for_others(incoming))

    def _for_others(self, buffers: Mapping[int, Array]) -> dict[int, Array]:
        return {rank: buffer for rank, buffer in buffers.items() if rank != self.rank}

    def _reduce(self, values: ArrayLike, operation: str) -> Array:
        result = np.array(values, order="C")
        if self._link:
            self._link.reduce(result, operation)
        return result

    def _usable_cores(self) -> int:
        mine = allowed_cores()
        return fair_share(mine, self.gather_on_node(mine), cpu_quota())


def _pack(value: object) -> Array:
    return np.frombuffer(bytearray(pickle.dumps(value, pickle.HIGHEST_PROTOCOL)), np.uint8)
