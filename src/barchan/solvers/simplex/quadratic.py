"""The squared Euclidean cost.

Around an anchor a, the net cost of y seen from x is the net cost seen from a, plus |x - a|^2, plus
2 (x - a).(a - y). Over a cell the first term has a minimum and the last is least at a corner of the box.
With the anchor where the cell's mass comes from, that bound is tight.
"""

from typing import NamedTuple

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.lanes import WIDTH, Lanes, load, minimum
from barchan.solvers.indices import uint64
from barchan.solvers.kdtree import squared_distance
from barchan.solvers.simplex.candidates import HUGE
from barchan.solvers.simplex.cells import PointCosts

# The bound's terms can be as large as the squared reach of the box from the anchor, and round accordingly.
_ROUNDING = 1e-14


class _Fields(NamedTuple):
    x: Floats
    y: Floats


class Quadratic(_Fields, PointCosts):
    """A box holds the least net cost from a, then by axis a, 2 (a - low) and 2 (a - high)."""

    def between(self, row: int, column: int) -> float:
        return squared_distance(self.x, row, self.y, column)

    def summarise(self, start: int, stop: int, v: Floats, partners: Integers, box: Floats) -> None:
        x, y = self
        reach, least = 0.0, HUGE
        for axis in range(y.shape[1]):
            low, high, anchor = HUGE, -HUGE, 0.0
            for j in range(uint64(start), uint64(stop)):
                low, high, anchor = min(low, y[j, axis]), max(high, y[j, axis]), anchor + x[partners[j], axis]
            box[1 + 3 * axis] = anchor = anchor / (stop - start)
            box[2 + 3 * axis], box[3 + 3 * axis] = 2 * (anchor - low), 2 * (anchor - high)
            reach += max(anchor - low, high - anchor) ** 2
        for j in range(uint64(start), uint64(stop)):
            net = -v[j]
            for axis in range(y.shape[1]):
                net += (box[1 + 3 * axis] - y[j, axis]) ** 2
            least = min(least, net)
        box[0] = least - _ROUNDING * reach

    def bounds(self, boxes: Floats, group: int, row: int) -> Lanes:
        at = group * boxes.shape[1] * WIDTH
        bounds = load(boxes, at)
        for axis in range(self.x.shape[1]):
            offset = self.x[uint64(row), axis] - load(boxes, at + WIDTH)
            corner = minimum(offset * load(boxes, at + 2 * WIDTH), offset * load(boxes, at + 3 * WIDTH))
            bounds += offset * offset + corner
            at += 3 * WIDTH
        return bounds

    def net_costs(self, tiles: Floats, tile: int, row: int) -> Lanes:
        at = tile * tiles.shape[1] * WIDTH
        net = load(tiles, at)
        for axis in range(self.x.shape[1]):
            at += WIDTH
            offset = self.x[uint64(row), axis] - load(tiles, at)
            net += offset * offset
        return net
