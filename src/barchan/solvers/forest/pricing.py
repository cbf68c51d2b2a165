"""Choosing violated arcs to pivot on, from a matrix of all the costs or from short lists."""

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel, step
from barchan.solvers.forest.pivot import pivot
from barchan.solvers.forest.trees import NONE, Records
from barchan.solvers.indices import int64, uint32
from barchan.solvers.warm_start import c_transform

# A violation counts if it exceeds this share of the log potentials involved, safely above their rounding.
_TOLERANCE = 1e-13
# Each pivot takes the worst violation among at least this many nodes.
_BLOCK = 8


@step
def _safe_potential(nodes: Records, trees: Records, x: int) -> float:
    """A node's potential, less its rounding error."""
    node, shift = nodes[x], trees[nodes[x].tree].shift
    return -node.side * (node.log_potential + shift) - _TOLERANCE * (abs(node.log_potential) + abs(shift))


@step
def _least_violation(nodes: Records) -> float:
    """The rounding error of a typical log potential, which a small one inherits along the tree."""
    total, moment = 1e-300, 0.0
    for node in nodes:
        if node.parent != NONE:
            weight = abs(node.own_high + node.own_low)
            total, moment = total + weight, moment + weight * (abs(node.log_potential) + node.cost)
    return _TOLERANCE * moment / total


@step
def argmin_column(costs: Floats, row: int, potentials: Floats, net: float) -> int:
    """The last column that attains the row's `c_transform`."""
    best = 0
    for j in range(len(potentials)):
        best = max(best, j if costs[row, j] - potentials[j] <= net else 0)
    return best


@step
def pivot_on_matrix(
    nodes: Records, trees: Records, n: int, sources: Integers, costs: Floats, potentials: Floats
) -> int:
    """Pivot until no arc is violated or rounding errors are due to be cleared, and count the pivots.

    The rows of `costs` belong to `sources`. Its columns, and the scratch array `potentials`, belong to the
    nodes from `n` on.
    """
    count, budget, least, row = len(sources), 8 * len(nodes), _least_violation(nodes), 0
    for pivots in range(budget):
        for j in range(len(nodes) - n):
            potentials[j] = _safe_potential(nodes, trees, n + j)
        worst, chosen, chosen_net = least, -1, 0.0
        for seen in range(count):
            if chosen >= 0 and seen >= _BLOCK:
                break
            row = row + 1 if row + 1 < count else 0
            net = c_transform(costs, row, potentials)
            violation = _safe_potential(nodes, trees, sources[row]) - net
            if violation > worst:
                worst, chosen, chosen_net = violation, row, net
        if chosen < 0:
            return pivots
        j = argmin_column(costs, chosen, potentials, chosen_net)
        pivot(nodes, trees, sources[chosen], n + j, costs[chosen, j])
    return budget


@kernel
def pivot_on_lists(
    nodes: Records, trees: Records, n: int, partners: Integers, costs: Floats, x: int, budget: int
) -> tuple[int, int]:
    """As `pivot_on_matrix`, for a list of partners at each node; the first `n` nodes are the sources.

    Goes on from node `x`, and also returns the node at which it stopped.
    """
    least = _least_violation(nodes)
    for pivots in range(budget):
        worst, chosen, partner, cost = least, -1, -1, 0.0
        for seen in range(len(nodes)):
            if chosen >= 0 and seen >= _BLOCK:
                break
            x = x + 1 if x + 1 < len(nodes) else 0
            own, first = _safe_potential(nodes, trees, x), uint32(n if x < n else 0)
            for k in range(partners.shape[1]):
                violation = own + _safe_potential(nodes, trees, first + partners[x, k]) - costs[x, k]
                if violation > worst:
                    worst, chosen, partner, cost = violation, x, int64(first + partners[x, k]), costs[x, k]
        if chosen < 0:
            return pivots, x
        pivot(nodes, trees, min(chosen, partner), max(chosen, partner), cost)
    return budget, x
