"""The simplex basis: a plan's forest joined to an artificial root, with its rows threaded depth first."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel, step
from barchan.solvers.indices import int64, uint32
from barchan.solvers.simplex.costs import Costs
from barchan.solvers.simplex.plan import ROUNDING, Plan, group


class Basis(NamedTuple):
    """Nodes are the n rows, the m columns, and an artificial root, whose children are one row of each tree.

    The tree is strongly feasible (arcs without flow point towards the root), which rules out cycling. Only
    rows are threaded and hold a potential: a column's follows from its parent's, so pivots never visit it.
    """

    parent: Integers
    size: Integers  # how many rows the node's subtree has
    first: Integers  # of those rows, in the thread; undefined if there are none
    last: Integers
    after: Integers  # the next row in the thread, which is circular
    before: Integers
    flow: Floats  # on the arc to the parent
    arc_cost: Floats  # the cost of that arc
    potential: Floats


@kernel
def build_basis(plan: Plan, costs: Costs, start_row: int) -> Basis:
    """The basis of a plan, threaded from the row `start_row`. Its potentials are the plan's estimates."""
    n, arcs = len(plan.row_potential), len(plan.flows)
    root = n + len(plan.column_potential)
    ends = np.empty(2 * arcs, np.uint32)
    for arc in range(arcs):
        ends[2 * arc], ends[2 * arc + 1] = plan.rows[arc], n + plan.columns[arc]
    starts, incident = group(ends, root)
    links, values = np.empty((7, root + 1), np.uint32), np.empty((3, root + 1))
    basis = Basis(links[0], links[1], links[2], links[3], links[4], links[5], values[0], values[1], values[2])
    parent, size, first, last, after, before, flow, arc_cost, potential = basis
    for node in range(root + 1):
        parent[node], size[node], first[node], last[node] = root, 0, node, node
    stack, previous = links[6], uint32(root)
    for turn in range(start_row, start_row + n):
        top = turn - n if turn >= n else turn
        potential[top] = plan.row_potential[top]
        if size[top]:
            continue
        flow[top], arc_cost[top], stack[0], depth = 0.0, 0.0, top, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if node < n:
                after[previous], before[node], size[node] = node, previous, 1
                previous = node
            for at in range(starts[node], starts[node + 1]):
                child, arc = ends[incident[at] ^ 1], incident[at] >> 1
                if child != parent[node]:
                    parent[child], flow[child] = node, plan.flows[arc]
                    arc_cost[child] = costs.between(int64(plan.rows[arc]), int64(plan.columns[arc]))
                    stack[depth] = child
                    depth += child < n or starts[child + 1] - starts[child] > 1
    after[previous], before[start_row] = start_row, previous
    _measure_subtrees(basis, n, previous)
    return basis


@step
def _measure_subtrees(basis: Basis, n: int, row: int) -> None:
    """Fill in `size`, `first` and `last` by following the thread backwards from its last `row`."""
    parent, size, first, last, _, before, _, _, _ = basis
    for _ in range(n):
        column = parent[row]
        if not size[column]:
            last[column] = last[row]
        first[column] = row
        size[column] += size[row]
        owner = parent[column]
        if owner != column:
            if size[owner] == 1:
                last[owner] = last[row]
            size[owner] += size[row]
        row = before[row]


@step
def recompute_potentials(
    basis: Basis, supply: Floats, start_row: int, u: Floats, v: Floats
) -> tuple[float, float]:
    """Work out the potentials `u` and `v` afresh from the tree, free of the pivots' rounding.

    The row `start_row` is put near zero. Returns the typical size of a potential or a cost, weighted by
    mass, and the largest potential's.
    """
    parent, _, first, _, after, _, flow, arc_cost, potential = basis
    n, root = len(u), len(parent) - 1
    row, zero, scale, total, largest = first[root], potential[start_row], 0.0, 0.0, 0.0
    for _ in range(n):
        column = parent[row]
        if column == root:
            potential[row] -= zero
        else:
            potential[row] = arc_cost[row] - (arc_cost[column] - potential[parent[column]])
        u[row] = potential[row]
        scale += supply[row] * abs(u[row]) + flow[row] * abs(arc_cost[row])
        total, largest = total + supply[row], max(largest, abs(u[row]))
        row = after[row]
    for column in range(n, root):
        v[column - n] = arc_cost[column] - potential[parent[column]]
        scale += flow[column] * abs(arc_cost[column])
    return scale / total, largest


@kernel
def extract_plan(basis: Basis, supply: Floats, demand: Floats, u: Floats, v: Floats) -> Plan:
    """The plan of a basis, without flows that are mere rounding beside the masses at both ends."""
    n, root = len(supply), len(basis.parent) - 1
    rows, columns, flows = np.empty(root, np.uint32), np.empty(root, np.uint32), np.empty(root)
    count = 0
    for node in range(root):
        above = int64(basis.parent[node])
        if above != root:
            row, column = (node, above - n) if node < n else (above, node - n)
            rows[count], columns[count], flows[count] = row, column, basis.flow[node]
            count += basis.flow[node] > ROUNDING * min(supply[row], demand[column])
    return Plan(rows[:count], columns[:count], flows[:count], u, v)
