"""Sixteen floats that a kernel computes on at once.

Numba vectorises long loops only. These intrinsics give kernels a vector type for short, fixed runs,
with the usual arithmetic; LLVM maps it to whatever vector registers the machine has.
Indices are flat positions in C-ordered arrays, and are not checked. Lanes are float32, unless loaded from
a float64 array; the two do not mix, and `filled` and `total` are for float32 alone.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16

Lanes = Any
# An intrinsic is called without its first argument, which type checkers cannot know.
intrinsic: Any = extending.intrinsic


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(
            manager, front_type, ir.VectorType(manager.lookup(front_type.dtype).get_value_type(), WIDTH)
        )


_LANES = _LanesType(types.float32)


def _common(*kinds: Any) -> Any:
    """The one type of lanes among these types, or None."""
    lanes = {kind for kind in kinds if isinstance(kind, _LanesType)}
    return lanes.pop() if len(lanes) == 1 else None


def _shuffled(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), picks))


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments as vectors, with numbers repeated in every lane."""
    vectors, lanes = [], _common(*signature.args) or _LANES
    for kind, value in zip(signature.args, arguments, strict=True):
        if kind != lanes:
            number = context.cast(builder, value, kind, lanes.dtype)
            first = builder.insert_element(context.get_constant_null(lanes), number, ir.IntType(32)(0))
            value = _shuffled(builder, first, [0] * WIDTH)
        vectors.append(value)
    return vectors


def _binary(emit: Callable[[Any, Any, Any], Any], result: Any = None) -> Any:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        return (result or _common(left, right) or _LANES)(left, right), lambda context, builder, *call: emit(
            builder, *_vectors(context, builder, *call)
        )

    return operation


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    vector = context.get_value_type(_LanesType(signature.args[0].dtype))
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return isinstance(array, types.Array) and isinstance(array.dtype, types.Float) and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes that start at `index`."""

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call), align=4)

    return (_LanesType(array.dtype)(array, index), generate) if _holds_lanes(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, index, _LanesType(array.dtype)), generate) if _holds_lanes(array) else None


@intrinsic
def filled(typing: Any, number: Any) -> Any:
    """The number in every lane."""
    return _LANES(number), lambda *call: _vectors(*call)[0]


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for half in (8, 4, 2, 1):
            vector = builder.fadd(vector, _shuffled(builder, vector, [i % half + half for i in range(WIDTH)]))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(_LANES), generate


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    """Apply one of LLVM's functions to each lane."""
    kind = vectors[0].type
    suffix = f"v{WIDTH}f{64 if kind.element == ir.DoubleType() else 32}"
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), vectors
    )


def _unary(name: str) -> Any:
    @intrinsic
    def operation(typing: Any, lanes: Any) -> Any:
        return lanes(lanes), lambda _, builder, __, values: _call(builder, name, *values)

    return operation


magnitude, square_root, nearest_whole = _unary("fabs"), _unary("sqrt"), _unary("rint")
power = _binary(lambda builder, base, exponent: _call(builder, "pow", base, exponent))


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(1))


def _bits(builder: Any, left: Any, right: Any) -> Any:
    return builder.zext(
        builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(WIDTH)), ir.IntType(64)
    )


# Bit i of `less(a, b)` is set where lane i of a is less than that of b.
less = _binary(_bits, types.int64)
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _define_operators(instruction: str, *operators: Callable[[Any, Any], Any]) -> None:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, *call), flags=("contract",))

    for symbol in operators:
        type_callable(symbol)(lambda context: lambda left, right: _common(left, right))
        for sides in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(symbol, *sides)(generate)


_define_operators("fadd", operator.add, operator.iadd)
_define_operators("fsub", operator.sub)
_define_operators("fmul", operator.mul)
_define_operators("fdiv", operator.truediv)
