"""The Numba type of a vector, and the pieces from which its operations are emitted as LLVM."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

INT32 = ir.IntType(32)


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


def instruction(result: Any, operands: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code, where `emit(builder, *values)` gets operands of one shape."""
    shape = next((kind for kind in operands if _is_numeric_lanes(kind)), operands[-1])

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *[shaped(context, builder, value, kind, shape) for value, kind in pairs])

    return (result or shape)(*operands), generate


def _is_numeric_lanes(kind: Any) -> bool:
    return isinstance(kind, LanesType) and kind.dtype != types.boolean


def shaped(context: Any, builder: Any, value: Any, kind: Any, shape: Any) -> Any:
    if isinstance(kind, LanesType) or kind == types.boolean:
        return value
    if not isinstance(shape, LanesType):
        return context.cast(builder, value, kind, shape)
    vector = context.get_value_type(shape)
    scalar = context.cast(builder, value, kind, shape.dtype)
    first = builder.insert_element(vector(ir.Undefined), scalar, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, shape.width)(None))


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = values[0].type
    suffix = (
        f"v{kind.count}{kind.element.intrinsic_name}"
        if isinstance(kind, ir.VectorType)
        else kind.intrinsic_name
    )
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def is_float(value: Any) -> bool:
    return not isinstance(getattr(value.type, "element", value.type), ir.IntType)


def compare(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    return (builder.fcmp_ordered if is_float(left) else builder.icmp_signed)(symbol, left, right)


def vector_address(context: Any, builder: Any, signature: Any, values: Any, lanes: LanesType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(lanes).as_pointer())


def define_operator(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    """Lower an operator straight to an instruction, which compiles much faster than an overload."""

    def typed(*operands: Any) -> Any:
        widths = [kind.width for kind in operands if isinstance(kind, LanesType)]
        result = LanesType(types.boolean, widths[0]) if compares and widths else None
        return instruction(result, operands, emit) if widths else (None, None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return typed(*signature.args)[1](context, builder, signature, values)

    type_callable(function)(lambda _: lambda left, right: typed(left, right)[0])
    for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(function, *operands)(generate)
