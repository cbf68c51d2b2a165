"""Net costs from one point to many, a tile at a time, and bounds that rule out whole cells of tiles.

An arc's net cost is its cost less the potential at its far end. Points in k-d order fall into tiles, tiles
into cells, and cells into larger cells, always by as many as one vector loop handles.
"""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import finite_kernel, inline, step
from barchan.runtime.lanes import WIDTH, less, load
from barchan.solvers.cone import SQUARED_REACH, UNREACHABLE, arc_cost
from barchan.solvers.ground import wrapped

TILE = 2 * WIDTH

# A part is a box, and over it a plane that no potential exceeds: these for each axis, then the intercept.
_LOW, _HIGH, _SLOPE = 0, 1, 2


class Cells(NamedTuple):
    """One side's points and potentials. Padding has an unreachable net cost."""

    tiles: Floats  # (tiles, axes + 1, TILE): coordinates, then the potential
    parts: Floats  # (cells, 3 axes + 1, TILE): the tiles or smaller cells in each cell
    firsts: Integers  # where the cells of each size start, from the smallest to the one that holds all


def build_cells(points: Floats, potentials: Floats) -> Cells:
    """The cells of (n, d) points, which are compact if the points are in k-d order."""
    count, ndim = points.shape
    counts = [-(-count // TILE), -(-count // TILE**2)]
    while counts[-1] > 1:
        counts.append(-(-counts[-1] // TILE))
    tiles, parts = np.zeros((counts[0], ndim + 1, TILE)), np.zeros((sum(counts[1:]), 3 * ndim + 1, TILE))
    tiles[:, -1] = parts[:, -1] = -UNREACHABLE
    cells = Cells(tiles, parts, np.cumsum([0, *counts[1:-1]]))
    _fill(*cells, points, potentials)
    return cells


@finite_kernel
def _fill(tiles: Floats, parts: Floats, firsts: Integers, points: Floats, potentials: Floats) -> None:
    for j in range(len(points)):
        tiles[j // TILE, -1, j % TILE] = potentials[j]
        for axis in range(points.shape[1]):
            tiles[j // TILE, axis, j % TILE] = points[j, axis]
    size = TILE
    for first in firsts:
        for part in range(-(-len(points) // size)):
            run = slice(part * size, (part + 1) * size)
            _describe(points[run], potentials[run], parts[first + part // TILE, :, part % TILE])
        size *= TILE


@inline
def _describe(points: Floats, potentials: Floats, part: Floats) -> None:
    count, ndim = points.shape
    tilt = 0.0
    for axis in range(ndim):
        origin = low = high = points[0, axis]
        total = squares = rises = products = 0.0
        for j in range(count):
            low, high = min(low, points[j, axis]), max(high, points[j, axis])
            along, rise = points[j, axis] - origin, potentials[j] - potentials[0]
            total, squares = total + along, squares + along**2
            rises, products = rises + rise, products + along * rise
        spread = squares - total**2 / count
        slope = (products - total * rises / count) / spread if spread > 0 else 0.0
        part[3 * axis + _LOW], part[3 * axis + _HIGH], part[3 * axis + _SLOPE] = low, high, slope
        tilt += 0.5 * slope * (high - low)
    corner = highest = -UNREACHABLE
    for j in range(count):
        level = potentials[j]
        for axis in range(ndim):
            level -= part[3 * axis + _SLOPE] * (points[j, axis] - part[3 * axis + _LOW])
        corner, highest = max(corner, level), max(highest, potentials[j])
    # Where the potentials are rough, a horizontal plane is the better bound.
    rough = corner + tilt > highest
    part[-1] = highest if rough else corner
    for axis in range(ndim if rough else 0):
        part[3 * axis + _SLOPE] = 0.0


@step
def below(values: Floats, limit: float) -> int:
    """An integer whose bit k says whether `values[k] < limit`, for one tile of values."""
    return less(load(values, 0), limit) | less(load(values, WIDTH), limit) << WIDTH


@inline
def bound(
    parts: Floats, cell: int, point: Floats, scale: float, periods: Floats, bounds: Floats, rates: Floats
) -> None:
    """Fill `bounds` with a lower bound on the net costs in each part of a cell. `scale` is 1 / kappa^2.

    The cost is convex in the squared length, so its tangent at the nearest point of a box lies below it.
    """
    for at in range(TILE):
        bounds[at] = 0.0
    for axis in range(len(point)):
        x, row, period = point[axis], 3 * axis, periods[axis]
        for at in range(TILE):
            low, high = _offsets(parts[cell, row + _LOW, at] - x, parts[cell, row + _HIGH, at] - x, period)
            bounds[at] += max(low, -high, 0.0) ** 2
    for at in range(TILE):
        near = min(scale * bounds[at], SQUARED_REACH)
        # These use the first terms of the cost's series, which has none that is negative.
        rates[at] = scale * (1 + near * (1 / 3 + near * (2 / 15 + near * (17 / 315))))
        intercept = -near * near * (1 / 6 + near * (4 / 45 + near * (17 / 420)))
        bounds[at] = (intercept if near < SQUARED_REACH else UNREACHABLE) - parts[cell, 3 * len(point), at]
    for axis in range(len(point)):
        x, row, period = point[axis], 3 * axis, periods[axis]
        for at in range(TILE):
            low, high = _offsets(parts[cell, row + _LOW, at] - x, parts[cell, row + _HIGH, at] - x, period)
            slope, farthest = parts[cell, row + _SLOPE, at], max(-low, high)
            best = min(max(0.5 * slope / rates[at], low), high)
            bounds[at] += rates[at] * best * best - slope * (best - low)
            if period:  # past half a period, an offset is shorter the other way round
                bounds[at] -= rates[at] * max(farthest**2 - max(period - farthest, 0.0) ** 2, 0.0)


@inline
def _offsets(low: float, high: float, period: float) -> tuple[float, float]:
    """The offsets of a box's two sides, moved by whole periods to where its centre is nearest."""
    shift = period * np.rint((low + high) * (0.5 / period)) if period else 0.0
    return low - shift, high - shift


@inline
def net_costs(
    tiles: Floats, tile: int, point: Floats, scale: float, periods: Floats, net: Floats, costs: Floats
) -> None:
    """Fill `net` and `costs` for the arcs from a point to a tile."""
    for at in range(TILE):
        costs[at] = 0.0
    for axis in range(len(point)):
        x, period = point[axis], periods[axis]
        for at in range(TILE):
            costs[at] += wrapped(x - tiles[tile, axis, at], period) ** 2
    for at in range(TILE):
        cost = arc_cost(min(scale * costs[at], SQUARED_REACH))
        costs[at], net[at] = cost, cost - tiles[tile, len(point), at]
