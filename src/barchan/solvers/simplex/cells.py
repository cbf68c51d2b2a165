"""Net costs from one point to many, a tile at a time, and bounds that rule out whole cells of tiles.

The net cost of a point y, seen from x, is |x - y|^2 less the potential of y. Around an anchor a it equals
the net cost seen from a, plus |x - a|^2 + 2 (x - a).(a - y). Over a cell the first term has a minimum and the
last is least at a corner of the box. With the anchor where the cell's mass comes from, the bound is tight.
"""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel, step
from barchan.runtime.lanes import WIDTH, Lanes, load, minimum
from barchan.solvers.indices import uint64

HUGE = 1e300


class Cells(NamedTuple):
    """Points in k-d order, laid out for vector arithmetic. Padding has a huge net cost."""

    tiles: Floats  # (tiles, 1 + d, WIDTH): minus the potential, then the coordinates
    boxes: Floats  # (groups, 1 + 3 d, WIDTH): a cell's minimum, then by axis a, 2 (a - low) and 2 (a - high)
    span: int  # tiles in a cell


@kernel
def build_cells(points: Floats, potential: Floats, others: Floats, partners: Integers) -> Cells:
    """The cells of `points`, whose mass comes from `others[partners]`."""
    count, ndim = points.shape
    span = 2
    while 16 * (WIDTH * span) ** 2 < count:
        span *= 2
    cells = -(-count // (span * WIDTH))
    tiles = np.zeros((cells * span, 1 + ndim, WIDTH))
    boxes = np.zeros((-(-cells // WIDTH), 1 + 3 * ndim, WIDTH))
    for j in range(len(tiles) * WIDTH):
        tiles[j // WIDTH, 0, j % WIDTH] = -potential[j] if j < count else HUGE
    net = np.empty(span * WIDTH)
    for cell in range(len(boxes) * WIDTH):
        start, group, slot = cell * span * WIDTH, cell // WIDTH, cell % WIDTH
        size, least = min(span * WIDTH, count - start), HUGE
        for at in range(size):
            net[at] = -potential[start + at]
        for axis in range(ndim if size > 0 else 0):
            low, high, anchor = HUGE, -HUGE, 0.0
            for j in range(start, start + size):
                value = tiles[j // WIDTH, 1 + axis, j % WIDTH] = points[j, axis]
                low, high = min(low, value), max(high, value)
                anchor += others[partners[j], axis]
            anchor /= size
            for at in range(size):
                net[at] += (anchor - points[start + at, axis]) ** 2
            boxes[group, 1 + 3 * axis, slot] = anchor
            boxes[group, 2 + 3 * axis, slot] = 2 * (anchor - low)
            boxes[group, 3 + 3 * axis, slot] = 2 * (anchor - high)
        for at in range(size):
            least = min(least, net[at])
        boxes[group, 0, slot] = least
    return Cells(tiles, boxes, span)


@step
def bound(boxes: Floats, group: int, points: Floats, i: int) -> Lanes:
    """For each cell of a group, a lower bound on the net costs from `points[i]`."""
    at = group * boxes.shape[1] * WIDTH
    bounds = load(boxes, at)
    for axis in range(points.shape[1]):
        offset = points[uint64(i), axis] - load(boxes, at + WIDTH)
        corner = minimum(offset * load(boxes, at + 2 * WIDTH), offset * load(boxes, at + 3 * WIDTH))
        bounds += offset * offset + corner
        at += 3 * WIDTH
    return bounds


@step
def net_costs(tiles: Floats, tile: int, points: Floats, i: int) -> Lanes:
    """The net costs from `points[i]` to a tile."""
    at = tile * tiles.shape[1] * WIDTH
    net = load(tiles, at)
    for axis in range(points.shape[1]):
        at += WIDTH
        offset = points[uint64(i), axis] - load(tiles, at)
        net += offset * offset
    return net
