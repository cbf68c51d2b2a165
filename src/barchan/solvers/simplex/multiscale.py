"""Solving from coarse to fine: each level's plan, split in two, is the start for the next."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats
from barchan.runtime.jit import inline
from barchan.solvers.ground import Ground
from barchan.solvers.kdtree import merge_pairs
from barchan.solvers.simplex.costs import point_costs
from barchan.solvers.simplex.level import solve_level
from barchan.solvers.simplex.plan import Plan, split_rows, transposed

# Levels with fewer columns than this are only split, since pivots would gain less than they cost.
_FEWEST_COLUMNS = 16


@inline
def solve_multiscale(
    x: Floats, a: Floats, y: Floats, b: Floats, ground: Ground | None, stop: Booleans
) -> tuple[Plan, float]:
    """The optimal plan from the fewer points `x` to the more `y`, in k-d order, and `solve_level`'s error."""
    levels = [(x, a, y, b)]
    while len(b) > 1:
        if 2 * len(a) > len(b):
            x, a = merge_pairs(x, a)
        y, b = merge_pairs(y, b)
        levels.append((x, a, y, b))
    origin, zero = np.empty(1, np.uint32), np.empty(2)
    origin[0], zero[0], zero[1] = 0, 0.0, 0.0
    plan, error = Plan(origin, origin, a, zero[:1], zero[1:]), np.inf
    for level in range(len(levels) - 1, -1, -1):
        coarse_x, coarse_y = x, y
        x, a, y, b = levels[level]
        costs = point_costs(x, y, ground)
        if len(y) > len(coarse_y):
            plan = transposed(split_rows(transposed(plan), point_costs(y, coarse_x, ground), b))
        if len(x) > len(coarse_x):
            plan = split_rows(plan, costs, a)
        # Splitting only the columns disturbs a plan so little that every other such level can be left.
        if level and (len(y) < _FEWEST_COLUMNS or (level % 2 and len(x) == len(coarse_x))):
            continue
        plan, error, _ = solve_level(plan, costs, a, b, len(x) // 2 if level else 0, stop)
    return plan, error
