"""What the rest of the program may know about compilation without importing Numba."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Compiling:
    seconds: float = 0.0
    """Time that this process has spent loading kernels, compiling them or waiting for another to."""
    on_cache_miss: Callable[[], None] = lambda: None
    """Called before a kernel that is not in the cache is compiled or waited for."""


compiling = Compiling()
