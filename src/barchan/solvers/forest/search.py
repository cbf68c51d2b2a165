"""Finding each point's best partners in a k-d tree, without visiting every pair.

A partner's score is the arc's cost less the partner's potential. An arc is violated if its score is below
the point's own potential.
"""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import finite_kernel, inline
from barchan.solvers.cone import SQUARED_REACH, UNREACHABLE, arc_cost
from barchan.solvers.kdtree import squared_distance

_LEAF = 8
# Even if the tree prunes nothing, Ctrl-C is heard between calls of this size.
_PAIRS_PER_CALL = 2**28
# A cell is a box, and over it a plane that no potential exceeds: these for each axis, then the plane's level.
_LOW, _HIGH, _SLOPE = 0, 1, 2


class Shortlists(NamedTuple):
    """For each point, a few partners on the other side and the costs of the arcs to them."""

    partners: Integers
    costs: Floats

    @classmethod
    def empty(cls, count: int, width: int) -> "Shortlists":
        return cls(np.zeros((count, width), np.uint32), np.full((count, width), UNREACHABLE))

    def of(self, chosen: slice) -> "Shortlists":
        """A view of some points' lists."""
        return Shortlists(self.partners[chosen], self.costs[chosen])

    def improve(
        self, points: Floats, others: Floats, potentials: Floats, kappa: float, ceilings: Floats | None = None
    ) -> Floats:
        """Let in any better partner that scores below a point's ceiling, and return each point's best score.

        The lists end up in order of score. The search is quick if `others` are in k-d order.
        """
        cells = _summarise(others, potentials)
        ceilings = np.full(len(points), UNREACHABLE) if ceilings is None else ceilings
        step = _PAIRS_PER_CALL // others.size + 1
        for start in range(0, len(points), step):
            part = slice(start, start + step)
            _improve(points[part], ceilings[part], *self.of(part), others, potentials, cells, 1 / kappa**2)
        return self.costs[:, 0] - potentials[self.partners[:, 0]]


@finite_kernel
def _summarise(points: Floats, potentials: Floats) -> Floats:
    """The cells of the tree, with the halves of cell c at 2c and 2c + 1. `kd_order` makes them compact."""
    count, ndim = points.shape
    first, width = 1, _LEAF
    while first * _LEAF < count:
        first *= 2
    cells = np.zeros((2 * first, 3 * ndim + 1))
    while first:
        for cell in range(first, 2 * first):
            start = min((cell - first) * width, count)
            _describe(points, potentials, start, min(start + width, count), cells[cell])
        first, width = first // 2, 2 * width
    return cells


@finite_kernel
def _describe(points: Floats, potentials: Floats, start: int, stop: int, cell: Floats) -> None:
    ndim = points.shape[1]
    cell[-1] = -UNREACHABLE
    for axis in range(ndim if start < stop else 0):
        origin = low = high = points[start, axis]
        total = squares = rises = products = 0.0
        for j in range(start, stop):
            low, high = min(low, points[j, axis]), max(high, points[j, axis])
            along, rise = points[j, axis] - origin, potentials[j] - potentials[start]
            total, squares, rises, products = (
                total + along,
                squares + along**2,
                rises + rise,
                products + along * rise,
            )
        cell[3 * axis + _LOW], cell[3 * axis + _HIGH] = low, high
        spread = squares - total**2 / (stop - start)
        if spread > 0:
            cell[3 * axis + _SLOPE] = (products - total * rises / (stop - start)) / spread
    highest = excess = -UNREACHABLE
    for j in range(start, stop):
        level = potentials[j]
        for axis in range(ndim):
            level -= cell[3 * axis + _SLOPE] * (points[j, axis] - cell[3 * axis + _LOW])
        cell[-1], highest = max(cell[-1], level), max(highest, potentials[j])
    # Where the potentials are rough, a level plane is the better bound.
    excess = cell[-1] - highest
    for axis in range(ndim):
        excess += 0.5 * cell[3 * axis + _SLOPE] * (cell[3 * axis + _HIGH] - cell[3 * axis + _LOW])
    if excess > 0:
        cell[-1] = highest
        for axis in range(ndim):
            cell[3 * axis + _SLOPE] = 0.0


