"""Reading the plan off a forest, and measuring its duality gap."""

import math

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel, step
from barchan.solvers.cone import decay, entropy, reported
from barchan.solvers.forest.sums import TOTAL_MASS, factors, outflow
from barchan.solvers.forest.trees import NONE, Records, shifted_log_potential, sums_of
from barchan.solvers.solution import Fields

# Rounding the flows costs up to 1e-28 of the mass, so their part of the gap is relative to at least this.
_NEGLIGIBLE_COST = 1e-18
# The potentials are feasible only to within this share of their size.
_PRECISION = 2.0**-51


@kernel
def certify(nodes: Records, trees: Records, feasible: Floats, a: Floats, b: Floats, kappa: float) -> Fields:
    """The solution for masses `a` and `b`, with its gap to the dual value of the `feasible` potentials.

    The gap is summed from terms that are each small, since the cost less the dual value would cancel.
    """
    count, n, totals = len(nodes), len(a), (a.sum(), b.sum())
    # The nodes' masses are scaled to equal totals, which scales the flows and shifts the log potentials.
    unit = math.sqrt(totals[0]) * math.sqrt(totals[1])
    offset = 0.5 * (math.log(totals[1]) - math.log(totals[0]))
    if abs(offset) < 0.5:
        offset = 0.5 * math.log1p((totals[1] - totals[0]) / totals[0])
    rows, columns, flows = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    marginals, arcs, cost, slack, gap = np.zeros(count), 0, 0.0, 0.0, 0.0
    potentials: Floats = np.empty(count)
    for x in range(count):
        node = nodes[x]
        if node.parent != NONE:
            high, low = outflow(sums_of(node), factors(trees[node.tree].shift), node.side)
            flow = max(high + low, 0.0) / TOTAL_MASS * unit
            rows[arcs], columns[arcs], flows[arcs] = min(x, node.parent), max(x, node.parent) - n, flow
            arcs += flow > 0
            marginals[x] += flow
            marginals[node.parent] += flow
            cost += flow * node.cost
            slack += flow * (node.cost - feasible[x] - feasible[node.parent])
            slack += flow * _PRECISION * (abs(feasible[x]) + abs(feasible[node.parent]))
    for x in range(count):
        side, mass = nodes[x].side, a[x] if x < n else b[x - n]
        cost += mass * entropy(side * (shifted_log_potential(nodes, trees, x) + offset))
        potentials[x] = feasible[x] - side * offset
        gap += _mismatch(marginals[x], mass * decay(potentials[x]))
    gap /= max(cost, _NEGLIGIBLE_COST * (totals[0] + totals[1]))
    gap += max(slack, 0.0) / cost if cost else 0.0
    potentials = reported(potentials, kappa)
    return rows[:arcs], columns[:arcs], flows[:arcs], potentials[:n], potentials[n:], kappa**2 * cost, gap


@step
def _mismatch(marginal: float, implied: float) -> float:
    """A close upper bound on KL(marginal | implied) when they nearly agree, as they should."""
    return (marginal - implied) * ((marginal - implied) / max(marginal, implied, 1e-300))
