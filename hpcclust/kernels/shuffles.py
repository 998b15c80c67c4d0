"""More operations on `Lanes`: those that move values between lanes, rows and types."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hpcclust.kernels.lanes import LanesType, _address, _call_llvm, _instruction, _shaped

_INT32 = ir.IntType(32)


def _places(places: Any) -> Any:
    places = list(places)
    return ir.VectorType(_INT32, len(places))(places)


def _masked(builder: Any, name: str, address: Any, mask: Any, other: Any) -> Any:
    values = [address, _INT32(1), mask, other]
    signature = ir.FunctionType(other.type, [value.type for value in values])
    pointers = f"v{other.type.count}p0" if name == "gather" else "p0"
    name = f"llvm.masked.{name}.v{other.type.count}{other.type.element.intrinsic_name}.{pointers}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


@intrinsic(prefer_literal=True)
def load_first(_: Any, array: Any, index: Any, count: Any, width: Any) -> Any:
    """As `load`, but only the first `count` lanes are read; the others are 0."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = LanesType(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limit = _shaped(context, builder, values[2], count, LanesType(types.int32, lanes.width))
        mask = builder.icmp_signed("<", _places(range(lanes.width)), limit)
        address = _address(context, builder, signature, values, lanes)
        return _masked(builder, "load", address, mask, context.get_value_type(lanes)(None))

    return lanes(array, index, count, width), generate


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """The elements at a vector of flat indices."""
    lanes = LanesType(array.dtype, indices.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        # llvmlite builds this instruction only for a single index.
        addresses = builder.gep(data, [_INT32(0)])
        addresses.indices, addresses.type = [values[1]], ir.VectorType(data.type, lanes.width)
        mask = ir.VectorType(ir.IntType(1), lanes.width)([1] * lanes.width)
        return _masked(builder, "gather", addresses, mask, context.get_value_type(lanes)(None))

    return lanes(array, indices), generate


@intrinsic
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    """The same bits as another type of the same size, for a vector or a scalar."""
    result = LanesType(dtype.dtype, value.width) if isinstance(value, LanesType) else dtype.dtype

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(value, dtype), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of float lanes, added by halves: the same order on every processor."""

    def emit(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            low, high = (_places(range(start, start + half)) for start in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, part) for part in (low, high)))
        return builder.extract_element(vector, _INT32(0))

    return _instruction(lanes.dtype, (lanes,), emit)


@intrinsic
def fused_multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend` with one rounding, on every processor."""
    return _instruction(None, (left, right, addend), lambda b, *v: _call_llvm(b, "fma", v[0].type, *v))


@intrinsic
def join(_: Any, first: Any, second: Any) -> Any:
    """Two vectors end to end."""
    result = LanesType(first.dtype, 2 * first.width)
    return _instruction(
        result, (first, second), lambda b, *v: b.shuffle_vector(*v, _places(range(result.width)))
    )


@intrinsic
def store_columns(_: Any, array: Any, index: Any, stride: Any, vectors: Any) -> Any:
    """Read a tuple of n vectors as rows of n values, and write the n columns `stride` apart."""
    lanes, count = vectors.dtype, vectors.count

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = cgutils.unpack_tuple(builder, values[3])
        halves = [_places(range(start, 2 * lanes.width, 2)) for start in (0, 1)]
        # Each round parts the even places from the odd, which sorts by one more bit of the column.
        for _ in range(count.bit_length() - 1):
            pairs = list(zip(parts[::2], parts[1::2], strict=True))
            parts = [builder.shuffle_vector(*pair, half) for half in halves for pair in pairs]
        for column, part in enumerate(parts):
            place = builder.add(values[1], builder.mul(values[2], values[2].type(column)))
            builder.store(part, _address(context, builder, signature, (values[0], place), lanes), align=1)

    return types.void(array, types.intp, types.intp, vectors), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element's cache line. The index may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, LanesType(array.dtype, 1))
        arguments = [address, _INT32(0), _INT32(2), _INT32(1)]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)

    return types.void(array, index), generate


@intrinsic
def take_ticket(_: Any, counter: Any) -> Any:
    """Add 1 to `counter[0]` and return what it held: no two threads get the same number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, context.get_constant(counter.dtype, 1), "monotonic")

    return counter.dtype(counter), generate
