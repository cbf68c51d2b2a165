"""Column generation: pivot on a shortlist of arcs, search all arcs for violated ones, and repeat."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import inline, step
from barchan.solvers.indices import int64
from barchan.solvers.simplex.basis import build_basis, extract_plan, recompute_potentials
from barchan.solvers.simplex.candidates import OVERSHOOT
from barchan.solvers.simplex.costs import Costs
from barchan.solvers.simplex.pivots import PRECISION, Arcs, optimise
from barchan.solvers.simplex.plan import Plan
from barchan.solvers.simplex.search import shortlist

# A row with arcs to k columns lists this many arcs times the root of k: about their perimeter.
_QUOTA = 7.0
_STRICT_ROUNDS = 60
_MOST_ROUNDS = 1000
# The search lets each end of an arc be off by 4 PRECISION of its potential and of their typical size. Summed
# over the mass, that is 16 PRECISION of the typical size; the rest covers the rounding of the sums.
_TOLERANCE = 20 * PRECISION


@step
def _subtract_tolerance(potential: Floats, scale: float, slack: Floats) -> None:
    """Lower potentials by more than pivots tolerate, so that any arc still violated is sure to enter."""
    for node in range(len(potential)):
        slack[node] = potential[node] - 4 * PRECISION * (abs(potential[node]) + scale)


@inline
def solve_level(
    plan: Plan, costs: Costs, a: Floats, b: Floats, enough: int, stop: Booleans
) -> tuple[Plan, float, Integers]:
    """Improve a plan until a search finds at most `enough` violated arcs.

    Also returns the basis's parents and, if `enough` is 0, the most by which the cost of a unit of mass can
    exceed the optimum through rounding. That is infinite if the search never got there.
    """
    n, m = len(a), len(b)
    quotas, room, heaviest = np.empty(n, np.uint32), 0, int64(0)
    for row in range(n):
        quotas[row], heaviest = 0, row if a[row] > a[heaviest] else heaviest
    # Numbers have most digits near zero, so potentials are measured from where most mass is.
    basis = build_basis(plan, costs, heaviest)
    for row in plan.rows:
        quotas[row] += 1
    for row in range(n):
        quotas[row] = min(int(_QUOTA * np.sqrt(quotas[row])), m)
        room += OVERSHOOT * quotas[row]
    arcs = Arcs(np.empty(2 * room, np.uint32), np.empty(2 * room, np.uint32), np.empty(2 * room))
    # Estimated potentials pick the first arcs: the tree's own potentials are far worse until it is optimal.
    u, v, guess_u, guess_v = np.empty(n), np.empty(m), plan.row_potential, plan.column_potential
    (scale, largest), count, error = recompute_potentials(basis, a, heaviest, u, v), int64(0), np.inf
    for turn in range(_MOST_ROUNDS):
        start = count if count <= room else 0
        count = shortlist(basis.parent, costs, guess_u, guess_v, quotas, turn > 0, arcs, start, stop)
        if count > start:
            optimise(basis, arcs, start, count, scale, stop)
            scale, largest = recompute_potentials(basis, a, heaviest, u, v)
        if stop[0]:
            break
        if turn and count - start <= enough:
            error = _TOLERANCE * scale
            break
        # Where light points lie between heavy ones, rounding may never die down; the tolerance then grows.
        scale = max(scale, largest * 16.0 ** min(turn - _STRICT_ROUNDS, 0))
        _subtract_tolerance(u, scale, guess_u)
        _subtract_tolerance(v, scale, guess_v)
    return extract_plan(basis, a, b, u, v), error, basis.parent
