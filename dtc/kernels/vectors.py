"""Explicit float32 vectors for Numba. LLVM lowers them to whatever the CPU has.

Inside a kernel, vectors take + − * / with each other and with scalars. A `Slot` is the address of
a vector: `slot[i]` is the i-th vector from there.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16  # levels that one pass fits
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
intrinsic: Any = extending.intrinsic  # its stubs do not know that the first parameter is dropped
_PACKED = types.float32, "C"


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    padded = np.zeros(size + LANES, np.float32)
    skip = -padded.ctypes.data % 64 // 4
    return padded[skip : skip + size].reshape(shape)


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.llvm = ir.VectorType(_FLOAT, width)
        super().__init__(f"Vector{width}")


class Slot(types.Type):
    def __init__(self, vector: Vector) -> None:
        self.vector = vector
        self.llvm = vector.llvm.as_pointer()
        super().__init__(f"Slot{vector.width}")


@register_model(Vector)
@register_model(Slot)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector | Slot) -> None:
        super().__init__(manager, kind, kind.llvm)


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(vector.llvm(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.width)(None))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    pairs = zip(values, signature.args, strict=True)
    return [_spread(context, builder, value, kind, signature.return_type) for value, kind in pairs]


def _vector_among(*kinds: Any) -> Vector | None:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _arithmetic(symbol: Callable[..., Any], instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda left, right: _vector_among(left, right))

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    @lower_builtin(symbol, types.Number, Vector)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # `contract` lets a * b + c become one fused multiply-add, and nothing else.
        left, right = _operands(context, builder, signature, values)
        return getattr(builder, instruction)(left, right, flags=("contract",))


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


@type_callable(operator.getitem)
def _type_load(_: Any) -> Any:
    return lambda slot, index: slot.vector if isinstance(slot, Slot) else None


@type_callable(operator.setitem)
def _type_store(_: Any) -> Any:
    return lambda slot, index, value: types.void if isinstance(slot, Slot) else None


@lower_builtin(operator.getitem, Slot, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(builder.gep(values[0], [values[1]]), align=4)


@lower_builtin(operator.setitem, Slot, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = _spread(context, builder, values[2], signature.args[2], signature.args[0].vector)
    builder.store(vector, builder.gep(values[0], [values[1]]), align=4)
    return context.get_dummy_value()


@intrinsic(prefer_literal=True)
def slots(_: Any, array: Any, width: Any) -> Any:
    """A contiguous float32 array, seen as vectors of `width`. The caller keeps it alive."""
    if not isinstance(width, types.IntegerLiteral) or (array.dtype, array.layout) != _PACKED:
        return None
    slot = Slot(Vector(width.literal_value))

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.bitcast(data, slot.llvm)

    return slot(array, width), lower


@intrinsic(prefer_literal=True)
def registers(_: Any, count: Any, width: Any) -> Any:
    """`count` local vectors. Where every index is a constant, they never touch memory."""
    if not isinstance(count, types.IntegerLiteral) or not isinstance(width, types.IntegerLiteral):
        return None
    slot = Slot(Vector(width.literal_value))

    def lower(context: Any, builder: Any, *_: Any) -> Any:
        local = cgutils.alloca_once(builder, ir.ArrayType(slot.vector.llvm, count.literal_value))
        return builder.bitcast(local, slot.llvm)

    return slot(count, width), lower


@intrinsic
def raw(_: Any, array: Any) -> Any:
    """A contiguous array as a bare pointer, whose indexing skips the test for negative indices."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return (types.CPointer(array.dtype)(array), lower) if array.layout == "C" else None


@intrinsic
def ahead(_: Any, slot: Any, count: Any) -> Any:
    """The slot `count` vectors further on."""
    return slot(slot, types.intp), lambda _, builder, __, args: builder.gep(args[0], [args[1]])


@intrinsic
def prefetch(_: Any, slot: Any) -> Any:
    """Start to bring a vector into the nearest cache."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, nearest, data = _INT(0), _INT(3), _INT(1)
        address = builder.bitcast(values[0], cgutils.voidptr_t)
        builder.call(function, [address, to_read, nearest, data])
        return context.get_dummy_value()

    return types.void(slot), lower


@intrinsic
def opaque(_: Any, count: Any) -> Any:
    """The same integer, of which LLVM then knows nothing.

    As a short loop's counter, it stops LLVM from unrolling the loop and from giving each address a
    register of its own, which takes longer to set up than the loop takes to run.
    """

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        return builder.asm(kind, "", "=r,0", values, side_effect=False)

    return types.intp(types.intp), lower


@intrinsic
def number(_: Any, slot: Any, index: Any) -> Any:
    """The `index`-th float from `slot`."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        floats = builder.bitcast(values[0], _FLOAT.as_pointer())
        return builder.load(builder.gep(floats, [values[1]]))

    return types.float32(slot, types.intp), lower


@intrinsic
def clip(_: Any, vector: Any, low: Any, high: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, *limits = _operands(context, builder, signature, values)
        kind = ir.FunctionType(vector.llvm, [vector.llvm] * 2)
        for name, limit in zip(("maxnum", "minnum"), limits, strict=True):
            symbol = f"llvm.{name}.v{vector.width}f32"
            function = cgutils.get_or_insert_function(builder.module, kind, symbol)
            value = builder.call(function, [value, limit])
        return value

    return vector(vector, low, high), lower


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind, symbol = ir.FunctionType(vector.llvm, [vector.llvm]), f"llvm.sqrt.v{vector.width}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), values)

    return vector(vector), lower


@intrinsic
def where_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if left < right, else `otherwise`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, yes, no = _operands(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", a, b), yes, no)

    vector: Any = _vector_among(left, right)
    return vector(left, right, then, otherwise), lower


@intrinsic
def times_sign(_: Any, vector: Any, other: Any) -> Any:
    """`vector`, negated in the lanes where `other` is negative."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = ir.VectorType(_INT, vector.width)
        value, sign = (builder.bitcast(value, bits) for value in values)
        sign = builder.and_(sign, bits([-(2**31)] * vector.width))
        return builder.bitcast(builder.xor(value, sign), vector.llvm)

    return vector(vector, other), lower


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a vector's lanes, by halves."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value, width = values[0], vector.width
        while width := width // 2:
            mask = ir.VectorType(_INT, width)
            low = builder.shuffle_vector(value, value, mask(list(range(width))))
            high = builder.shuffle_vector(value, value, mask(list(range(width, 2 * width))))
            value = builder.fadd(low, high)
        return builder.extract_element(value, _INT(0))

    return types.float32(vector), lower
