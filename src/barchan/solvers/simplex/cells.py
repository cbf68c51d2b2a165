"""Net costs from one point to many, a tile at a time, and bounds that rule out whole cells of tiles.

The net cost of a point y, seen from x, is |x - y|^2 less the potential of y. Around an anchor a it equals
the net cost seen from a, plus |x - a|^2 + 2 (x - a).(a - y). Over a cell the first term has a floor and the
last is least at a corner of the box. With the anchor where the cell's mass comes from, the bound is tight.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import finite_kernel, inline

HUGE = 1e300
TILE = 32


class Cells(NamedTuple):
    """Points in k-d order, laid out for vector arithmetic. Padding has a huge net cost."""

    tiles: Floats  # (tiles, 1 + axes, TILE): minus the potential, then coordinates, in threes
    boxes: Floats  # (cells / TILE, 1 + 3 d, TILE): the floor, then for each axis a, 2 (a - low), 2 (a - high)
    span: int  # tiles in a cell


@finite_kernel
def summarise(points: Floats, potential: Floats, others: Floats, partners: Integers) -> Cells:
    """The cells of `points`, each of which trades with `others[partners]`."""
    count, ndim = points.shape
    span = 1
    while 8 * TILE * TILE * span * span < count:
        span *= 2
    cells = -(-count // (span * TILE))
    tiles = np.zeros((cells * span, 1 + (ndim + 2) // 3 * 3, TILE))
    boxes = np.zeros((-(-cells // TILE), 1 + 3 * ndim, TILE))
    scores = np.empty(span * TILE)
    for j in range(count, len(tiles) * TILE):
        tiles[j // TILE, 0, j % TILE] = HUGE
    for cell in range(len(boxes) * TILE):
        start, group, slot = cell * span * TILE, cell // TILE, cell % TILE
        filled, floor = min(span * TILE, count - start), HUGE
        for axis in range(ndim if filled > 0 else 0):
            low, high, anchor = HUGE, -HUGE, 0.0
            for j in range(start, start + filled):
                value = tiles[j // TILE, 1 + axis, j % TILE] = points[j, axis]
                low, high = min(low, value), max(high, value)
                anchor += others[partners[j], axis]
            anchor /= filled
            for at in range(filled):
                scores[at] = (scores[at] if axis else 0.0) + (anchor - points[start + at, axis]) ** 2
            for row, value in enumerate((anchor, 2 * (anchor - low), 2 * (anchor - high))):
                boxes[group, 1 + 3 * axis + row, slot] = value
        for j in range(start, start + filled):
            tiles[j // TILE, 0, j % TILE] = -potential[j]
            floor = min(floor, scores[j - start] - potential[j])
        boxes[group, 0, slot] = floor
    return Cells(tiles, boxes, span)


@inline
def bound(boxes: Floats, group: int, points: Floats, i: int, bounds: Floats) -> None:
    """Fill `bounds` with a lower bound on the net costs from `points[i]`, for each cell of a group."""
    for at in range(TILE):
        bounds[at] = boxes[group, 0, at]
    for axis in range(points.shape[1]):
        x, row = points[i, axis], 1 + 3 * axis
        for at in range(TILE):
            step = x - boxes[group, row, at]
            bounds[at] += step * step + min(
                step * boxes[group, row + 1, at], step * boxes[group, row + 2, at]
            )


@inline
def score(tiles: Floats, tile: int, points: Floats, i: int, scores: Floats) -> None:
    """Fill `scores` with the net costs from `points[i]` to a tile."""
    ndim = points.shape[1]
    for at in range(TILE):
        scores[at] = tiles[tile, 0, at]
    for axis in range(0, ndim, 3):
        x = points[i, axis]
        y = points[i, axis + 1] if axis + 1 < ndim else 0.0
        z = points[i, axis + 2] if axis + 2 < ndim else 0.0
        for at in range(TILE):
            dx, dy, dz = (
                x - tiles[tile, axis + 1, at],
                y - tiles[tile, axis + 2, at],
                z - tiles[tile, axis + 3, at],
            )
            scores[at] += dx * dx + dy * dy + dz * dz


@intrinsic
def below(typing: Any, values: Any, limit: Any) -> Any:
    """An integer whose bit k says whether `values[k] < limit`, for one tile of values."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, index = ir.VectorType(ir.DoubleType(), TILE), ir.IntType(32)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        loaded = builder.load(builder.bitcast(data, vector.as_pointer()), align=8)
        first = builder.insert_element(ir.Constant(vector, None), arguments[1], index(0))
        limits = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(index, TILE), None))
        bits = builder.bitcast(builder.fcmp_ordered("<", loaded, limits), ir.IntType(TILE))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(values, types.float64), generate
