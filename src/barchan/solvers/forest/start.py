"""First forests. Any forest will do, since `restore_feasibility` drops the arcs whose flow is negative."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.cone import UNREACHABLE, arc_cost
from barchan.solvers.forest.pricing import argmin_column
from barchan.solvers.forest.sums import LEAST_SHARE, TOTAL_MASS
from barchan.solvers.forest.trees import NODE, NONE, TREE, Records, attach, link
from barchan.solvers.ground import squared_length
from barchan.solvers.simplex import solve_balanced
from barchan.solvers.warm_start import c_transform


@kernel
def empty_forest(source_masses: Floats, target_masses: Floats) -> tuple[Records, Records]:
    """Nodes without arcs: the sources, then the targets, each side scaled to the same total."""
    count = len(source_masses) + len(target_masses)
    nodes, trees, x = np.zeros(count, NODE), np.zeros(2 * count + 2, TREE), 0
    for side, masses in (1.0, source_masses), (-1.0, target_masses):
        total = masses.sum()
        for mass in masses:
            node = nodes[x]
            node.mass, node.side, node.tree = max(mass / total, LEAST_SHARE) * TOTAL_MASS, side, 2 * x
            node.parent = node.child = NONE
            trees[2 * x].count = 1
            x += 1
    return nodes, trees


def balanced_arcs(x: Floats, a: Floats, y: Floats, b: Floats, periods: Floats) -> Integers:
    """The (2, k) arcs of the Wasserstein plan. With the right marginals it is nearly right at large kappa."""
    return np.array(solve_balanced(x, a / a.sum(), y, b / b.sum(), (2.0, periods))[:2], np.int64)


@kernel
def start_from_plan(
    nodes: Records, x: Floats, y: Floats, scale: float, periods: Floats, arcs: Integers
) -> None:
    """Add those of the (2, k) arcs of a forest that are within reach. `scale` is 1 / kappa^2."""
    for arc in range(arcs.shape[1]):
        row, column = arcs[0, arc], arcs[1, arc]
        cost = arc_cost(scale * squared_length(x, row, y, column, periods))
        if cost < UNREACHABLE:
            link(nodes, row, len(x) + column, cost)


@kernel
def start_from_potentials(
    nodes: Records, n: int, sources: Integers, costs: Floats, potentials: Floats
) -> None:
    """Link each source to its best target at these potentials, then isolated targets to their best."""
    least, best = np.empty(len(potentials)), np.zeros(len(potentials), np.int64)
    for j in range(len(potentials)):
        least[j] = UNREACHABLE / 2
    for row in range(len(sources)):
        net = c_transform(costs, row, potentials)
        column = argmin_column(costs, row, potentials, net)
        attach(nodes, sources[row], n + column, costs[row, column])
        for j in range(len(potentials)):
            best[j] = row if costs[row, j] - net < least[j] else best[j]
            least[j] = min(least[j], costs[row, j] - net)
    for j in range(len(nodes) - n):
        if nodes[n + j].child == NONE and least[j] < UNREACHABLE / 2:
            attach(nodes, n + j, sources[best[j]], costs[best[j], j])


@kernel
def start_greedily(nodes: Records, n: int, potentials: Floats, partners: Integers, costs: Floats) -> None:
    """Ship the marginals that the potentials imply along each node's first arc, then second, and so on.

    Each shipment uses up one end, which then becomes a child of the other, so no cycle can form.
    """
    left = np.empty(len(nodes))
    for x in range(len(nodes)):
        left[x] = nodes[x].mass * np.exp(-potentials[x])
    ranks = min(partners.shape[1], 1 + 4 * (len(nodes) - n) // n)
    for rank in range(ranks):
        for x in range(len(nodes)):
            y = partners[x, rank] + (n if x < n else 0)
            if costs[x, rank] < UNREACHABLE and nodes[x].parent == NONE and nodes[y].parent == NONE:
                spent, other = (y, x) if left[y] < left[x] else (x, y)
                attach(nodes, spent, other, costs[x, rank])
                left[other] -= left[spent]
    for x in range(len(nodes)):
        if nodes[x].parent == NONE and nodes[x].child == NONE and costs[x, 0] < UNREACHABLE:
            attach(nodes, x, partners[x, 0] + (n if x < n else 0), costs[x, 0])
