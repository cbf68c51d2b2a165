"""The cost |x - y|^p for any p from 1, with or without periodic axes.

The cost is convex in y, so it lies above its tangent plane at a cell's centre. The potentials lie under a
plane too, whose slope is the cost's own where the cell's mass comes from. The difference bounds net costs.
"""

from typing import NamedTuple

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import step
from barchan.runtime.lanes import WIDTH, Lanes, load, magnitude, maximum, nearest_whole, power, square_root
from barchan.solvers.ground import squared_length, to_cost, wrapped
from barchan.solvers.indices import uint64
from barchan.solvers.simplex.candidates import HUGE
from barchan.solvers.simplex.cells import PointCosts

# The bound gives up this share of its largest terms, to allow for their rounding.
_ROUNDING = 1e-13
_TINY = 1e-300


@step
def _offsets(vectors: Floats, at: int, origin: float, period: float) -> Lanes:
    offsets = load(vectors, at) - origin
    return offsets - period * nearest_whole(offsets * (1 / period)) if period else offsets


@step
def _to_costs(squares: Lanes, p: float) -> Lanes:
    return squares if p == 2 else square_root(squares) if p == 1 else power(squares, p / 2)


class _Fields(NamedTuple):
    x: Floats
    y: Floats
    p: float
    periods: Floats


class Power(_Fields, PointCosts):
    """A box holds minus the plane's value at its centre, then by axis the centre, half width and slope."""

    def between(self, row: int, column: int) -> float:
        return to_cost(squared_length(self.x, row, self.y, column, self.periods), self.p)

    def summarise(self, start: int, stop: int, v: Floats, partners: Integers, box: Floats) -> None:
        x, y, p, periods = self
        squared, margin, least = _TINY, 0.0, HUGE
        for axis in range(y.shape[1]):
            low, high, offset = HUGE, -HUGE, 0.0
            for j in range(uint64(start), uint64(stop)):
                low, high = min(low, y[j, axis]), max(high, y[j, axis])
                offset += wrapped(y[j, axis] - x[partners[j], axis], periods[axis])
            box[1 + 3 * axis] = centre = (low + high) / 2
            box[2 + 3 * axis], box[3 + 3 * axis] = max(high - centre, centre - low), offset / (stop - start)
            squared += box[3 + 3 * axis] ** 2
        for axis in range(y.shape[1]):
            box[3 + 3 * axis] *= p * to_cost(squared, p) / squared
            margin += _ROUNDING * abs(box[3 + 3 * axis]) * box[2 + 3 * axis]
        for j in range(uint64(start), uint64(stop)):
            net = -v[j]
            for axis in range(y.shape[1]):
                net += box[3 + 3 * axis] * (y[j, axis] - box[1 + 3 * axis])
            least = min(least, net)
        box[0] = least - margin

    def bounds(self, boxes: Floats, group: int, row: int) -> Lanes:
        x, _, p, periods = self
        first = group * boxes.shape[1] * WIDTH
        squares = load(boxes, first) * 0.0 + _TINY
        for axis in range(x.shape[1]):
            offsets = _offsets(boxes, first + (1 + 3 * axis) * WIDTH, x[uint64(row), axis], periods[axis])
            squares += offsets * offsets
        costs = _to_costs(squares, p)
        bounds, rates = load(boxes, first) + (1 - _ROUNDING) * costs, p * costs / squares
        for axis in range(x.shape[1]):
            at = first + (1 + 3 * axis) * WIDTH
            offsets, half = _offsets(boxes, at, x[uint64(row), axis], periods[axis]), load(boxes, at + WIDTH)
            bounds = bounds - magnitude(rates * offsets - load(boxes, at + 2 * WIDTH)) * half
            if periods[axis]:
                # Past half a period the offset shrinks again.
                beyond = maximum(magnitude(offsets) + half - periods[axis] / 2, 0.0)
                bounds = bounds - 2 * rates * magnitude(offsets) * beyond
        return bounds

    def net_costs(self, tiles: Floats, tile: int, row: int) -> Lanes:
        x, _, p, periods = self
        at = tile * tiles.shape[1] * WIDTH
        squares = load(tiles, at) * 0.0
        for axis in range(x.shape[1]):
            offsets = _offsets(tiles, at + (1 + axis) * WIDTH, x[uint64(row), axis], periods[axis])
            squares += offsets * offsets
        return load(tiles, at) + _to_costs(squares, p)
