"""Solving from coarse to fine: each level's plan, split in two, is the start for the next."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats
from barchan.runtime.jit import inline, step
from barchan.solvers.indices import int64
from barchan.solvers.kdtree import merge_pairs
from barchan.solvers.simplex.basis import build_basis, extract_plan, recompute_potentials
from barchan.solvers.simplex.pivots import PRECISION, Arcs, optimise
from barchan.solvers.simplex.plan import Plan, split_rows, transposed
from barchan.solvers.simplex.search import OVERSHOOT, shortlist

# A row with arcs to k columns lists this many arcs times the root of k: about their perimeter.
_QUOTA = 7.0
_FEWEST_COLUMNS = 16
_STRICT_ROUNDS = 60
_MOST_ROUNDS = 1000


@step
def _subtract_tolerance(potential: Floats, scale: float, slack: Floats) -> None:
    """Lower potentials by more than pivots tolerate, so that any arc still violated is sure to enter."""
    for node in range(len(potential)):
        slack[node] = potential[node] - 4 * PRECISION * (abs(potential[node]) + scale)


@inline
def _solve_level(
    plan: Plan, x: Floats, a: Floats, y: Floats, b: Floats, enough: int, stop: Booleans
) -> tuple[Plan, bool]:
    """Pivot and search by turns until a search finds at most `enough` violated arcs, if it ever does."""
    n, m = len(a), len(b)
    quotas, room, heaviest = np.empty(n, np.uint32), 0, int64(0)
    for row in range(n):
        quotas[row], heaviest = 0, row if a[row] > a[heaviest] else heaviest
    # Numbers have most digits near zero, so potentials are measured from where most mass is.
    basis = build_basis(plan, x, y, heaviest)
    for row in plan.rows:
        quotas[row] += 1
    for row in range(n):
        quotas[row] = min(int(_QUOTA * np.sqrt(quotas[row])), m)
        room += OVERSHOOT * quotas[row]
    arcs = Arcs(np.empty(2 * room, np.uint32), np.empty(2 * room, np.uint32), np.empty(2 * room))
    # Estimated potentials pick the first arcs: the tree's own potentials are far worse until it is optimal.
    u, v, guess_u, guess_v = np.empty(n), np.empty(m), plan.row_potential, plan.column_potential
    scale, count, found = recompute_potentials(basis, a, heaviest, u, v), int64(0), 0
    for turn in range(_MOST_ROUNDS):
        start = count if count <= room else 0
        count = shortlist(basis.parent, x, guess_u, y, guess_v, quotas, turn > 0, arcs, start, stop)
        found = count - start
        if found:
            optimise(basis, arcs, start, count, scale, stop)
            scale = recompute_potentials(basis, a, heaviest, u, v)
        if (turn and found <= enough) or stop[0]:
            break
        # Where light points lie between heavy ones, rounding may never die down; the tolerance then grows.
        scale = max(scale, 16.0 ** min(turn - _STRICT_ROUNDS, 0))
        _subtract_tolerance(u, scale, guess_u)
        _subtract_tolerance(v, scale, guess_v)
    return extract_plan(basis, a, b, u, v), found <= enough and not stop[0]


@inline
def solve_multiscale(x: Floats, a: Floats, y: Floats, b: Floats, stop: Booleans) -> tuple[Plan, bool]:
    """The optimal plan from the fewer points `x` to the more `y`, both in k-d order, and whether it is so."""
    levels = [(x, a, y, b)]
    while len(b) > 1:
        if 2 * len(a) > len(b):
            x, a = merge_pairs(x, a)
        y, b = merge_pairs(y, b)
        levels.append((x, a, y, b))
    origin, zero = np.empty(1, np.uint32), np.empty(2)
    origin[0], zero[0], zero[1] = 0, 0.0, 0.0
    plan, solved = Plan(origin, origin, a, zero[:1], zero[1:]), False
    for level in range(len(levels) - 1, -1, -1):
        coarse_x, coarse_y = x, y
        x, a, y, b = levels[level]
        if len(y) > len(coarse_y):
            plan = transposed(split_rows(transposed(plan), y, b, coarse_x))
        if len(x) > len(coarse_x):
            plan = split_rows(plan, x, a, y)
        # Splitting only the columns disturbs a plan so little that every other such level can be left.
        if level and (len(y) < _FEWEST_COLUMNS or (level % 2 and len(x) == len(coarse_x))):
            continue
        plan, solved = _solve_level(plan, x, a, y, b, len(x) // 2 if level else 0, stop)
    return plan, solved
