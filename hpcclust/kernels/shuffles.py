"""More operations for kernels: partial loads, moves between lanes and types, and int16 products."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hpcclust.kernels.lane_types import INT32, LanesType, call_llvm, instruction, shaped, vector_address

_INT16 = ir.IntType(16)


def _places(places: Any) -> Any:
    places = list(places)
    return ir.VectorType(INT32, len(places))(places)


def _even_and_odd(width: int) -> list[Any]:
    return [_places(range(start, 2 * width, 2)) for start in (0, 1)]


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), values)


def _name(vector: Any) -> str:
    return f"v{vector.type.count}{vector.type.element.intrinsic_name}"


def _first_lanes(context: Any, builder: Any, count: Any, kind: Any, width: int) -> Any:
    limit = shaped(context, builder, count, kind, LanesType(types.int32, width))
    return builder.icmp_signed("<", _places(range(width)), limit)


@intrinsic(prefer_literal=True)
def load_first(_: Any, array: Any, index: Any, count: Any, width: Any) -> Any:
    """As `load`, but only the first `count` lanes are read; the others are 0."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = LanesType(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = _first_lanes(context, builder, values[2], count, lanes.width)
        address = vector_address(context, builder, signature, values, lanes)
        zeros = context.get_value_type(lanes)(None)
        return _call(builder, f"masked.load.{_name(zeros)}.p0", zeros.type, address, INT32(1), mask, zeros)

    return lanes(array, index, count, width), generate


@intrinsic
def store_first(_: Any, array: Any, index: Any, count: Any, lanes: Any) -> Any:
    """As `store`, but only the first `count` lanes are written."""
    if lanes.dtype != array.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        mask = _first_lanes(context, builder, values[2], count, lanes.width)
        address = vector_address(context, builder, signature, values, lanes)
        _call(
            builder, f"masked.store.{_name(values[3])}.p0", ir.VoidType(), values[3], address, INT32(1), mask
        )

    return types.void(array, index, count, lanes), generate


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """The elements at a vector of flat indices."""
    lanes = LanesType(array.dtype, indices.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        # llvmlite builds this instruction only for a single index.
        addresses = builder.gep(data, [INT32(0)])
        addresses.indices, addresses.type = [values[1]], ir.VectorType(data.type, lanes.width)
        mask = ir.VectorType(ir.IntType(1), lanes.width)([1] * lanes.width)
        zeros = context.get_value_type(lanes)(None)
        name = f"masked.gather.{_name(zeros)}.v{lanes.width}p0"
        return _call(builder, name, zeros.type, addresses, INT32(1), mask, zeros)

    return lanes(array, indices), generate


@intrinsic
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    """The same bits as another type of the same size, for a vector or a scalar."""
    result = LanesType(dtype.dtype, value.width) if isinstance(value, LanesType) else dtype.dtype

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(value, dtype), generate


@intrinsic
def to_float(_: Any, lanes: Any) -> Any:
    """Signed integers as floats of the same size."""
    result = LanesType(types.float32 if lanes.dtype.bitwidth == 32 else types.float64, lanes.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(result))

    return result(lanes), generate


@intrinsic
def to_pairs(_: Any, lanes: Any) -> Any:
    """Floats rounded to int16, which they must fit, and packed two to an int32."""
    result = LanesType(types.int32, lanes.width // 2)

    def emit(builder: Any, vector: Any) -> Any:
        whole = builder.fptosi(
            call_llvm(builder, "rint", vector.type, vector), ir.VectorType(_INT16, lanes.width)
        )
        return builder.bitcast(whole, ir.VectorType(INT32, result.width))

    return instruction(result, (lanes,), emit)


@intrinsic
def dot_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`multiply_add` for floats. For pairs of int16, both products are added, in one instruction."""

    def emit(builder: Any, *values: Any) -> Any:
        if isinstance(left.dtype, types.Float):
            return call_llvm(builder, "fmuladd", values[0].type, *values)
        narrow, wide = (ir.VectorType(kind, 2 * left.width) for kind in (_INT16, INT32))
        products = builder.mul(*(builder.sext(builder.bitcast(value, narrow), wide) for value in values[:2]))
        halves = (builder.shuffle_vector(products, products, half) for half in _even_and_odd(left.width))
        return builder.add(builder.add(*halves), values[2])

    return instruction(None, (left, right, addend), emit)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of float lanes, added by halves: the same order on every processor."""

    def emit(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            low, high = (_places(range(start, start + half)) for start in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, part) for part in (low, high)))
        return builder.extract_element(vector, INT32(0))

    return instruction(lanes.dtype, (lanes,), emit)


@intrinsic
def fused_multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend` with one rounding, on every processor."""
    return instruction(None, (left, right, addend), lambda b, *v: call_llvm(b, "fma", v[0].type, *v))


@intrinsic
def join(_: Any, first: Any, second: Any) -> Any:
    """Two vectors end to end."""
    result = LanesType(first.dtype, 2 * first.width)
    return instruction(
        result, (first, second), lambda b, *v: b.shuffle_vector(*v, _places(range(result.width)))
    )


@intrinsic
def shift_in(_: Any, before: Any, lanes: Any) -> Any:
    """A vector moved up by one lane, with the last lane of `before` as its first."""
    places = _places(range(lanes.width - 1, 2 * lanes.width - 1))
    return instruction(
        None, (before, lanes), lambda builder, *values: builder.shuffle_vector(*values, places)
    )


@intrinsic
def store_columns(_: Any, array: Any, index: Any, stride: Any, vectors: Any) -> Any:
    """Read a tuple of n vectors as rows of n values, and write the n columns `stride` apart."""
    lanes, count = vectors.dtype, vectors.count

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = cgutils.unpack_tuple(builder, values[3])
        halves = _even_and_odd(lanes.width)
        # Each round parts the even places from the odd, which sorts by one more bit of the column.
        for _ in range(count.bit_length() - 1):
            pairs = list(zip(parts[::2], parts[1::2], strict=True))
            parts = [builder.shuffle_vector(*pair, half) for half in halves for pair in pairs]
        for column, part in enumerate(parts):
            place = builder.add(values[1], builder.mul(values[2], values[2].type(column)))
            builder.store(
                part, vector_address(context, builder, signature, (values[0], place), lanes), align=1
            )

    return types.void(array, types.intp, types.intp, vectors), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element's cache line. The index may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = vector_address(context, builder, signature, values, LanesType(array.dtype, 1))
        _call(builder, "prefetch.p0", ir.VoidType(), address, INT32(0), INT32(2), INT32(1))

    return types.void(array, index), generate


@intrinsic
def take_ticket(_: Any, counter: Any) -> Any:
    """Add 1 to `counter[0]` and return what it held: no two threads get the same number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, context.get_constant(counter.dtype, 1), "monotonic")

    return counter.dtype(counter), generate
