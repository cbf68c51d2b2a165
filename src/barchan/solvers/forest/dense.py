"""Small problems: one kernel, with all the costs in a matrix."""

import math

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import finite_kernel, kernel
from barchan.runtime.lanes import WIDTH
from barchan.solvers.cone import SQUARED_REACH, UNREACHABLE, to_arc_costs
from barchan.solvers.forest.certificate import certify
from barchan.solvers.forest.feasibility import restore_feasibility
from barchan.solvers.forest.pricing import pivot_on_matrix
from barchan.solvers.forest.start import empty_forest, start_from_plan, start_from_potentials
from barchan.solvers.forest.trees import read_potentials
from barchan.solvers.ground import wrapped
from barchan.solvers.solution import Fields
from barchan.solvers.warm_start import c_transform, warm_start

_MOST_ROUNDS = 30
# The warm start's values of epsilon, and the most costs for which it saves more than it takes.
_STAGES, _LARGEST_MATRIX = 4, 4_000_000


@kernel
def solve_dense(
    x: Floats, a: Floats, y: Floats, b: Floats, kappa: float, periods: Floats, start: Integers, stop: Booleans
) -> Fields:
    """Solve for positive masses, from the (2, k) arcs of a forest or, without any, from a warm start."""
    nodes, trees = empty_forest(a, b)
    sources, costs = _costs_within_reach(x, y, 1 / kappa**2, periods, stop)
    start_from_plan(nodes, x, y, 1 / kappa**2, periods, start)
    g = np.zeros(costs.shape[1])
    if not start.size:
        epsilon, supply = _first_epsilon(costs, len(b)), np.empty(len(sources))
        for row in range(len(sources)):
            supply[row] = a[sources[row]]
        warm_start(costs, supply, b, g, epsilon, _STAGES if epsilon > 1e-12 else 0, 1.0)
        start_from_potentials(nodes, len(a), sources, costs, g)
    restore_feasibility(nodes, trees)
    for _ in range(_MOST_ROUNDS):
        if stop[0] or not pivot_on_matrix(nodes, trees, len(a), sources, costs, g):
            break
        restore_feasibility(nodes, trees)
    feasible = read_potentials(nodes, trees)
    for j in range(len(b)):
        g[j] = feasible[len(a) + j]
    for row in range(len(sources)):
        feasible[sources[row]] = min(feasible[sources[row]], c_transform(costs, row, g))
    return certify(nodes, trees, feasible, a, b, kappa)


@finite_kernel
def _first_epsilon(costs: Floats, targets: int) -> float:
    """A share of the typical cost. Zero if so few arcs are within reach that the pivots are quick anyway."""
    pairs, within, typical = len(costs) * targets, 0, 0.0
    for row in range(len(costs) if pairs <= _LARGEST_MATRIX else 0):
        for j in range(costs.shape[1]):
            within += costs[row, j] < UNREACHABLE
            typical += min(costs[row, j], 1.0) if j < targets else 0.0
    return 0.28 * typical / pairs if 6 * within > pairs else 0.0


@finite_kernel
def _costs_within_reach(
    x: Floats, y: Floats, scale: float, periods: Floats, stop: Booleans
) -> tuple[Integers, Floats]:
    """The sources that reach any target, and their rows of costs, padded as unreachable to whole lanes.

    Their order is shuffled: on a grid, arcs from neighbouring points would undo each other's pivots.
    """
    (n, ndim), m = x.shape, -(-len(y) // WIDTH) * WIDTH
    axes, padding = np.zeros((ndim, m)), np.empty(m)
    for j in range(m):
        padding[j] = 0.0 if j < len(y) else 2 * SQUARED_REACH
        for axis in range(ndim if j < len(y) else 0):
            axes[axis, j] = y[j, axis]
    stride = int(0.382 * n) + 1
    while math.gcd(stride, n) > 1:
        stride += 1
    sources, costs, count, i = np.empty(n, np.int64), np.empty((n, m)), 0, 0
    for _ in range(n):
        if stop[0]:
            break
        i = i + stride - (n if i + stride >= n else 0)
        line, within = costs[count], False
        for j in range(m):
            line[j] = padding[j]
        for axis in range(ndim):
            coordinate, period = x[i, axis], periods[axis]
            for j in range(m):
                line[j] += scale * wrapped(coordinate - axes[axis, j], period) ** 2
        for j in range(m):
            within |= line[j] < SQUARED_REACH
        sources[count] = i
        count += within
    to_arc_costs(costs[:count].reshape(-1))
    return sources[:count], costs[:count]