@inline
def _least_cost(squared: float) -> float:
    """The first terms of `arc_cost`, whose series has none that is negative."""
    return squared * (1 + squared * (1 / 6 + squared * (2 / 45 + squared * (17 / 1260))))


@inline
def _least_score(cells: Floats, cell: int, points: Floats, i: int, scale: float) -> float:
    """A bound on the scores in a cell. The cost is convex in the squared length, so a tangent is below it."""
    near = 0.0
    for axis in range(points.shape[1]):
        x = points[i, axis]
        near += max(cells[cell, 3 * axis + _LOW] - x, x - cells[cell, 3 * axis + _HIGH], 0.0) ** 2
    near *= scale
    if near >= SQUARED_REACH:
        return UNREACHABLE
    rate = 1 + near * (1 / 3 + near * (2 / 15 + near * (17 / 315)))
    bound, curvature = _least_cost(near) - rate * near - cells[cell, -1], rate * scale
    for axis in range(points.shape[1]):
        x, slope = points[i, axis], cells[cell, 3 * axis + _SLOPE]
        low, high = cells[cell, 3 * axis + _LOW] - x, cells[cell, 3 * axis + _HIGH] - x
        step = min(max(slope * (0.5 / curvature), low), high)
        bound += curvature * step * step - slope * (step - low)
    return bound


@inline
def _insert(
    scores: Floats, partners: Integers, costs: Floats, i: int, k: int, score: float, j: int, cost: float
) -> None:
    """Put an arc in row `i` of the lists, in order of score, at place `k` or before."""
    while k and score < scores[k - 1]:
        scores[k], partners[i, k], costs[i, k] = scores[k - 1], partners[i, k - 1], costs[i, k - 1]
        k -= 1
    scores[k], partners[i, k], costs[i, k] = score, j, cost


@finite_kernel
def _improve(
    points: Floats,
    ceilings: Floats,
    partners: Integers,
    costs: Floats,
    others: Floats,
    potentials: Floats,
    cells: Floats,
    scale: float,
) -> None:
    width, leaves = partners.shape[1], len(cells) // 2
    scores, waiting, bounds = np.empty(width), np.empty(64, np.uint64), np.empty(64)
    for i in range(len(points)):
        for k in range(width):
            _insert(
                scores,
                partners,
                costs,
                i,
                k,
                costs[i, k] - potentials[partners[i, k]],
                partners[i, k],
                costs[i, k],
            )
        limit = min(scores[width - 1], ceilings[i], UNREACHABLE / 2)
        waiting[0], bounds[0], depth = 1, -UNREACHABLE, 1
        while depth:
            depth -= 1
            cell = waiting[depth]
            if bounds[depth] >= limit:
                continue
            if cell < leaves:
                first, second = cell + cell, cell + cell + np.uint64(1)
                one, two = (
                    _least_score(cells, first, points, i, scale),
                    _least_score(cells, second, points, i, scale),
                )
                # The more promising half goes on top, so that the limit falls early.
                waiting[depth], waiting[depth + 1] = (second, first) if one < two else (first, second)
                bounds[depth], bounds[depth + 1] = max(one, two), min(one, two)
                depth += 2
                continue
            start = (np.int64(cell) - leaves) * _LEAF
            for j in range(np.uint64(start), np.uint64(min(start + _LEAF, len(others)))):
                squared = scale * squared_distance(points, i, others, j)
                if _least_cost(squared) - potentials[j] < limit:
                    cost = arc_cost(min(squared, SQUARED_REACH))
                    listed = False
                    for k in range(width):
                        listed |= (partners[i, k] == j) & (costs[i, k] < UNREACHABLE)
                    if cost - potentials[j] < limit and not listed:
                        _insert(scores, partners, costs, i, width - 1, cost - potentials[j], j, cost)
                        limit = min(limit, scores[width - 1])
