"""Transport on a line, where the optimal plan keeps the points in order."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel, step
from barchan.solvers.ground import to_cost
from barchan.solvers.indices import int64
from barchan.solvers.simplex.plan import ROUNDING
from barchan.solvers.solution import Fields, Solution


@step
def _sweep(a: Floats, b: Floats, i: int, j: int, goal: int, way: int, rows: Integers, flows: Floats) -> int:
    """Match the mass left in `a` and `b` from the corner (i, j) until row `goal`. Returns the column reached.

    This is the north-west corner rule. Its arc from row i to column j is number i + j.
    """
    while i != goal:
        rows[i + j], flows[i + j] = i, min(a[i], b[j])
        a[i] -= flows[i + j]
        b[j] -= flows[i + j]
        i, j = (i + way, j) if a[i] == 0 else (i, j + way)
    return j


@kernel
def _monotone_plan(
    sources: Floats,
    supply: Floats,
    by_row: Integers,
    targets: Floats,
    demand: Floats,
    by_column: Integers,
    p: float,
) -> Fields:
    n, m = len(supply), len(demand)
    a, b, u, v = np.empty(n), np.empty(m), np.empty(n), np.empty(m)
    heaviest, a_total, b_total = 0, 0.0, 0.0
    for i in range(n):
        a[i] = supply[by_row[i]]
        heaviest, a_total = i if a[i] > a[heaviest] else heaviest, a_total + supply[i]
    for j in range(m):
        b_total += demand[j]
    for j in range(m):
        b[j] = demand[by_column[j]] * (a_total / b_total)
    # Both sweeps end at the heaviest row, which takes their rounding, so light tails are met exactly.
    arc_rows, flows = np.empty(n + m - 1, np.int64), np.empty(n + m - 1)
    low = _sweep(a, b, int64(0), int64(0), heaviest, int64(1), arc_rows, flows)
    high = _sweep(a, b, n - 1, m - 1, heaviest, int64(-1), arc_rows, flows)
    for j in range(low, high + 1):
        arc_rows[heaviest + j], flows[heaviest + j] = heaviest, b[j]
    # Potentials spread outwards from there too, so that a far point with little mass costs no digits.
    middle, costs = heaviest + low, np.empty(n + m - 1)
    u[by_row[heaviest]] = 0.0
    for way, end in ((1, n + m - 1), (-1, -1)):
        for k in range(middle, end, way):
            row, column = by_row[arc_rows[k]], by_column[k - arc_rows[k]]
            costs[k] = to_cost((sources[row, 0] - targets[column, 0]) ** 2, p)
            if k == middle or arc_rows[k] == arc_rows[k - way]:
                v[column] = costs[k] - u[row]
            else:
                u[row] = costs[k] - v[column]
    rows, columns, count = np.empty(n + m - 1, np.int64), np.empty(n + m - 1, np.int64), 0
    cost = excess = 0.0
    for k in range(n + m - 1):
        row, column = by_row[arc_rows[k]], by_column[k - arc_rows[k]]
        if flows[k] > ROUNDING * min(supply[row], demand[column]):
            cost, excess = cost + flows[k] * costs[k], excess + flows[k] * (costs[k] - (u[row] + v[column]))
            rows[count], columns[count], flows[count], count = row, column, flows[k], count + 1
    # The order proves the plan optimal, so the gap says only how well the potentials are rounded.
    gap = min(abs(excess) / cost, 1.0) if cost else 0.0
    return rows[:count], columns[:count], flows[:count], u, v, cost, gap


def solve_line(sources: Floats, supply: Floats, targets: Floats, demand: Floats, p: float) -> Solution:
    """The optimal plan between (n, 1) and (m, 1) points, for the cost |x - y|^p."""
    by_row, by_column = sources[:, 0].argsort(), targets[:, 0].argsort()
    return Solution(*_monotone_plan(sources, supply, by_row, targets, demand, by_column, p))
