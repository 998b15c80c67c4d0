"""Short vectors as values inside kernels.

A loop written with `Lanes` is vectorised whatever the number of columns, so one compiled kernel
serves every dimension. LLVM maps a vector of any width onto the registers that the processor has.
Each lane rounds exactly as the same scalar operation does.

Arithmetic and comparison operators work between two vectors, or a vector and a scalar, which is
converted to the vector's type. Widths must be compile-time constants. Indices are flat offsets
into C-ordered arrays and are not checked.
"""

import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hpcclust.kernels.lane_types import (
    LanesType,
    call_llvm,
    compare,
    define_operator,
    instruction,
    is_float,
    shaped,
    vector_address,
)

Lanes: TypeAlias = Any
"""In annotations: a vector, or a scalar where a helper serves both."""


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`width` consecutive elements from a flat index."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = LanesType(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(vector_address(context, builder, signature, values, lanes), align=1)

    return lanes(array, index, width), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write a vector at a flat index."""
    if lanes.dtype != array.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], vector_address(context, builder, signature, values, lanes), align=1)

    return types.void(array, index, lanes), generate


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, width: Any) -> Any:
    """A vector with `value` in every lane."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = LanesType(types.unliteral(value), width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return shaped(context, builder, values[0], value, lanes)

    return lanes(value, width), generate


@intrinsic
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """A float vector as float32 or float64; `dtype` is `np.float32` or an array's `dtype`."""
    result = LanesType(dtype.dtype, lanes.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if result == lanes:
            return values[0]
        resize = builder.fpext if result.dtype.bitwidth > lanes.dtype.bitwidth else builder.fptrunc
        return resize(values[0], context.get_value_type(result))

    return result(lanes, dtype), generate


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane; for scalars, choose without a branch."""
    return instruction(None, (mask, chosen, other), lambda builder, *values: builder.select(*values))


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    """The smaller of two vectors or scalars, in one instruction; `right` if either is NaN."""
    return instruction(None, (left, right), lambda b, x, y: b.select(compare(b, "<", x, y), x, y))


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """The larger of two vectors or scalars, in one instruction; `right` if either is NaN."""
    return instruction(None, (left, right), lambda b, x, y: b.select(compare(b, ">", x, y), x, y))


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, fused where the processor can. For filters only: its rounding varies."""
    return instruction(None, (left, right, addend), lambda b, *v: call_llvm(b, "fmuladd", v[0].type, *v))


@intrinsic
def magnitude(_: Any, value: Any) -> Any:
    return instruction(None, (value,), lambda b, x: call_llvm(b, "fabs", x.type, x))


@intrinsic
def square_root(_: Any, value: Any) -> Any:
    return instruction(None, (value,), lambda b, x: call_llvm(b, "sqrt", x.type, x))


def _reduction(lanes: Any, name: str) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        kind = "f" if is_float(vector) else "s"
        result = call_llvm(builder, f"vector.reduce.{kind}{name}", vector.type.element, vector)
        if is_float(vector):
            result.fastmath.add("nnan")
        return result

    return instruction(lanes.dtype, (lanes,), emit)


@intrinsic
def lowest(_: Any, lanes: Any) -> Any:
    """The smallest lane. No lane may be NaN."""
    return _reduction(lanes, "min")


@intrinsic
def highest(_: Any, lanes: Any) -> Any:
    """The largest lane. No lane may be NaN."""
    return _reduction(lanes, "max")


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A comparison's result as an int64, lane 0 in the lowest bit."""

    def emit(builder: Any, vector: Any) -> Any:
        packed = builder.bitcast(vector, ir.IntType(mask.width))
        return packed if mask.width == 64 else builder.zext(packed, ir.IntType(64))

    return instruction(types.int64, (mask,), emit)


@intrinsic(prefer_literal=True)
def from_bits(_: Any, word: Any, width: Any) -> Any:
    """The reverse of `bits`: a mask for `where`."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    mask = LanesType(types.boolean, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.trunc(values[0], ir.IntType(mask.width)), context.get_value_type(mask))

    return mask(types.int64, width), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return instruction(None, (word,), lambda b, x: call_llvm(b, "ctpop", x.type, x))


@intrinsic
def first_bit(_: Any, word: Any) -> Any:
    """The place of the lowest set bit; the word's width if there is none."""
    return instruction(None, (word,), lambda builder, value: builder.cttz(value, ir.IntType(1)(0)))


def _define_operators() -> None:
    for name in ("add", "sub", "mul"):
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            define_operator(function, lambda b, x, y, op=name: getattr(b, "f" * is_float(x) + op)(x, y))
    define_operator(operator.truediv, lambda b, x, y: b.fdiv(x, y))
    define_operator(operator.lshift, lambda b, x, y: b.shl(x, y))
    define_operator(operator.rshift, lambda b, x, y: b.ashr(x, y))
    define_operator(operator.and_, lambda b, x, y: b.and_(x, y))
    define_operator(operator.or_, lambda b, x, y: b.or_(x, y))
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
        define_operator(getattr(operator, name), lambda b, x, y, op=symbol: compare(b, op, x, y), True)


_define_operators()
