"""Hard and soft c-transforms between rectilinear grids, one axis at a time and in linear time.

Along one axis, `values[j] - (x - y[j])^2` is `heights[j] + x * slopes[j] - x^2`: a straight line in x for
each j. As x rises, so do the indices of the lines that are on or near the top.
"""

import math
from collections.abc import Sequence

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, step, vector_kernel
from barchan.runtime.lanes import WIDTH, Lanes, filled, load, maximum, store

# Terms this far below the largest are left out of a sum of exponentials.
_DEPTH = 14.0
# A walk uphill goes on over steps down that are no more than rounding.
_LEVEL = 1e-9
# Strided lines are copied this many at a time, a cache line's worth.
_TILE = 8


def transform(
    values: Floats, start: Sequence[Floats], end: Sequence[Floats], softness: float, backwards: bool = False
) -> list[Floats]:
    """The soft maximum over y of `values[y] - |x - y|^2 / softness`, from the axes `start` to the axes `end`.

    With no softness it is the true maximum of `values[y] - |x - y|^2`, and only that is computed in double
    precision throughout. Axes rise; `values` may hold -inf.
    Returns `values` and the array after each axis is done, the last axis first if `backwards`.
    """
    stages = [values]
    scale = softness**-0.5 if softness else 1.0
    for axis in range(values.ndim)[:: -1 if backwards else 1]:
        shape = stages[-1].shape
        lines = stages[-1].reshape(math.prod(shape[:axis]), shape[axis], -1)
        peaks = np.empty((len(lines), len(end[axis]), lines.shape[2]))
        sums = np.empty(peaks.shape if softness else (0, 0, 0), np.float32)
        _sweep(np.ascontiguousarray(lines), scale * start[axis], scale * end[axis], peaks, sums)
        if softness:
            peaks += np.log(sums, out=sums)
        stages.append(peaks.reshape(*shape[:axis], -1, *shape[axis + 1 :]))
    return stages


@vector_kernel
def _sweep(lines: Floats, y: Floats, x: Floats, peaks: Floats, sums: Floats) -> None:
    """The maxima along the middle axis and, if `sums` has room, sums of exponentials relative to them."""
    size, room = len(y) + 1, len(x) + WIDTH
    slopes, heights, roof = np.empty(size), np.empty(size), np.empty(size)
    corners, scratch = np.empty(size, np.int64), np.empty(2 * size + WIDTH, np.float32)
    tile, tile_peaks = np.empty((_TILE, size)), np.empty((_TILE, room))
    tile_sums, offsets = np.empty((_TILE, room), np.float32), np.empty(room, np.float32)
    for i in range(room):
        offsets[i] = x[min(i, len(x) - 1)] - x[_middle(i - i % WIDTH, len(x))]
    for slab in range(len(lines)):
        for first in range(0, lines.shape[2], _TILE):
            width = min(_TILE, lines.shape[2] - first)
            _gather(lines[slab], first, width, tile)
            for k in range(width):
                if not _find_roof(tile[k], y, slopes, heights, corners, roof):
                    for i in range(len(x)):
                        tile_peaks[k, i], tile_sums[k, i] = -np.inf, 1
                elif len(sums):
                    _soft_maxima(slopes, heights, roof, x, offsets, scratch, tile_peaks[k], tile_sums[k])
                else:
                    _maxima(slopes, roof, x, tile_peaks[k])
            _scatter(tile_peaks, first, width, peaks[slab])
            if len(sums):
                _scatter(tile_sums, first, width, sums[slab])


@step
def _gather(columns: Floats, first: int, width: int, rows: Floats) -> None:
    if width == _TILE:
        for j in range(len(columns)):
            for k in range(_TILE):
                rows[k, j] = columns[j, np.uint64(first + k)]
    else:
        for k in range(width):
            for j in range(len(columns)):
                rows[k, j] = columns[j, np.uint64(first + k)]


@step
def _scatter(rows: Floats, first: int, width: int, columns: Floats) -> None:
    if width == _TILE:
        for i in range(len(columns)):
            for k in range(_TILE):
                columns[i, np.uint64(first + k)] = rows[k, i]
    else:
        for k in range(width):
            for i in range(len(columns)):
                columns[i, np.uint64(first + k)] = rows[k, i]


