"""Products of small float32 matrices inside kernels.

At these sizes BLAS spends much of its time on packing, and its result may depend on its threads.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import inline, kernel, step

# A product's rows and columns must be multiples of these.
ROWS, COLUMNS = 8, 16

# An intrinsic is called without its first argument, which type checkers cannot know.
intrinsic: Any = extending.intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), COLUMNS)
# A tile's sums must stay in registers: 24 of the 32 with AVX-512, and a quarter as many rows without.
_TILE_ROWS = ROWS if llvmlite.binding.get_host_cpu_features().get("avx512f") else ROWS // 4


def _tile(vectors: int) -> Any:
    """The intrinsic that computes `_TILE_ROWS` rows of a product, `vectors` times `COLUMNS` wide."""

    @intrinsic
    def tile(typing: Any, left: Any, right: Any, out: Any, row: Any, column: Any, add: Any) -> Any:
        return types.void(left, right, out, types.intp, types.intp, types.boolean), generate

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        row, column, add = arguments[3:]
        rows = [builder.add(row, row.type(offset)) for offset in range(_TILE_ROWS)]
        columns = [builder.add(column, row.type(COLUMNS * offset)) for offset in range(vectors)]
        sums = [[cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in columns] for _ in rows]

        def entry(array: Any, i: Any, j: Any, kind: Any = _VECTOR) -> Any:
            offsets = map(builder.mul, (i, j), cgutils.unpack_tuple(builder, array.strides))
            return cgutils.pointer_add(builder, array.data, builder.add(*offsets), kind.as_pointer())

        with cgutils.for_range(builder, cgutils.unpack_tuple(builder, left.shape)[1]) as loop:
            factors = [builder.load(entry(right, loop.index, j), align=4) for j in columns]
            for i, totals in zip(rows, sums, strict=True):
                number = _broadcast(builder, builder.load(entry(left, i, loop.index, ir.FloatType())))
                for factor, total in zip(factors, totals, strict=True):
                    product = builder.fmul(number, factor, flags=("contract",))
                    builder.store(builder.fadd(builder.load(total), product, flags=("contract",)), total)
        for i, totals in zip(rows, sums, strict=True):
            for j, total in zip(columns, totals, strict=True):
                value, target = builder.load(total), entry(out, i, j)
                added = builder.fadd(value, builder.load(target, align=4))
                builder.store(builder.select(add, added, value), target, align=4)

    return tile


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), COLUMNS)(None))


_wide_tile, _middle_tile, _narrow_tile = _tile(3), _tile(2), _tile(1)


@step
def _multiply(left: Floats, right: Floats, out: Floats, add: bool) -> None:
    columns = right.shape[1]
    wide = columns - columns % (3 * COLUMNS)
    for row in range(0, len(left), _TILE_ROWS):
        for column in range(0, wide, 3 * COLUMNS):
            _wide_tile(left, right, out, row, column, add)
        if columns - wide == 2 * COLUMNS:
            _middle_tile(left, right, out, row, wide, add)
        elif columns > wide:
            _narrow_tile(left, right, out, row, wide, add)


@intrinsic
def _strided(typing: Any, matrix: Any) -> Any:
    """The matrix as one of any layout, so that `_multiply` is compiled once for all layouts."""
    kind = matrix.copy(layout="A")
    return kind(kind), lambda context, builder, _, values: imputils.impl_ret_borrowed(
        context, builder, kind, values[0]
    )


@inline
def multiply(left: Floats, right: Floats, out: Floats, add: bool) -> None:
    """Write `left @ right` to `out`, or `add` it. The rows of `right` and `out` must be contiguous."""
    _multiply(_strided(left), _strided(right), _strided(out), bool(add))


@step
def transpose(matrix: Floats, out: Floats) -> None:
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = matrix[column, row]


@kernel
def aligned_zeros(count: int, rows: int, columns: int) -> Floats:
    """`count` float32 matrices that begin on a cache line, so that no vector straddles two."""
    size = count * rows * columns
    memory = np.zeros(size + COLUMNS, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + size].reshape(count, rows, columns)
