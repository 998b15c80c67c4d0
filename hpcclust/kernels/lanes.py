"""Short vectors as values inside kernels.

A loop written with `Lanes` is vectorised whatever the number of columns, so one compiled kernel
serves every dimension. LLVM maps a vector of any width onto the registers that the processor has.
Each lane rounds exactly as the same scalar operation does.

Arithmetic and comparison operators work between two vectors, or a vector and a scalar, which is
converted to the vector's type. Widths must be compile-time constants. Indices are flat offsets
into C-ordered arrays and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any
"""In annotations: a vector, or a scalar where a helper serves both."""

_INT32 = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Lanes({dtype} x {width})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _instruction(result: Any, operands: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code, where `emit(builder, *values)` gets operands of one shape."""
    shape = next((kind for kind in operands if _is_numeric_lanes(kind)), operands[-1])

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *[_shaped(context, builder, value, kind, shape) for value, kind in pairs])

    return (result or shape)(*operands), generate


def _is_numeric_lanes(kind: Any) -> bool:
    return isinstance(kind, LanesType) and kind.dtype != types.boolean


def _shaped(context: Any, builder: Any, value: Any, kind: Any, shape: Any) -> Any:
    if isinstance(kind, LanesType) or kind == types.boolean:
        return value
    if not isinstance(shape, LanesType):
        return context.cast(builder, value, kind, shape)
    vector = context.get_value_type(shape)
    scalar = context.cast(builder, value, kind, shape.dtype)
    first = builder.insert_element(vector(ir.Undefined), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, shape.width)(None))


def _call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = values[0].type
    suffix = (
        f"v{kind.count}{kind.element.intrinsic_name}"
        if isinstance(kind, ir.VectorType)
        else kind.intrinsic_name
    )
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _is_float(value: Any) -> bool:
    return not isinstance(getattr(value.type, "element", value.type), ir.IntType)


def _compare(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(left) else builder.icmp_signed)(symbol, left, right)


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: LanesType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`width` consecutive elements from a flat index."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = LanesType(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, lanes), align=1)

    return lanes(array, index, width), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write a vector at a flat index."""
    if lanes.dtype != array.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, lanes), align=1)

    return types.void(array, index, lanes), generate


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, width: Any) -> Any:
    """A vector with `value` in every lane."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = LanesType(types.unliteral(value), width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _shaped(context, builder, values[0], value, lanes)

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
    return _instruction(None, (mask, chosen, other), lambda builder, *values: builder.select(*values))


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    """The smaller of two vectors or scalars, in one instruction; `right` if either is NaN."""
    return _instruction(None, (left, right), lambda b, x, y: b.select(_compare(b, "<", x, y), x, y))


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """The larger of two vectors or scalars, in one instruction; `right` if either is NaN."""
    return _instruction(None, (left, right), lambda b, x, y: b.select(_compare(b, ">", x, y), x, y))


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, fused where the processor can. For filters only: its rounding varies."""
    return _instruction(None, (left, right, addend), lambda b, *v: _call_llvm(b, "fmuladd", v[0].type, *v))


@intrinsic
def magnitude(_: Any, value: Any) -> Any:
    return _instruction(None, (value,), lambda b, x: _call_llvm(b, "fabs", x.type, x))


@intrinsic
def square_root(_: Any, value: Any) -> Any:
    return _instruction(None, (value,), lambda b, x: _call_llvm(b, "sqrt", x.type, x))


def _reduction(lanes: Any, name: str) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        kind = "f" if _is_float(vector) else "s"
        result = _call_llvm(builder, f"vector.reduce.{kind}{name}", vector.type.element, vector)
        if _is_float(vector):
            result.fastmath.add("nnan")
        return result

    return _instruction(lanes.dtype, (lanes,), emit)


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

    return _instruction(types.int64, (mask,), emit)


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
    return _instruction(None, (word,), lambda builder, value: builder.ctpop(value))


@intrinsic
def first_bit(_: Any, word: Any) -> Any:
    """The place of the lowest set bit; the word's width if there is none."""
    return _instruction(None, (word,), lambda builder, value: builder.cttz(value, ir.IntType(1)(0)))


def _define_operator(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    """Lower an operator straight to an instruction, which compiles much faster than an overload."""

    def instruction(*operands: Any) -> Any:
        widths = [kind.width for kind in operands if isinstance(kind, LanesType)]
        result = LanesType(types.boolean, widths[0]) if compares and widths else None
        return _instruction(result, operands, emit) if widths else (None, None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return instruction(*signature.args)[1](context, builder, signature, values)

    type_callable(function)(lambda _: lambda left, right: instruction(left, right)[0])
    for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(function, *operands)(generate)


def _define_operators() -> None:
    for name in ("add", "sub", "mul"):
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            _define_operator(function, lambda b, x, y, op=name: getattr(b, "f" * _is_float(x) + op)(x, y))
    _define_operator(operator.and_, lambda b, x, y: b.and_(x, y))
    _define_operator(operator.or_, lambda b, x, y: b.or_(x, y))
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
        _define_operator(getattr(operator, name), lambda b, x, y, op=symbol: _compare(b, op, x, y), True)


_define_operators()
