"""Small problems: one kernel, with all the costs in a matrix."""

import math

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import finite_kernel, kernel
from barchan.runtime.lanes import WIDTH
from barchan.solvers.cone import SQUARED_REACH, to_arc_costs
from barchan.solvers.forest.certificate import Certified, certify
from barchan.solvers.forest.guess import guess_potentials
from barchan.solvers.forest.pricing import least_score, sweep_matrix
from barchan.solvers.forest.settle import settle
from barchan.solvers.forest.start import bare_forest, plant_best, plant_plan
from barchan.solvers.forest.trees import read_potentials

_MOST_ROUNDS = 30


@kernel
def solve_dense(
    x: Floats, a: Floats, y: Floats, b: Floats, kappa: float, start: Integers, stop: Booleans
) -> Certified:
    """Solve for positive masses, from the (2, k) arcs of a forest or, without any, from a guess."""
    nodes, trees = bare_forest(a, b)
    sources, costs = _costs_within_reach(x, y, 1 / kappa**2, stop)
    plant_plan(nodes, x, y, 1 / kappa**2, start)
    theirs = np.zeros(costs.shape[1])
    if not start.size:
        guess_potentials(costs, sources, a, b, theirs)
        plant_best(nodes, len(a), sources, costs, theirs)
    settle(nodes, trees)
    for _ in range(_MOST_ROUNDS):
        if stop[0] or not sweep_matrix(nodes, trees, len(a), sources, costs, theirs):
            break
        settle(nodes, trees)
    feasible = read_potentials(nodes, trees)
    for j in range(len(b)):
        theirs[j] = feasible[len(a) + j]
    for row in range(len(sources)):
        feasible[sources[row]] = min(feasible[sources[row]], least_score(costs, row, theirs))
    return certify(nodes, trees, feasible, a, b, kappa)


@finite_kernel
def _costs_within_reach(x: Floats, y: Floats, scale: float, stop: Booleans) -> tuple[Integers, Floats]:
    """The sources that reach any target, and their rows of costs, padded as unreachable to whole lanes.

    They come in a scattered order: on a grid, arcs from neighbouring points would undo each other's pivots.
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
            coordinate = x[i, axis]
            for j in range(m):
                line[j] += scale * (coordinate - axes[axis, j]) ** 2
        for j in range(m):
            within |= line[j] < SQUARED_REACH
        sources[count] = i
        count += within
    to_arc_costs(costs[:count].reshape(-1))
    return sources[:count], costs[:count]
