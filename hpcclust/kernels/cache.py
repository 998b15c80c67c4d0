"""Keeping compiled kernels on disk, in place of Numba's own cache.

That one numbers a function's variants in a shared index, so jobs that start together can be handed
each other's machine code. It also misses an edit to a helper, and fails on a read-only install.
"""

import functools
import hashlib
import os
import pickle
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from hpcclust import __version__
from hpcclust.kernels.compiling import compiling
from hpcclust.kernels.store import Entry

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from hpcclust\.kernels\b([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_TOOLCHAIN = (__version__, sys.implementation.cache_tag, numba.__version__, np.__version__)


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


class _KernelCache(NullCache):
    held: ExitStack
    """Keeps other processes waiting from a miss until the kernel is saved."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._source_digest = _digest(Path(function.__code__.co_filename))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        entry = self._entry(sig, target_context)
        if (payload := entry.read()) is None:
            compiling.on_cache_miss()
            self.held.enter_context(entry.turn())
            if (payload := entry.read()) is None:
                return None
        return _restore(target_context, payload)

    def save_overload(self, sig: Any, compiled: Any) -> None:
        assert not compiled.library.has_dynamic_globals, "a kernel that holds an address cannot be cached"
        self._entry(sig, compiled.target_context).write(dumps(compiled._reduce()))

    def _entry(self, sig: Any, target_context: Any) -> Entry:
        function = self._function
        closure = [dumps(cell.cell_contents) for cell in function.__closure__ or ()]
        processor = target_context.codegen().magic_tuple()
        variant = repr((sig, closure, processor, os.environ.get("NUMBA_BOUNDSCHECK"), _TOOLCHAIN))
        key = hashlib.sha256(f"{function.__qualname__} {variant}".encode()).hexdigest()[:24]
        return Entry(f"{function.__module__}.{function.__name__}.{key}.nbc", self._source_digest)


def _restore(target_context: Any, payload: bytes) -> Any:
    """Parsing a kernel's bitcode is most of loading it, and only compiling a kernel that calls it needs that.

    So Numba is shown a module with no more than the entry point's name, and the real one when it links.
    """
    (name, kind, (machine_code, bitcode)), descriptor, *rest = pickle.loads(payload)
    entry_point = llvm.parse_assembly(
        f'define void @"{descriptor.llvm_cpython_wrapper_name}"() {{ ret void }}'
    )
    # Machine code needs only the runtime, not the compiler's registries, which are slow to import.
    rtsys.initialize(target_context)
    library = name, kind, (machine_code, entry_point.as_bitcode())
    compiled = CompileResult._rebuild(target_context, library, descriptor, *rest)
    compiled.library._get_module_for_linking = functools.cache(lambda: llvm.parse_bitcode(bitcode))
    return compiled


@functools.cache
def _digest(source: Path) -> str:
    """Hash a module together with the kernel modules that it imports, since it inlines their helpers."""
    text = source.read_text(encoding="utf-8")
    imported = []
    for module, names in _IMPORT.findall(text):
        place = _PACKAGE.joinpath(*module.split("."))
        imported += [place / name for name in re.findall(r"\w+", names)] if place.is_dir() else [place]
    files = [place.with_suffix(".py") for place in imported if place.name != "cache"]
    helpers = [_digest(file) for file in files if file.exists()]
    return hashlib.sha256("".join([text, *helpers]).encode()).hexdigest()