@step
def _find_roof(
    values: Floats, y: Floats, slopes: Floats, heights: Floats, corners: Integers, roof: Floats
) -> bool:
    """Fill in the finite terms and their roof, and say whether there are any."""
    count = 0
    for j in range(len(y)):
        slot = np.uint64(count)
        slopes[slot], heights[slot] = 2 * y[j], values[j] - y[j] * y[j]
        count += values[j] > -np.inf
    _concave_roof(slopes, heights, count, corners, roof)
    slopes[count], roof[count] = 0.0, -np.inf  # ends every walk
    return count > 0


@step
def _maxima(slopes: Floats, roof: Floats, x: Floats, peaks: Floats) -> None:
    best = 0
    for i in range(len(x)):
        best = _climb(slopes, roof, x[i], best, 0.0)
        peaks[i] = roof[best] + x[i] * (slopes[best] - x[i])


@step
def _concave_roof(slopes: Floats, heights: Floats, count: int, corners: Integers, roof: Floats) -> None:
    """The least concave function above the heights. It has one peak, so a walk uphill finds the maximum."""
    top = corners[0] = 0
    for j in range(1, count):
        while top > 0:
            p, q = np.uint64(corners[top - 1]), np.uint64(corners[top])
            rise, next_rise = heights[q] - heights[p], heights[j] - heights[q]
            if rise * (slopes[j] - slopes[q]) > next_rise * (slopes[q] - slopes[p]):
                break
            top -= 1
        top += 1
        corners[top] = j
    for j in range(count):
        roof[j] = heights[j]
    for k in range(top if top < count - 1 else 0):
        first, last = corners[k], corners[k + 1]
        for j in range(first + 1, last):
            share = (slopes[j] - slopes[first]) / (slopes[last] - slopes[first])
            roof[j] = heights[first] + share * (heights[last] - heights[first])


@step
def _climb(slopes: Floats, roof: Floats, at: float, start: int, depth: float) -> int:
    """The last index from `start` on that is within `depth` of the top at this x."""
    j, one = np.uint64(start), np.uint64(1)  # unsigned, to spare Numba its test for negative indices
    peak = roof[j] + at * slopes[j]
    while roof[j + one] + at * slopes[j + one] > peak - depth - _LEVEL:
        j += one
        peak = max(peak, roof[j] + at * slopes[j])
    return np.int64(j)  # type: ignore[return-value]


@step
def _soft_maxima(
    slopes: Floats,
    heights: Floats,
    roof: Floats,
    x: Floats,
    offsets: Floats,
    scratch: Floats,
    peaks: Floats,
    sums: Floats,
) -> None:
    """One line, a vector of x at a time. Terms are measured from the middle x's largest, to fit float32."""
    low = best = 0
    for first in range(0, len(x), WIDTH):
        count, middle = min(WIDTH, len(x) - first), x[_middle(first, len(x))]
        best = _climb(slopes, roof, x[first], best, 0.0)
        floor = roof[best] + x[first] * slopes[best] - _DEPTH
        while low < best and roof[low] + x[first] * slopes[low] < floor:
            low += 1
        best = _climb(slopes, roof, middle, best, 0.0)
        size = _climb(slopes, roof, x[first + count - 1], best, _DEPTH) + 1 - low
        base, tilt, offset, top = roof[best], slopes[best], load(offsets, first), filled(-np.inf)
        for k in range(size):
            j = np.uint64(low + k)
            slope = slopes[j] - tilt
            height = heights[j] - base + middle * slope
            scratch[np.uint64(2 * k)], scratch[np.uint64(2 * k + 1)] = height, slope
            top = maximum(offset * slope + height, top)
        total = filled(0.0)
        for k in range(size):
            total += _exp(offset * scratch[np.uint64(2 * k + 1)] + scratch[np.uint64(2 * k)] - top)
        store(sums, first, total)
        store(scratch, 0, top)
        for k in range(count):
            i = np.uint64(first + k)
            peaks[i] = base + scratch[k] + x[i] * (tilt - x[i])


@inline
def _middle(first: int, size: int) -> int:
    return min(first + WIDTH // 2, size - 1)


@step
def _exp(power: Lanes) -> Lanes:
    """For powers up to zero, to about 1e-6: a Taylor polynomial at a sixteenth, squared four times."""
    t = maximum(power, -20.0) * (1 / 16)
    result = ((((t * (1 / 120) + 1 / 24) * t + 1 / 6) * t + 0.5) * t + 1.0) * t + 1.0
    for _ in range(4):
        result = result * result
    return result
