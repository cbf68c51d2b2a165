"""Finding violated arcs."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.forest.cost import arc_cost
from barchan.solvers.forest.pivot import pivot
from barchan.solvers.forest.trees import Records, true_height

_TOLERANCE = 1e-13


@kernel
def shortlist(
    points: Floats, others: Floats, heights: Floats, kappa: float, width: int
) -> tuple[Integers, Floats]:
    """For each point, the `width` others with the least cost less height, best first, and their costs."""
    columns, costs = np.zeros((len(points), width), np.int32), np.full((len(points), width), np.inf)
    slacks = np.empty(width)
    for i in range(len(points)):
        slacks[:] = np.inf
        for j in range(len(others)):
            squared = 0.0
            for axis in range(points.shape[1]):
                squared += ((points[i, axis] - others[j, axis]) / kappa) ** 2
            if squared - heights[j] < slacks[-1]:
                cost = arc_cost(squared)
                k = width - 1
                if cost - heights[j] < slacks[k]:
                    while k and cost - heights[j] < slacks[k - 1]:
                        slacks[k], columns[i, k], costs[i, k] = (
                            slacks[k - 1],
                            columns[i, k - 1],
                            costs[i, k - 1],
                        )
                        k -= 1
                    slacks[k], columns[i, k], costs[i, k] = cost - heights[j], j, cost
    return columns, costs


@kernel
def true_heights(nodes: Records, trees: Records) -> Floats:
    heights = np.empty(len(nodes))
    for x in range(len(nodes)):
        heights[x] = true_height(nodes, trees, x)
    return heights


@kernel
def sweep(nodes: Records, trees: Records, columns: Integers, costs: Floats, budget: int) -> int:
    """Pivot on each source's most violated listed arc, over and over. Returns the number of pivots."""
    total, moment = 1e-300, 0.0
    for node in nodes:
        if node.parent >= 0:
            weight = abs(node.own_coarse + node.own_fine)
            total, moment = total + weight, moment + weight * (abs(node.height) + node.cost)
    n, pivots, clean, i = len(columns), 0, 0, 0
    while clean < n and pivots < budget:
        best, highest = 0, -np.inf
        for k in range(columns.shape[1]):
            demanded = true_height(nodes, trees, n + columns[i, k]) - costs[i, k]
            if demanded > highest:
                best, highest = k, demanded
        j = n + columns[i, best]
        scale = moment / total + abs(nodes[i].height) + abs(nodes[j].height) + abs(highest)
        clean += 1
        if highest - true_height(nodes, trees, i) > _TOLERANCE * scale:
            pivot(nodes, trees, i, j, costs[i, best])
            pivots, clean = pivots + 1, 0
        i = i + 1 if i + 1 < n else 0
    return pivots
