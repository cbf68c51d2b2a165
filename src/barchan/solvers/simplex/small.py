"""Transport between clouds through their matrix of costs, which is quickest for small ones.

This also serves the energy mover's distance, in which an extra point makes up the lighter side's total.
"""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.jit import inline, kernel
from barchan.solvers.ground import OVERFLOW, Ground, fill_costs
from barchan.solvers.simplex.clouds import fill_massless
from barchan.solvers.simplex.matrices import solve_matrix
from barchan.solvers.solution import Fields, Solution

# The matrix then takes 800 MB.
_MOST_PAIRS = 10**8


def solve_by_matrix(
    x: Floats, a: Floats, y: Floats, b: Floats, ground: Ground, radius: float = 0.0
) -> Solution:
    """The optimal plan between (n, d) and (m, d) points.

    With a `radius`, costs are divided by it, and the totals may differ: the excess stays where it is, at a
    cost of 1 for a unit of mass.
    """
    if len(a) > len(b):
        return solve_by_matrix(y, b, x, a, ground, radius).transposed()
    n, m = np.count_nonzero(a), np.count_nonzero(b)
    if n * m > _MOST_PAIRS:
        raise InputError(
            f"The measures may make {_MOST_PAIRS:,} pairs of points with mass, but these make {n:,} x {m:,}. "
            "Use fewer points."
        )
    if not n + m:
        none = np.zeros(0, np.int64)
        return Solution(none, none, np.zeros(0), np.zeros(len(a)), np.zeros(len(b)), 0.0, 0.0)
    costs, supply, demand, i, j = matrix_problem(x, a, y, b, *ground, radius)
    if not costs.max() < np.inf:
        raise InputError(OVERFLOW)
    return Solution(*from_matrix(solve_matrix(supply, demand, costs)[:], i, a, j, b))


@inline
def _support(points: Floats, masses: Floats) -> tuple[Floats, Floats, Integers, float]:
    """The points with mass, their masses with room for one more, their indices, and their total."""
    kept, weights = np.empty(points.shape), np.empty(len(masses) + 1)
    indices, count, total = np.empty(len(masses), np.int64), 0, 0.0
    for k in range(len(masses)):
        for axis in range(points.shape[1]):
            kept[count, axis] = points[k, axis]
        indices[count], weights[count] = k, masses[k]
        count, total = count + (masses[k] > 0), total + masses[k]
    return kept[:count], weights, indices[:count], total


@kernel
def matrix_problem(
    x: Floats, a: Floats, y: Floats, b: Floats, p: float, periods: Floats, radius: float
) -> tuple[Floats, Floats, Floats, Integers, Integers]:
    """The costs and masses of the points that have mass and of any extra point, and those points' indices."""
    x, supply, i, sent = _support(x, a)
    y, demand, j, received = _support(y, b)
    supply[len(i)], demand[len(j)] = received - sent, sent - received
    n, m = len(i) + (radius > 0 and sent < received), len(j) + (radius > 0 and received < sent)
    costs = np.empty((n, m))
    fill_costs(x, y, p, periods, costs)
    for row in range(n if radius else 0):
        filled = len(j) if row < len(i) else 0
        for column in range(m):
            costs[row, column] = costs[row, column] * (1 / radius) if column < filled else 1.0
    return costs, supply[:n], demand[:m], i, j


@kernel
def from_matrix(found: Fields, i: Integers, a: Floats, j: Integers, b: Floats) -> Fields:
    """The solution of a `matrix_problem`, in terms of the points that were given."""
    rows, columns, flows, f, g, cost, gap = found
    count = 0
    for arc in range(len(flows)):
        if rows[arc] < len(i) and columns[arc] < len(j):
            rows[count], columns[count], flows[count] = i[rows[arc]], j[columns[arc]], flows[arc]
            count += 1
    # With the extra point's potential at zero, the others alone give the dual value.
    shift = f[-1] if len(f) > len(i) else -g[-1] if len(g) > len(j) else 0.0
    u, v = np.empty(len(a)), np.empty(len(b))
    for k in range(len(i)):
        u[i[k]] = f[k] - shift
    for k in range(len(j)):
        v[j[k]] = g[k] + shift
    fill_massless(u, a, v, b)
    return rows[:count], columns[:count], flows[:count], u, v, cost, gap
