"""Hard and soft c-transforms between rectilinear grids, one axis at a time and in linear time."""

from collections.abc import Sequence

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, vector_kernel

# Terms more than exp(-_DEPTH) below the largest are left out of a sum.
_DEPTH = 14.0
_STEPS = 256
_DECAY = np.exp(-np.arange(int(_DEPTH * _STEPS) + 1) / _STEPS)
_DECAY[-1] = 0.0


def transform(
    values: Floats, start: Sequence[Floats], end: Sequence[Floats], softness: float, backwards: bool = False
) -> list[Floats]:
    """The soft maximum over y of `values[y] - |x - y|^2 / softness`, from the axes `start` to the axes `end`.

    With no softness it is the true maximum of `values[y] - |x - y|^2`. Axes rise; `values` may hold -inf.
    Returns `values` and the array after each axis is done, the last axis first if `backwards`.
    """
    stages = [values]
    scale = softness**-0.5 if softness else 1.0
    for axis in range(values.ndim)[:: -1 if backwards else 1]:
        lines = np.ascontiguousarray(stages[-1].swapaxes(axis, -1))
        peaks = np.empty((lines.size // lines.shape[-1], len(end[axis])))
        sums = np.empty_like(peaks)
        _sweep(
            lines.reshape(len(peaks), -1), scale * start[axis], scale * end[axis], softness > 0, peaks, sums
        )
        if softness:
            peaks += np.log(sums, out=sums)
        stages.append(peaks.reshape(*lines.shape[:-1], -1).swapaxes(axis, -1))
    return stages


@vector_kernel
def _sweep(lines: Floats, y: Floats, x: Floats, soft: bool, peaks: Floats, sums: Floats) -> None:
    """Transform each line. A term is a straight line in x, so the terms that matter move one way with x."""
    size = len(y) + 1
    slopes, heights, roof = np.empty(size), np.empty(size), np.empty(size)
    corners = np.empty(size, np.int64)
    for line in range(len(lines)):
        count = 0
        for j in range(len(y)):
            slopes[count], heights[count] = 2 * y[j], lines[line, j] - y[j] ** 2
            count += lines[line, j] > -np.inf
        if count == 0:
            peaks[line], sums[line] = -np.inf, 1.0
            continue
        _concave_roof(slopes, heights, count, corners, roof)
        slopes[count], roof[count] = 0.0, -np.inf
        # Unsigned indices spare Numba its test for negative ones.
        best = low = high = np.uint64(0)
        one = np.uint64(1)
        for i in range(len(x)):
            at = x[i]
            while roof[best + one] + at * slopes[best + one] > roof[best] + at * slopes[best] - 1e-9:
                best += one
            peak = roof[best] + at * slopes[best]
            peaks[line, i] = peak - at * at
            if soft:
                while low < best and roof[low] + at * slopes[low] < peak - _DEPTH:
                    low += one
                high = max(high, best)
                while roof[high] + at * slopes[high] > peak - _DEPTH:
                    high += one
                total = 0.0
                j = low
                while j < high:
                    depth = abs(peak - heights[j] - at * slopes[j])
                    depth = depth if depth < _DEPTH else _DEPTH
                    step = np.int64(depth * _STEPS + 0.5)
                    total += _DECAY[np.uint64(step)] * (1 - depth + step / _STEPS)
                    j += one
                sums[line, i] = total


@inline
def _concave_roof(slopes: Floats, heights: Floats, count: int, corners: Integers, roof: Floats) -> None:
    """The least concave function above the heights. It has one peak, so a walk uphill finds the maximum."""
    top = 0
    corners[0] = 0
    for j in range(1, count):
        while top > 0:
            p, q = np.uint64(corners[top - 1]), np.uint64(corners[top])
            if (heights[q] - heights[p]) * (slopes[j] - slopes[q]) > (heights[j] - heights[q]) * (
                slopes[q] - slopes[p]
            ):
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
