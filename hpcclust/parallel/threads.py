"""The threads of one rank."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from hpcclust.arrays import Array, Ints

Item = TypeVar("Item")
Result = TypeVar("Result")

_RANGES_PER_THREAD = 8


class Threads:
    """A pool for kernels, which release the interpreter's lock."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count) if count > 1 else None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The results in the order of the items. A free thread takes the next item."""
        items = list(items)
        if self._pool is None or len(items) < 2:
            return [function(item) for item in items]
        return list(self._pool.map(function, items))

    def run(self, function: Callable[..., Result], count: int, *args: Any, grain: int = 4096) -> list[Result]:
        """Call `function(start, stop, *args)` on ranges that cover `count` items, none below `grain`."""
        n_ranges = 1 if self.count == 1 else max(1, min(self.count * _RANGES_PER_THREAD, count // grain))
        edges = [count * index // n_ranges for index in range(n_ranges + 1)]
        return self.map(lambda bounds: function(*bounds, *args), pairwise(edges))

    def take(self, rows: Array, picks: Ints, out: Array | None = None) -> Array:
        """`rows[picks]`, for picks that are known to be in range."""
        taken = np.empty((len(picks), *rows.shape[1:]), rows.dtype) if out is None else out

        def take_some(start: int, stop: int) -> None:
            # In its default mode, take() writes through a buffer.
            rows.take(picks[start:stop], axis=0, out=taken[start:stop], mode="clip")

        self.run(take_some, len(picks), grain=1 << 16)
        return taken

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)
