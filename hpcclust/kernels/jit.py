"""The decorators that every compiled function uses.

None of them allows `fastmath` or contraction, so a kernel rounds exactly as its source reads.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from hpcclust.kernels.cache import use_cache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile an entry point that works in the arrays it is given.

    It cannot allocate or return arrays. In return it counts no references, which cost an atomic
    operation each time that a helper is handed an array.
    """
    return cast(Function, use_cache(numba.njit(function, _nrt=False, **_OPTIONS)))


def inline(function: Function) -> Function:
    """Compile a helper into each kernel that calls it. It cannot allocate."""
    return cast(Function, _helper(function, forceinline=True))


def subroutine(function: Function) -> Function:
    """As `inline`, for a helper that is large or seldom run and so is better called than copied."""
    return cast(Function, _helper(function, forceinline=False))


def _helper(function: Callable[..., Any], forceinline: bool) -> Any:
    # A dispatcher would compile the helper again for each constant argument; this does so once a type.
    return numba.extending.register_jitable(
        _nrt=False, forceinline=forceinline, error_model="numpy", no_cfunc_wrapper=True
    )(function)
