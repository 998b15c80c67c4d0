"""Numba's on-disk cache, made safe for many ranks, edited helpers and damaged files."""

import functools
import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from hpcclust.kernels.compiling import compiling

_PACKAGE = Path(__file__).parent
_LONGEST_COMPILE_SECONDS = 120


def use_cache(dispatcher: Any) -> Any:
    """Give a Numba dispatcher a cache from which all processes but the first load a new kernel."""
    cache = dispatcher._cache = _KernelCache(dispatcher.py_func)
    load_or_compile = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        with global_compiler_lock, ExitStack() as cache.held:
            start, before = time.perf_counter(), compiling.seconds
            entry_point = load_or_compile(signature)
            compiling.seconds = before + time.perf_counter() - start
            return entry_point

    dispatcher.compile = compile_once
    return dispatcher


class _KernelCache(FunctionCache):
    held: ExitStack
    """Keeps other processes waiting from a miss until the kernel is saved."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._name = f"{function.__module__}.{function.__name__}"
        # Numba stamps a kernel with its own file alone and would miss an edit to a helper in another.
        self._cache_file._source_stamp = _digest(Path(function.__code__.co_filename))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (loaded := self._load_intact(sig, target_context)) is not None:
            return loaded
        compiling.on_cache_miss()
        self.held.enter_context(_lock(Path(self.cache_path, f"{self._name}.lock")))
        return self._load_intact(sig, target_context)

    def _load_intact(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            self.flush()
            return None


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    from filelock import FileLock

    with ExitStack() as stack:
        # Without the lock the only loss is a second compilation.
        with suppress(OSError):
            stack.enter_context(FileLock(path, timeout=_LONGEST_COMPILE_SECONDS))
        yield


@functools.cache
def _digest(source: Path) -> str:
    """Hash a module together with the kernel modules that it imports."""
    text = source.read_text(encoding="utf-8")
    imported = re.findall(r"^from hpcclust\.kernels\.([\w.]+) import", text, flags=re.MULTILINE)
    helpers = [_digest(_PACKAGE / f"{name.replace('.', '/')}.py") for name in imported if name != "cache"]
    return hashlib.sha256("".join([text, *helpers]).encode()).hexdigest()
