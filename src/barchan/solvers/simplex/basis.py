"""The simplex basis: a plan's forest, hung from one extra node, with its rows threaded depth first."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel, step
from barchan.solvers.kdtree import squared_distance
from barchan.solvers.simplex.plan import ROUNDING, Plan, group


class Basis(NamedTuple):
    """Nodes are the n rows, the m columns, and a root that takes no mass, from which a row hangs each tree.

    Every arc without flow points towards the root. Pivots keep it so, which rules out cycling. Only rows are
    threaded and hold a potential: a column's follows from its parent's, so a pivot never has to visit it.
    """

    parent: Integers
    size: Integers  # how many rows the node's subtree has
    first: Integers  # of those rows, in the thread; void if there are none
    last: Integers
    after: Integers  # the next row in the thread, which is circular
    before: Integers
    flow: Floats  # on the arc to the parent
    length: Floats  # the cost of that arc
    potential: Floats


@kernel
def plant(plan: Plan, sources: Floats, targets: Floats, leader: int) -> Basis:
    """The basis of a plan, threaded from the row `leader`. Until settled, its potentials are guesses."""
    n, arcs = len(sources), len(plan.flows)
    root = n + len(targets)
    ends = np.empty(2 * arcs, np.uint32)
    for arc in range(arcs):
        ends[2 * arc], ends[2 * arc + 1] = plan.rows[arc], n + plan.columns[arc]
    starts, incident = group(ends, root)
    links, values = np.empty((7, root + 1), np.uint32), np.empty((3, root + 1))
    basis = Basis(links[0], links[1], links[2], links[3], links[4], links[5], values[0], values[1], values[2])
    parent, size, first, last, after, before, flow, length, potential = basis
    for node in range(root + 1):
        parent[node], size[node], first[node], last[node] = root, 0, node, node
    stack, previous = links[6], np.uint32(root)
    for turn in range(leader, leader + n):
        top = turn - n if turn >= n else turn
        potential[top] = plan.row_potential[top]
        if size[top]:
            continue
        flow[top], length[top], stack[0], depth = 0.0, 0.0, top, 1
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
                    length[child] = squared_distance(sources, plan.rows[arc], targets, plan.columns[arc])
                    stack[depth] = child
                    depth += child < n or starts[child + 1] - starts[child] > 1
    after[previous], before[leader] = leader, previous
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
def settle(basis: Basis, supply: Floats, leader: int, u: Floats, v: Floats) -> float:
    """Work out the potentials `u` and `v` afresh from the tree, free of the pivots' rounding.

    The row `leader` is put near zero. Returns the usual size of a potential or a cost, weighted by mass.
    """
    parent, _, first, _, after, _, flow, length, potential = basis
    n, root = len(u), len(parent) - 1
    row, zero, usual, total = first[root], potential[leader], 0.0, 0.0
    for _ in range(n):
        column = parent[row]
        if column == root:
            potential[row] -= zero
        else:
            potential[row] = length[row] - (length[column] - potential[parent[column]])
        u[row] = potential[row]
        usual += supply[row] * abs(u[row])
        total += supply[row]
        row = after[row]
    for column in range(n, root):
        v[column - n] = length[column] - potential[parent[column]]
        usual += flow[column] * length[column]
    return usual / total


@kernel
def harvest(basis: Basis, supply: Floats, demand: Floats, u: Floats, v: Floats) -> Plan:
    """The plan of a basis, without flows that are mere rounding beside the masses at both ends."""
    n, root = len(supply), len(basis.parent) - 1
    rows, columns, flows = np.empty(root, np.uint32), np.empty(root, np.uint32), np.empty(root)
    count = 0
    for node in range(root):
        above = np.int64(basis.parent[node])
        if above != root:
            row, column = (node, above - n) if node < n else (above, node - n)
            rows[count], columns[count], flows[count] = row, column, basis.flow[node]
            count += basis.flow[node] > ROUNDING * min(supply[row], demand[column])
    return Plan(rows[:count], columns[:count], flows[:count], u, v)
