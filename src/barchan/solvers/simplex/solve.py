"""The solver's front door."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats
from barchan.solvers.interrupt import run_interruptibly
from barchan.solvers.kdtree import halve, kd_order
from barchan.solvers.simplex.basis import harvest, plant
from barchan.solvers.simplex.pivots import Arcs, optimise
from barchan.solvers.simplex.plan import Plan, split_rows
from barchan.solvers.simplex.search import cheapest
from barchan.solvers.solution import Solution


def _flip(plan: Plan) -> Plan:
    return Plan(plan.columns, plan.rows, plan.flows, plan.column_potential, plan.row_potential)


def _improve(plan: Plan, x: Floats, y: Floats, stop: Booleans) -> Plan:
    n, basis = len(x), plant(plan, x, y)
    while not stop[0]:
        plan = harvest(basis, n)
        best, least = cheapest(x, y, plan.column_potential, 8)
        if (plan.row_potential - least).max() < 1e-12 * (1 + np.abs(basis.height).max()):
            break
        rows, columns = np.repeat(np.arange(n, dtype=np.uint32), best.shape[1]), best.ravel()
        costs = np.square(x[rows] - y[columns]).sum(axis=1)
        optimise(basis, Arcs(rows, columns + np.uint32(n), costs), n, 1.0, 64, stop)
    return plan


def _descend(x: Floats, a: Floats, y: Floats, b: Floats, stop: Booleans) -> Plan:
    if len(a) == len(b) == 1:
        return Plan(np.zeros(1, np.uint32), np.zeros(1, np.uint32), a, np.square(x - y).sum(1), np.zeros(1))
    if len(a) >= len(b):
        plan = split_rows(_descend(*halve(x, a), y, b, stop), x, a, y)
    else:
        plan = _flip(split_rows(_flip(_descend(x, a, *halve(y, b), stop)), y, b, x))
    return plan if x.shape[1] == 0 else _improve(plan, x, y, stop)


def solve_balanced(
    source_points: Floats, source_masses: Floats, target_points: Floats, target_masses: Floats
) -> Solution:
    """The optimal plan between (n, d) and (m, d) points whose masses have equal totals."""
    sides = []
    for points, masses in ((source_points, source_masses), (target_points, target_masses)):
        points, masses = np.asarray(points, float), np.asarray(masses, float)
        live = np.flatnonzero(masses > 0)
        centre = masses @ points / masses.sum()
        sides.append((points - centre, masses, live[kd_order(points[live] - centre)], centre))
    (x, a, i, p), (y, b, j, q) = sides
    unit = max(np.abs(x[i]).max(), np.abs(y[j]).max()) or 1.0
    plan = run_interruptibly(_descend, x[i] / unit, a[i], y[j] / unit, b[j], long=False)
    u = cheapest(x, y[j], plan.column_potential * unit**2, 1)[1]
    v = cheapest(y, x, u, 1)[1]
    u, v = u + 2 * x @ (p - q) + (p - q) @ (p - q), v - 2 * y @ (p - q)
    rows, columns = i[plan.rows], j[plan.columns]
    cost = float(plan.flows @ np.square(source_points[rows] - target_points[columns]).sum(axis=1))
    return Solution(rows, columns, plan.flows, u, v, cost, float(cost - a @ u - b @ v) / cost if cost else 0.0)
