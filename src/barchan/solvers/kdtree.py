"""An implicit k-d tree: an order of the points in which every aligned run of 2^s points is a cell."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel
from barchan.solvers.indices import int64, uint64


@inline
def squared_distance(points: Floats, i: int, others: Floats, j: int) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        total += (points[i, axis] - others[j, axis]) ** 2
    return total


@kernel
def select(keys: Floats, items: Integers, start: int, stop: int, nth: int) -> None:
    """Reorder `keys[start:stop]`, and `items` alike, so that the smallest stand before position `nth`."""
    pivot, ties_go_left = 0.0, False
    while start < nth < stop:
        # A pivot that proved to be the least key is used again, to set aside the keys that equal it.
        if not ties_go_left:
            first, middle, last = keys[start], keys[(start + stop) >> 1], keys[stop - 1]
            pivot = max(min(first, middle), min(max(first, middle), last))
        # Swapping always, needed or not, leaves no branch to mispredict.
        split = uint64(start)
        for at in range(uint64(start), uint64(stop)):
            key, item = keys[at], items[at]
            keys[at], items[at] = keys[split], items[split]
            keys[split], items[split] = key, item
            split += uint64(key <= pivot if ties_go_left else key < pivot)
        boundary = int64(split)
        if ties_go_left and not start < boundary < nth:
            return
        ties_go_left = boundary == start
        if boundary < nth:
            start = boundary
        else:
            stop = boundary


@inline
def _widest_axis(points: Floats, order: Integers, start: int, stop: int) -> int:
    widest, width = 0, 0.0
    for axis in range(points.shape[1]):
        low = high = points[order[start], axis]
        for at in range(uint64(start + 1), uint64(stop)):
            low, high = min(low, points[order[at], axis]), max(high, points[order[at], axis])
        if high - low > width:
            widest, width = axis, high - low
    return widest


@kernel
def kd_order(points: Floats) -> Integers:
    """The order of (n, d) points that halves each cell across its widest axis, down to pairs."""
    count, ndim = points.shape
    order, keys = np.empty(count, np.uint32), np.empty(count)
    for at in range(count):
        order[at] = at
    half = 1
    while 2 * half < count:
        half *= 2
    while half > 1:
        for start in range(0, count - half, 2 * half):
            stop = min(start + 2 * half, count)
            axis = _widest_axis(points, order, start, stop)
            # A slight tilt cuts a row of pixels in one place instead of at random.
            tilt = axis - 1 if axis else min(1, ndim - 1)
            for at in range(uint64(start), uint64(stop)):
                keys[at] = points[order[at], axis] + 1e-6 * points[order[at], tilt]
            select(keys, order, start, stop, start + half)
        half //= 2
    return order


@kernel
def merge_pairs(points: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """Merge points 2k and 2k + 1, of positive masses, into their centre of mass."""
    count, ndim = points.shape
    centres, totals = np.empty(((count + 1) // 2, ndim)), np.empty((count + 1) // 2)
    for pair in range(len(totals)):
        first, second = 2 * pair, min(2 * pair + 1, count - 1)
        totals[pair] = masses[first] + (masses[second] if second > first else 0.0)
        share = masses[second] / totals[pair]
        for axis in range(ndim):
            centres[pair, axis] = points[first, axis] + share * (points[second, axis] - points[first, axis])
    return centres, totals
