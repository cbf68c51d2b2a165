"""Certifying a plan whose potentials are so large, beside its cost, that their rounding hides the optimum.

A far point does that, as does a huge entry in a matrix, or two measures that are nearly the same.
"""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.errors import ConvergenceError
from barchan.runtime.jit import kernel
from barchan.solvers.interrupt import run_interruptibly
from barchan.solvers.simplex.candidates import OVERSHOOT
from barchan.solvers.simplex.costs import Costs
from barchan.solvers.simplex.level import solve_level
from barchan.solvers.simplex.matrix import LARGEST_MATRIX, dense_matrix
from barchan.solvers.simplex.pivots import PRECISION, Arcs
from barchan.solvers.simplex.plan import ROUNDING, Plan, evaluate
from barchan.solvers.simplex.search import shortlist
from barchan.solvers.solution import LARGEST_GAP, Solution

# Each restart gains some twelve digits, if it gains any.
_MOST_RESTARTS = 8
# From this many arcs on, a restart may take long enough for someone to press Ctrl-C.
_LONG = 4000
# A flow that is rounding beside the total mass is dropped, unless it is this share of a mass at its ends.
_LARGEST_DROPPED = 1e-10
# A plan whose gap is larger than this is no answer.
_USELESS_GAP = 1e-6
_UNPROVED = (
    "Rounding errors keep the exact solver from proving its plan optimal. The costs differ by too many "
    "orders of magnitude: remove far points, or forbid the dearest pairs with inf."
)


def refine(start: Solution, costs: Costs, a: Floats, b: Floats, non_negative: bool = True) -> Solution:
    """The optimal plan for positive masses, from one that is nearly so. Its gap allows for rounding."""
    if start.gap == np.inf:
        raise ConvergenceError(_UNPROVED)
    plan, error, parent, (cost, size) = _restart(start, costs, a, b)
    if size == 0 and non_negative:
        error = 0.0
    if LARGEST_GAP * size < error < np.inf and _is_clear_of_rounding(plan, costs, parent, size / a.sum()):
        error = LARGEST_GAP / 2 * size
    if LARGEST_GAP * size < error < np.inf and len(a) * len(b) <= LARGEST_MATRIX:
        # Iterative refinement: the reduced costs have the same optimal plan, and tiny potentials.
        u, v = plan[3:]
        reduced = dense_matrix(_reduced_costs(costs, u, v))
        plan, error, _, _ = _restart(plan, reduced, a, b, size)
        plan = plan._replace(row_potential=u + plan[3], column_potential=v + plan[4])
        cost, size = _evaluate(plan, costs)
    if error > _USELESS_GAP * size:
        raise ConvergenceError(_UNPROVED)
    rows, columns = plan.rows.astype(np.int64), plan.columns.astype(np.int64)
    return Solution(rows, columns, *plan[2:], cost, error / size if error else 0.0)


def _restart(
    start: Plan | Solution, costs: Costs, a: Floats, b: Floats, size: float = 0.0
) -> tuple[Plan, float, Integers, tuple[float, float]]:
    """Pivot from a plan and zero potentials, until the bound on the error is small or stops falling.

    Arcs without flow make potentials as large as their costs. Here potentials grow only as far as they must.
    Returns the plan, that bound, the basis's parents and the plan's costs, which `size` may stand in for.
    """
    (rows, columns, flows), total, error = start[:3], a.sum(), np.inf
    for _ in range(_MOST_RESTARTS):
        kept = flows > np.minimum(ROUNDING * total, _LARGEST_DROPPED * np.minimum(a[rows], b[columns]))
        ends, previous = (rows[kept].astype(np.uint32), columns[kept].astype(np.uint32)), error
        plan = Plan(*ends, flows[kept], np.zeros(len(a)), np.zeros(len(b)))
        plan, error, parent = run_interruptibly(_solve_level, plan, costs, a, b, long=len(flows) > _LONG)
        (rows, columns, flows), error, sums = plan[:3], error * total, _evaluate(plan, costs)
        if not LARGEST_GAP * (size or sums[1]) < error < previous / 2:
            break
    return plan, error, parent, sums


@kernel
def _solve_level(
    plan: Plan, costs: Costs, a: Floats, b: Floats, stop: Booleans
) -> tuple[Plan, float, Integers]:
    return solve_level(plan, costs, a, b, 0, stop)


@kernel
def _evaluate(plan: Plan, costs: Costs) -> tuple[float, float]:
    return evaluate(plan.rows, plan.columns, plan.flows, costs)


@kernel
def _reduced_costs(costs: Costs, u: Floats, v: Floats) -> Floats:
    """(n, m) each cost less its potentials, with the first subtraction's rounding error carried along."""
    reduced = np.empty((len(u), len(v)))
    for i in range(len(u)):
        for j in range(len(v)):
            cost = costs.between(i, j)
            rest = cost - u[i]
            taken = rest - cost
            reduced[i, j] = (rest - v[j]) + ((cost - (rest - taken)) - (u[i] + taken))
    return reduced


def _is_clear_of_rounding(plan: Plan, costs: Costs, parent: Integers, mean_cost: float) -> bool:
    """Whether no rounding of the potentials could make an arc outside the basis worth using.

    Each may fall short by a small share of its own cost and of the mean cost, which bounds the gap by twice
    that share. Arcs that cost nothing join repeated points, between which any flow is as good as another.
    """
    share, n = LARGEST_GAP / 4, len(plan.row_potential)
    rounding = PRECISION / 4 * max(np.abs(potential).max() for potential in plan[3:])
    u, v = ((potential + rounding - share * mean_cost / 2) / (1 + share) for potential in plan[3:])
    quota = 16
    room = OVERSHOOT * quota * n
    arcs = Arcs(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room))
    count = shortlist(parent, costs, u, v, np.full(n, quota, np.uint32), True, arcs, 0, np.zeros(1, np.bool_))
    return not arcs.costs[:count].any()
