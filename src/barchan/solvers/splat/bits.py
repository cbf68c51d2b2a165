"""Listing the set bits of a mask with a few vector instructions, and no branch to mispredict."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from barchan.runtime.arrays import Integers
from barchan.runtime.jit import inline
from barchan.runtime.lanes import intrinsic

# For each byte, the positions of its set bits in the bytes of one word, and how many there are.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_POSITIONS = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint8).view(np.uint64).ravel()
_COUNTS = _BITS.sum(axis=1, dtype=np.uint8)


@intrinsic
def _store_bytes(typing: Any, array: Any, index: Any, word: Any, offset: Any) -> Any:
    """Write `offset` plus each of the 8 bytes of `word` into a uint32 `array`, from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, start, packed, first = arguments
        wide = ir.VectorType(ir.IntType(32), 8)
        entries = builder.zext(builder.bitcast(packed, ir.VectorType(ir.IntType(8), 8)), wide)
        offsets = builder.insert_element(wide(None), first, ir.IntType(32)(0))
        entries = builder.add(entries, builder.shuffle_vector(offsets, offsets, wide(None)))
        address = builder.gep(context.make_array(array)(context, builder, target).data, [start])
        builder.store(entries, builder.bitcast(address, wide.as_pointer()), align=4)

    return types.void(array, types.int64, types.uint64, types.uint32), generate


@inline
def append_set_bits(found: Integers, count: int, mask: int, first: int) -> int:
    """List `first` plus the position of each set bit of a 16-bit `mask` after the `count` entries of `found`.

    Returns the new count. Up to 8 entries beyond it are overwritten.
    """
    for shift in (0, 8):
        byte = np.uint8(mask >> shift)
        _store_bytes(found, count, _POSITIONS[byte], first + shift)
        count += _COUNTS[byte]
    return count
