"""The optimal plan for a matrix of costs, from a greedy one."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats
from barchan.runtime.jit import inline, kernel
from barchan.solvers.indices import int64
from barchan.solvers.simplex.candidates import HUGE, UNLIMITED, keep_least, room_for_candidates
from barchan.solvers.simplex.level import solve_level
from barchan.solvers.simplex.matrix import Matrix
from barchan.solvers.simplex.plan import Plan, evaluate, rescale_masses, scale_in_place
from barchan.solvers.solution import Fields


@inline
def _first_potentials(costs: Matrix, a: Floats, b: Floats) -> Floats:
    """Each column's mean allowed cost, which takes out any part of the costs that the rows share."""
    m = len(b)
    sums, counts = np.zeros(m), np.zeros(m)
    for row in range(0 if len(costs.columns) else len(a)):
        line = costs.values[row * m : (row + 1) * m]
        for j in range(m):
            sums[j] += line[j] if line[j] < np.inf else 0.0
            counts[j] += line[j] < np.inf
    for j in range(m):
        sums[j] /= max(counts[j], 1.0)
    return sums


@inline
def _greedy_plan(costs: Matrix, a: Floats, b: Floats, v: Floats) -> Plan:
    """Each row in turn fills the open columns of least net cost. Each arc uses up an end, so none cycles.

    The heaviest row comes last and takes all that is left, so the rounding falls on it.
    """
    n, m = len(a), len(b)
    rows, columns, flows = np.empty(n + m, np.uint32), np.empty(n + m, np.uint32), np.empty(n + m)
    u, open_v, room, nobody = np.empty(n), np.empty(m), np.empty(m), np.empty(n + m, np.uint32)
    heaviest, total, arcs, first_open = 0, 0.0, 0, 0
    for row in range(n):
        heaviest, total, nobody[row] = row if a[row] > a[heaviest] else heaviest, total + a[row], n + m
    for j in range(m):
        open_v[j], room[j], nobody[n + j] = v[j], b[j], n + m
    found = room_for_candidates(m, nobody)
    for turn in range(heaviest + 1, heaviest + n + 1):
        row = turn - n if turn >= n else turn
        need, count, u[row] = a[row] if row != heaviest else np.inf, int64(0), 0.0
        keep = int64(2 + m * a[row] / total)
        while need > 0 and first_open < m:
            if not count and keep:
                count = costs.search(open_v, row, int64(first_open), UNLIMITED, keep, found)[0]
                if count > keep:
                    keep_least(found, count, keep)
                count, keep = min(count, keep), 2 * keep if count else 0
            j, best = first_open, 0
            if count:
                for at in range(count if count < 16 else 0):
                    best = at if found.keys[at] < found.keys[best] else best
                j, count = int64(found.heads[best]) - n, count - 1
                u[row] = found.keys[best] if need >= a[row] else u[row]
                found.keys[best], found.heads[best] = found.keys[count], found.heads[count]
            flow = min(need, room[j])
            rows[arcs], columns[arcs], flows[arcs] = row, j, flow
            need, room[j], arcs = need - flow, room[j] - flow, arcs + 1
            open_v[j] = open_v[j] if room[j] else -HUGE
            while first_open < m and not room[first_open]:
                first_open += 1
    return Plan(rows[:arcs], columns[:arcs], flows[:arcs], u, v)


@kernel
def solve_stored(costs: Matrix, supply: Floats, demand: Floats, stop: Booleans) -> Fields:
    """The optimal plan for positive masses. A gap above `LARGEST_GAP` calls for `refine`."""
    a, b = supply.copy(), demand.copy()
    total, unit = rescale_masses(a, b)
    plan, error, _ = solve_level(
        _greedy_plan(costs, a, b, _first_potentials(costs, a, b)), costs, a, b, 0, stop
    )
    scale_in_place(plan.flows, total / unit)
    cost, size = evaluate(plan.rows, plan.columns, plan.flows, costs)
    gap = error if error == np.inf or not error else min(error * total / size, 1.0)
    rows, columns = np.empty(len(plan.flows), np.int64), np.empty(len(plan.flows), np.int64)
    for arc in range(len(rows)):
        rows[arc], columns[arc] = plan.rows[arc], plan.columns[arc]
    return rows, columns, plan.flows, plan.row_potential, plan.column_potential, cost, gap
