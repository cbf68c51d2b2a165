"""Reading the plan off a forest, and measuring its duality gap."""

import math

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.forest.sums import factors, outflow
from barchan.solvers.forest.trees import NONE, Records, sums_of, true_height

# Rounding the flows costs about 1e-32 of the mass, so a cost below this share of it has no relative gap.
_NEGLIGIBLE_COST = 1e-20


@kernel
def read_plan(nodes: Records, trees: Records, unit: float) -> tuple[Integers, Integers, Floats, Floats]:
    """The source node, target node, flow and cost of each arc. The nodes' masses are in this unit."""
    sources, targets = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int64)
    flows, costs, arcs = np.empty(len(nodes)), np.empty(len(nodes)), 0
    for x in range(len(nodes)):
        node = nodes[x]
        if node.parent != NONE:
            coarse, fine = outflow(sums_of(node), factors(trees[node.tree].shift), node.side)
            sources[arcs], targets[arcs] = min(x, node.parent), max(x, node.parent)
            flows[arcs], costs[arcs] = (coarse + fine) * unit, node.cost
            arcs += flows[arcs] > 0
    return sources[:arcs], targets[:arcs], flows[:arcs], costs[:arcs]


@kernel
def entropy(log_ratio: float) -> float:
    """r log r - r + 1 from log r, with all its digits near r = 1."""
    x = log_ratio
    if abs(x) < 1e-2:
        return x * x * (1 / 2 + x * (1 / 3 + x * (1 / 8 + x * (1 / 30 + x * (1 / 144 + x / 840)))))
    return x * math.exp(x) - math.expm1(x)


@kernel
def certify(
    nodes: Records,
    trees: Records,
    plan: tuple[Integers, Integers, Floats, Floats],
    feasible: Floats,
    masses: Floats,
    offset: float,
) -> tuple[float, float]:
    """The cost, and its relative gap to the dual value of the `feasible` heights.

    The gap is summed from terms that are each small, since cost less dual value would cancel. `offset`
    is the height that turns the nodes' scaled masses into the true `masses`.
    """
    sources, targets, flows, costs = plan
    marginals, cost, gap = np.zeros(len(nodes)), 0.0, 0.0
    for arc in range(len(flows)):
        marginals[sources[arc]] += flows[arc]
        marginals[targets[arc]] += flows[arc]
        cost += flows[arc] * costs[arc]
        gap += flows[arc] * (feasible[sources[arc]] - feasible[targets[arc]] + costs[arc])
    for x in range(len(nodes)):
        side = nodes[x].side
        cost += masses[x] * entropy(side * (true_height(nodes, trees, x) + offset))
        weight = masses[x] * math.exp(side * (feasible[x] + offset))
        if marginals[x] > 0 and weight > 0:
            gap += weight * entropy(math.log(marginals[x] / weight))
        else:
            gap += weight + marginals[x]
    return cost, max(gap, 0.0) / max(cost, _NEGLIGIBLE_COST * masses.sum())
