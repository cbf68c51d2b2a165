"""Hard and soft c-transforms between rectilinear grids, one axis at a time and in linear time.

Along one axis, `values[j] - (x - y[j])^2` is `intercepts[j] + x * slopes[j] - x^2`: a straight line in x for
each j. As x rises, so do the indices of the lines that are on or near the top.
"""

import math
from collections.abc import Sequence

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, step, vector_kernel
from barchan.runtime.lanes import WIDTH, Lanes, filled, load, maximum, store
from barchan.solvers.indices import int64, uint64

# Terms this far below the largest are left out of a sum of exponentials.
_TRUNCATION = 14.0
# The search for a maximum goes on past decreases that are no more than rounding.
TOLERANCE = 1e-9
# Strided lines are copied this many at a time, a cache line's worth.
_TILE = 8

# The slopes and intercepts of the lines, and the concave envelope of the intercepts.
_Terms = tuple[Floats, Floats, Floats]


def transform(
    values: Floats, start: Sequence[Floats], end: Sequence[Floats], epsilon: float, backwards: bool = False
) -> list[Floats]:
    """The soft maximum over y of `values[y] - |x - y|^2 / epsilon`, from the axes `start` to the axes `end`.

    With epsilon zero it is the true maximum of `values[y] - |x - y|^2`, and only that is computed in double
    precision throughout. Axes rise; `values` may hold -inf.
    Returns `values` and the array after each axis is done, the last axis first if `backwards`.
    """
    stages = [values]
    scale = epsilon**-0.5 if epsilon else 1.0
    for axis in range(values.ndim)[:: -1 if backwards else 1]:
        shape = stages[-1].shape
        lines = stages[-1].reshape(math.prod(shape[:axis]), shape[axis], -1)
        maxima = np.empty((len(lines), len(end[axis]), lines.shape[2]))
        sums = np.empty(maxima.shape if epsilon else (0, 0, 0), np.float32)
        _sweep(np.ascontiguousarray(lines), scale * start[axis], scale * end[axis], maxima, sums)
        if epsilon:
            maxima += np.log(sums, out=sums)
        stages.append(maxima.reshape(*shape[:axis], -1, *shape[axis + 1 :]))
    return stages


@vector_kernel
def _sweep(lines: Floats, y: Floats, x: Floats, maxima: Floats, sums: Floats) -> None:
    """The maxima along the middle axis and, if `sums` has room, sums of exponentials relative to them."""
    size, room = len(y) + 1, len(x) + WIDTH
    slopes, _, envelope = terms = np.empty(size), np.empty(size), np.empty(size)
    vertices, scratch = np.empty(size, np.int64), np.empty(2 * size + WIDTH, np.float32)
    tile, tile_maxima = np.empty((_TILE, size)), np.empty((_TILE, room))
    tile_sums, offsets = np.empty((_TILE, room), np.float32), np.empty(room, np.float32)
    for i in range(room):
        offsets[i] = x[min(i, len(x) - 1)] - x[_middle(i - i % WIDTH, len(x))]
    for slab in range(len(lines)):
        for first in range(0, lines.shape[2], _TILE):
            width = min(_TILE, lines.shape[2] - first)
            _gather(lines[slab], first, width, tile)
            for k in range(width):
                if not _find_envelope(tile[k], y, terms, vertices):
                    for i in range(len(x)):
                        tile_maxima[k, i], tile_sums[k, i] = -np.inf, 1
                elif len(sums):
                    _soft_maxima(terms, x, offsets, scratch, tile_maxima[k], tile_sums[k])
                else:
                    _maxima(slopes, envelope, x, tile_maxima[k])
            _scatter(tile_maxima, first, width, maxima[slab])
            if len(sums):
                _scatter(tile_sums, first, width, sums[slab])


@step
def _gather(columns: Floats, first: int, width: int, rows: Floats) -> None:
    if width == _TILE:
        for j in range(len(columns)):
            for k in range(_TILE):
                rows[k, j] = columns[j, uint64(first + k)]
    else:
        for k in range(width):
            for j in range(len(columns)):
                rows[k, j] = columns[j, uint64(first + k)]


