"""Disjoint sets that threads may share. A set's root is its lowest element."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from hpcclust.arrays import Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import maximum, minimum


@intrinsic
def replace_if_equal(_: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Atomic compare-and-swap; true if the value was stored."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        return builder.extract_value(builder.cmpxchg(address, values[2], values[3], "monotonic"), 1)

    return types.boolean(array, types.intp, array.dtype, array.dtype), generate


@inline
def find(parents: Ints, element: int) -> int:
    current = unsigned(element)
    parent = unsigned(parents[current])
    grandparent = unsigned(parents[parent])
    while parent != grandparent:
        # A race here can only store an ancestor that is less far up.
        parents[current] = grandparent
        current, parent, grandparent = parent, grandparent, unsigned(parents[grandparent])
    return signed(parent)


@inline
def unite(parents: Ints, first: int, second: int) -> None:
    while True:
        first, second = find(parents, first), find(parents, second)
        high = maximum(first, second)
        if first == second or replace_if_equal(parents, high, high, minimum(first, second)):
            return


@kernel
def unite_pairs(parents: Ints, left: Ints, right: Ints) -> None:
    for index in range(len(left)):
        unite(parents, signed(left[index]), signed(right[index]))


@kernel
def find_roots(parents: Ints, elements: Ints, roots: Ints) -> None:
    for index in range(len(elements)):
        roots[index] = find(parents, elements[index])
