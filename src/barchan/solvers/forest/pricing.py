"""Choosing violated arcs to pivot on, from a matrix of all the costs or from short lists."""

from typing import Any

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.extrema import lesser
from barchan.runtime.jit import kernel, step
from barchan.solvers.forest.pivot import pivot
from barchan.solvers.forest.trees import NONE, Records

# A violation counts if it exceeds this share of the heights involved, which is safely above their rounding.
_TOLERANCE = 1e-13
# Each pivot takes the worst violation among at least this many nodes.
_BLOCK = 8


@step
def _guarded(nodes: Records, trees: Records, x: int) -> float:
    """A node's potential, less its rounding error."""
    node, shift = nodes[x], trees[nodes[x].tree].shift
    return -node.side * (node.height + shift) - _TOLERANCE * (abs(node.height) + abs(shift))


@step
def _least_violation(nodes: Records) -> float:
    """The rounding error of a typical height, which a small height inherits along the tree."""
    total, moment = 1e-300, 0.0
    for node in nodes:
        if node.parent != NONE:
            weight = abs(node.own_coarse + node.own_fine)
            total, moment = total + weight, moment + weight * (abs(node.height) + node.cost)
    return _TOLERANCE * moment / total


@step
def least_score(costs: Floats, row: int, potentials: Floats) -> float:
    least = 1e300
    for j in range(len(potentials)):
        least = lesser(least, costs[row, j] - potentials[j])
    return least


@step
def best_column(costs: Floats, row: int, potentials: Floats, score: float) -> int:
    """The last column with the row's `least_score`."""
    best = 0
    for j in range(len(potentials)):
        best = max(best, j if costs[row, j] - potentials[j] <= score else 0)
    return best


@step
def sweep_matrix(
    nodes: Records, trees: Records, n: int, sources: Integers, costs: Floats, potentials: Floats
) -> int:
    """Pivot until no arc is violated or rounding errors are due to be cleared, and count the pivots.

    The rows of `costs` belong to `sources`. Its columns, and the scratch array `potentials`, belong to the
    nodes from `n` on.
    """
    count, budget, least, row = len(sources), 8 * len(nodes), _least_violation(nodes), 0
    for pivots in range(budget):
        for j in range(len(nodes) - n):
            potentials[j] = _guarded(nodes, trees, n + j)
        worst, chosen, chosen_score = least, -1, 0.0
        for seen in range(count):
            if chosen >= 0 and seen >= _BLOCK:
                break
            row = row + 1 if row + 1 < count else 0
            score = least_score(costs, row, potentials)
            violation = _guarded(nodes, trees, sources[row]) - score
            if violation > worst:
                worst, chosen, chosen_score = violation, row, score
        if chosen < 0:
            return pivots
        j = best_column(costs, chosen, potentials, chosen_score)
        pivot(nodes, trees, sources[chosen], n + j, costs[chosen, j])
    return budget


@kernel
def sweep_lists(
    nodes: Records, trees: Records, n: int, partners: Integers, costs: Floats, x: int, budget: int
) -> tuple[int, int]:
    """As `sweep_matrix`, for a list of partners at each node; the first `n` nodes are the sources.

    Goes on from node `x`, and also returns the node at which it stopped.
    """
    least = _least_violation(nodes)
    partner: Any
    for pivots in range(budget):
        worst, chosen, partner, cost = least, -1, -1, 0.0
        for seen in range(len(nodes)):
            if chosen >= 0 and seen >= _BLOCK:
                break
            x = x + 1 if x + 1 < len(nodes) else 0
            own, first = _guarded(nodes, trees, x), np.uint32(n if x < n else 0)
            for k in range(partners.shape[1]):
                violation = own + _guarded(nodes, trees, first + partners[x, k]) - costs[x, k]
                if violation > worst:
                    worst, chosen, partner, cost = violation, x, np.int64(first + partners[x, k]), costs[x, k]
        if chosen < 0:
            return pivots, x
        pivot(nodes, trees, min(chosen, partner), max(chosen, partner), cost)
    return budget, x
