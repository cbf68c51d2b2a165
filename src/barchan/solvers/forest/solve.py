"""The solver's front door."""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError
from barchan.solvers.forest.certificate import certify, read_plan
from barchan.solvers.forest.pricing import shortlist, sweep, true_heights
from barchan.solvers.forest.settle import ISOLATED, bare_forest, settle
from barchan.solvers.solution import Solution

_SCALE = 2.0**300


def solve_unbalanced(
    source_points: Floats, source_masses: Floats, target_points: Floats, target_masses: Floats, kappa: float
) -> Solution:
    """Exact Hellinger-Kantorovich transport between (n, d) and (m, d) points with masses."""
    kappa = float(kappa)
    rows, columns = np.flatnonzero(source_masses), np.flatnonzero(target_masses)
    if len(rows) < len(columns):
        found = solve_unbalanced(target_points, target_masses, source_points, source_masses, kappa)
        return Solution(found[1], found[0], found[2], found[4], found[3], found.cost, found.gap)
    x, a, y, b, n = (
        source_points[rows],
        source_masses[rows],
        target_points[columns],
        target_masses[columns],
        len(rows),
    )
    low, high = np.full(len(source_masses), -ISOLATED), np.full(len(target_masses), ISOLATED)
    plan, cost, gap = (rows[:0], rows[:0], a[:0], a[:0]), a.sum(), 0.0
    if len(b):
        nodes, trees = bare_forest(np.concatenate([a / a.sum(), b / b.sum()]) * _SCALE, n)
        for _ in range(300):
            settle(nodes, trees)
            heights = true_heights(nodes, trees)
            listed, costs = shortlist(x, y, heights[n:], kappa, 4)
            if not sweep(nodes, trees, listed, costs, 5 * len(nodes)):
                break
        heights[:n] = np.maximum(heights[:n], heights[n + listed[:, 0]] - costs[:, 0])
        offset = 0.5 * (np.log(b.sum()) - np.log(a.sum()))
        plan = read_plan(nodes, trees, np.sqrt(a.sum()) * np.sqrt(b.sum()) / _SCALE)
        cost, gap = certify(nodes, trees, plan, heights, np.concatenate([a, b]), offset)
        low[rows], high[columns] = heights[:n] + offset, heights[n:] + offset
    if not gap < 1e-9:
        raise ConvergenceError(f"The Hellinger-Kantorovich solver stopped at a relative gap of {gap:.1e}.")
    low, high = np.maximum(low, -34), np.minimum(high, 34)
    if (empty := target_masses == 0).any() and len(low):
        listed, costs = shortlist(target_points[empty], source_points, -low, kappa, 1)
        high[empty] = np.minimum(low[listed[:, 0]] + costs[:, 0], 34)
    if (empty := source_masses == 0).any() and len(high):
        listed, costs = shortlist(source_points[empty], target_points, high, kappa, 1)
        low[empty] = np.maximum(high[listed[:, 0]] - costs[:, 0], -34)
    return Solution(
        rows[plan[0]],
        columns[plan[1] - n],
        plan[2],
        -(kappa**2) * np.expm1(low),
        -(kappa**2) * np.expm1(-high),
        kappa**2 * cost,
        gap,
    )
