"""The simplex basis: a plan's forest, hung from one extra node and threaded in depth-first order."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.kdtree import squared_distance
from barchan.solvers.simplex.plan import Plan, group


class Basis(NamedTuple):
    """Nodes are the n sources, the m targets, and a root that takes no mass, to which sources hold each tree.

    Every arc without flow points towards the root. Pivots keep it so, which rules out cycling.
    """

    parent: Integers
    size: Integers  # of the node's subtree
    after: Integers  # the next node in depth-first order, which is circular
    before: Integers
    last: Integers  # of the node's subtree, in that order
    flow: Floats  # on the arc to the parent
    height: Floats  # a source's potential, or minus a target's, so that a subtree rises as one


@kernel
def plant(plan: Plan, sources: Floats, targets: Floats) -> Basis:
    """The basis of a plan. One source of each tree keeps its potential, and the others follow from it."""
    n, arcs = len(sources), len(plan.flows)
    root = n + len(targets)
    ends = np.empty(2 * arcs, np.uint32)
    for arc in range(arcs):
        ends[2 * arc], ends[2 * arc + 1] = plan.rows[arc], n + plan.columns[arc]
    starts, incident = group(ends, root)
    links, values = np.empty((6, root + 1), np.uint32), np.empty((2, root + 1))
    parent, size, after, before, last, stack = links[0], links[1], links[2], links[3], links[4], links[5]
    flow, height = values[0], values[1]
    size[:] = 0
    parent[root], size[root], last[root], flow[root], height[root] = root, 1, root, 0.0, 0.0
    previous = root
    for top in range(n):
        if size[top]:
            continue
        parent[top], flow[top], height[top] = root, 0.0, plan.row_potential[top]
        stack[0], depth = top, 1
        while depth:
            depth -= 1
            node = stack[depth]
            after[previous], before[node], size[node], last[node] = node, previous, 1, node
            previous = node
            for at in range(starts[node], starts[node + 1]):
                child, arc = ends[incident[at] ^ 1], incident[at] >> 1
                if child != parent[node]:
                    cost = squared_distance(sources, plan.rows[arc], targets, plan.columns[arc])
                    parent[child], flow[child] = node, plan.flows[arc]
                    height[child] = height[node] + (cost if child < n else -cost)
                    stack[depth] = child
                    depth += 1
    after[previous], before[root] = root, previous
    while previous != root:
        above = parent[previous]
        if size[above] == 1:
            last[above] = last[previous]
        size[above] += size[previous]
        previous = before[previous]
    return Basis(parent, size, after, before, last, flow, height)


@kernel
def harvest(basis: Basis, n: int) -> Plan:
    """The plan of a basis with n sources."""
    root = len(basis.parent) - 1
    rows, columns, flows = np.empty(root, np.uint32), np.empty(root, np.uint32), np.empty(root)
    potential = np.empty(root)
    count = 0
    for node in range(root):
        above = np.int64(basis.parent[node])
        rows[count], columns[count], flows[count] = min(node, above), max(node, above) - n, basis.flow[node]
        count += basis.flow[node] > 0
        height = basis.height[node] - basis.height[root]
        potential[node] = height if node < n else -height
    return Plan(rows[:count], columns[:count], flows[:count], potential[:n], potential[n:])