@step
def _scatter(rows: Floats, first: int, width: int, columns: Floats) -> None:
    if width == _TILE:
        for i in range(len(columns)):
            for k in range(_TILE):
                columns[i, uint64(first + k)] = rows[k, i]
    else:
        for k in range(width):
            for i in range(len(columns)):
                columns[i, uint64(first + k)] = rows[k, i]


@step
def _find_envelope(values: Floats, y: Floats, terms: _Terms, vertices: Integers) -> bool:
    """Fill in the finite terms and their concave envelope, and say whether there are any."""
    (slopes, intercepts, envelope), count = terms, 0
    for j in range(len(y)):
        slot = uint64(count)
        slopes[slot], intercepts[slot] = 2 * y[j], values[j] - y[j] * y[j]
        count += values[j] > -np.inf
    _concave_envelope(terms, count, vertices)
    slopes[count], envelope[count] = 0.0, -np.inf  # ends every search
    return count > 0


@step
def _maxima(slopes: Floats, envelope: Floats, x: Floats, maxima: Floats) -> None:
    best = 0
    for i in range(len(x)):
        best = _last_within(slopes, envelope, x[i], best, 0.0)
        maxima[i] = envelope[best] + x[i] * (slopes[best] - x[i])


@step
def _concave_envelope(terms: _Terms, count: int, vertices: Integers) -> None:
    """The least concave function above the intercepts. It is unimodal, so a local maximum is global."""
    slopes, intercepts, envelope = terms
    top = vertices[0] = 0
    for j in range(1, count):
        while top > 0:
            p, q = uint64(vertices[top - 1]), uint64(vertices[top])
            rise, next_rise = intercepts[q] - intercepts[p], intercepts[j] - intercepts[q]
            if rise * (slopes[j] - slopes[q]) > next_rise * (slopes[q] - slopes[p]):
                break
            top -= 1
        top += 1
        vertices[top] = j
    for j in range(count):
        envelope[j] = intercepts[j]
    for k in range(top if top < count - 1 else 0):
        first, last = vertices[k], vertices[k + 1]
        for j in range(first + 1, last):
            share = (slopes[j] - slopes[first]) / (slopes[last] - slopes[first])
            envelope[j] = intercepts[first] + share * (intercepts[last] - intercepts[first])


@step
def _last_within(slopes: Floats, envelope: Floats, at: float, start: int, depth: float) -> int:
    """The last index from `start` on that is within `depth` of the top at this x."""
    j, one = uint64(start), uint64(1)
    highest = envelope[j] + at * slopes[j]
    while envelope[j + one] + at * slopes[j + one] > highest - depth - TOLERANCE:
        j += one
        highest = max(highest, envelope[j] + at * slopes[j])
    return int64(j)


@step
def _soft_maxima(
    terms: _Terms, x: Floats, offsets: Floats, scratch: Floats, maxima: Floats, sums: Floats
) -> None:
    """One line, a vector of x at a time. Terms are measured from the middle x's largest, to fit float32."""
    slopes, intercepts, envelope = terms
    low = best = 0
    for first in range(0, len(x), WIDTH):
        count, middle = min(WIDTH, len(x) - first), x[_middle(first, len(x))]
        best = _last_within(slopes, envelope, x[first], best, 0.0)
        floor = envelope[best] + x[first] * slopes[best] - _TRUNCATION
        while low < best and envelope[low] + x[first] * slopes[low] < floor:
            low += 1
        best = _last_within(slopes, envelope, middle, best, 0.0)
        size = _last_within(slopes, envelope, x[first + count - 1], best, _TRUNCATION) + 1 - low
        base, tilt, offset, top = envelope[best], slopes[best], load(offsets, first), filled(-np.inf)
        for k in range(size):
            j = uint64(low + k)
            slope = slopes[j] - tilt
            intercept = intercepts[j] - base + middle * slope
            scratch[uint64(2 * k)], scratch[uint64(2 * k + 1)] = intercept, slope
            top = maximum(offset * slope + intercept, top)
        total = filled(0.0)
        for k in range(size):
            total += _exp(offset * scratch[uint64(2 * k + 1)] + scratch[uint64(2 * k)] - top)
        store(sums, first, total)
        store(scratch, 0, top)
        for k in range(count):
            i = uint64(first + k)
            maxima[i] = base + scratch[k] + x[i] * (tilt - x[i])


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
