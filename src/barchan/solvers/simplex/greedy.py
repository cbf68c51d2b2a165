"""The optimal plan for a matrix of costs, from a greedy one."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats
from barchan.runtime.jit import inline, kernel, step
from barchan.solvers.indices import int64
from barchan.solvers.simplex.candidates import HUGE, UNLIMITED, Candidates, keep_least, room_for_candidates
from barchan.solvers.simplex.level import solve_level
from barchan.solvers.simplex.matrix import Matrix
from barchan.solvers.simplex.plan import Plan, evaluate, rescale_masses, scale_in_place, sort_by_key
from barchan.solvers.solution import Fields
from barchan.solvers.warm_start import c_transform, warm_start

# The warm start begins at this share of the mean amount by which a net cost exceeds its row's least.
_FIRST_EPSILON = 0.3
# A row that is expected to fill more columns than this finds them in one search, and not one by one.
_ONE_BY_ONE = 16


@inline
def _first_potentials(costs: Floats, a: Floats, b: Floats) -> Floats:
    """The columns' rough potentials for dense (n, m) costs, or zeros if there are no rows."""
    n, m = costs.shape
    v, counts = np.zeros(m), np.zeros(m)
    # A sample of rows gives each column's mean, which takes out any part of the costs that the rows share.
    sample = range(0, n, n // 16 + 1)
    for row in sample:
        for j in range(m):
            v[j] += costs[row, j] if costs[row, j] < np.inf else 0.0
            counts[j] += costs[row, j] < np.inf
    for j in range(m):
        v[j] /= max(counts[j], 1.0)
    excess = allowed = 0.0
    for row in sample:
        least = c_transform(costs, row, v)
        for j in range(m):
            if costs[row, j] < np.inf:
                excess, allowed = excess + (costs[row, j] - v[j] - least), allowed + 1
    if excess > 1e-280:
        warm_start(costs, a, b, v, _FIRST_EPSILON * excess / allowed, int64(4 + (n > 200)), 0.0)
    return v


@inline
def _greedy_plan(costs: Matrix, dense: Floats, a: Floats, b: Floats, v: Floats) -> Plan:
    """Each row in turn fills the open columns of least net cost. Each arc uses up an end, so none cycles.

    Rows come lightest first, and the last takes all that is left, so the rounding falls on it.
    """
    n, m = len(a), len(b)
    rows, columns, flows = np.empty(n + m, np.uint32), np.empty(n + m, np.uint32), np.empty(n + m)
    u, open_v, room, order = np.empty(n), np.empty(m), np.empty(m), np.empty(n, np.uint32)
    found, total, arcs, first_open = room_for_candidates(m, np.empty(n + m, np.uint32)), 0.0, 0, int64(0)
    for row in range(n):
        order[row], total, found.parent[row] = row, total + a[row], n + m
    for j in range(m):
        open_v[j], room[j], found.parent[n + j] = v[j], b[j], n + m
    sort_by_key(order, int64(0), n, a)
    for turn in range(n):
        row = int64(order[turn])
        need, keep, count = a[row] if turn < n - 1 else np.inf, int64(2 + m * a[row] / total), int64(0)
        u[row] = c_transform(dense, row, v) if len(dense) else 0.0
        while need > 0 and first_open < m:
            if not count and keep:
                count = _best_open(costs, dense, open_v, row, first_open, keep, found)
                keep = keep + count if count else 0
            # A row with no allowed column left takes a forbidden one.
            j, count = int64(found.heads[count - 1]) - n if count else first_open, max(count - 1, 0)
            flow = min(need, room[j])
            rows[arcs], columns[arcs], flows[arcs] = row, j, flow
            need, room[j], arcs = need - flow, room[j] - flow, arcs + 1
            open_v[j] = open_v[j] if room[j] else -HUGE
            while first_open < m and not room[first_open]:
                first_open += 1
    return Plan(rows[:arcs], columns[:arcs], flows[:arcs], u, v)


@step
def _best_open(
    costs: Matrix, dense: Floats, v: Floats, row: int, column: int, keep: int, found: Candidates
) -> int:
    """Find a row's best columns, at most `keep`, with the very best last, and return their number."""
    limit = UNLIMITED
    if len(dense) and keep <= _ONE_BY_ONE:
        least = c_transform(dense, row, v)
        limit, keep = min(least + 1e-15 * abs(least) + 1e-300, limit), 1
    count = costs.search(v, row, column, limit, keep, found)[0]
    if count > keep:
        keep_least(found, count, keep)
    keys, heads, last = found.keys, found.heads, min(count, keep) - 1
    for at in range(last):
        if keys[at] < keys[last]:
            keys[last], heads[last], heads[at] = keys[at], heads[at], heads[last]
    return last + 1


@kernel
def solve_stored(costs: Matrix, supply: Floats, demand: Floats, stop: Booleans) -> Fields:
    """The optimal plan for positive masses. A gap above `LARGEST_GAP` calls for `refine`."""
    a, b = supply.copy(), demand.copy()
    total, unit = rescale_masses(a, b)
    count = 0 if len(costs.columns) else len(a)
    dense = costs.values[: count * len(b)].reshape(count, len(b))
    plan = _greedy_plan(costs, dense, a, b, _first_potentials(dense, a, b))
    plan, error, _ = solve_level(plan, costs, a, b, 0, stop)
    scale_in_place(plan.flows, total / unit)
    cost, size = evaluate(plan.rows, plan.columns, plan.flows, costs)
    gap = error if error == np.inf or not error else min(error * total / size, 1.0)
    rows, columns = np.empty(len(plan.flows), np.int64), np.empty(len(plan.flows), np.int64)
    for arc in range(len(rows)):
        rows[arc], columns[arc] = plan.rows[arc], plan.columns[arc]
    return rows, columns, plan.flows, plan.row_potential, plan.column_potential, cost, gap
