"""Finding each point's best partners, without visiting every pair.

An arc is violated if its net cost is below the point's own potential.
"""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import finite_kernel, step
from barchan.runtime.lanes import lowest_bit
from barchan.solvers.cone import UNREACHABLE, Cone
from barchan.solvers.forest.cells import TILE, Cells, below, bound, build_cells, net_costs
from barchan.solvers.indices import int64

# Even if the tree prunes nothing, Ctrl-C is handled between calls of this size.
_PAIRS_PER_CALL = 2**28


class Shortlists(NamedTuple):
    """For each point, a few partners on the other side and the costs of the arcs to them."""

    partners: Integers
    costs: Floats

    @classmethod
    def empty(cls, count: int, width: int) -> "Shortlists":
        return cls(np.zeros((count, width), np.uint32), np.full((count, width), UNREACHABLE))

    def of(self, chosen: slice) -> "Shortlists":
        """A view of some points' lists."""
        return Shortlists(self.partners[chosen], self.costs[chosen])

    def improve(
        self, points: Floats, others: Floats, potentials: Floats, cone: Cone, ceilings: Floats | None = None
    ) -> Floats:
        """Let in any better partner with a net cost under a point's ceiling, and return the least net costs.

        The lists end up in order of net cost. The search is quick if `others` are in k-d order.
        """
        cells = build_cells(others, potentials)
        ceilings = np.full(len(points), UNREACHABLE) if ceilings is None else ceilings
        stride = _PAIRS_PER_CALL // others.size + 1
        for start in range(0, len(points), stride):
            part = slice(start, start + stride)
            _improve(points[part], ceilings[part], self.of(part), potentials, cells, *cone)
        return self.costs[:, 0] - potentials[self.partners[:, 0]]


@step
def _insert(ranked: Floats, partners: Integers, costs: Floats, k: int, arc: tuple[float, int, float]) -> None:
    """Put a (net cost, partner, cost) in a list sorted by net cost, at place `k` or before."""
    while k and arc[0] < ranked[k - 1]:
        ranked[k], partners[k], costs[k] = ranked[k - 1], partners[k - 1], costs[k - 1]
        k -= 1
    ranked[k], partners[k], costs[k] = arc


@step
def _most_promising(bounds: Floats, candidates: int) -> int:
    """Of the places that are set in `candidates`, the one with the least bound."""
    best = lowest_bit(candidates)
    while candidates:
        at = lowest_bit(candidates)
        best, candidates = at if bounds[at] < bounds[best] else best, candidates & (candidates - 1)
    return best


@finite_kernel
def _improve(
    points: Floats,
    ceilings: Floats,
    lists: Shortlists,
    potentials: Floats,
    cells: Cells,
    kappa: float,
    periods: Floats,
) -> None:
    """Descend into the most promising part first, so that the limit on net costs falls early."""
    (partners, costs), (tiles, parts, firsts), scale = lists, cells, 1 / kappa**2
    last, top = partners.shape[1] - 1, len(firsts) - 1
    ranked, bounds, listed = np.empty(last + 1), np.empty((top + 1, TILE)), np.zeros(len(potentials))
    net, scratch = np.empty(TILE), np.empty(TILE)
    for i in range(len(points)):
        point, own, own_costs = points[i], partners[i], costs[i]
        for k in range(last + 1):
            j = own[k]
            listed[j] = i + 1 if own_costs[k] < UNREACHABLE else listed[j]
            _insert(ranked, own, own_costs, k, (own_costs[k] - potentials[j], int64(j), own_costs[k]))
        limit, level, cell, fresh = min(ranked[last], ceilings[i], UNREACHABLE / 2), top, 0, True
        while level <= top:
            row = bounds[level]
            if fresh:
                bound(parts, firsts[level] + cell, point, scale, periods, row, scratch)
            candidates = below(row, limit)
            if not candidates:
                level, cell, fresh = level + 1, cell // TILE, False
                continue
            at = _most_promising(row, candidates)
            row[at], part, fresh = UNREACHABLE, cell * TILE + at, level > 0
            if level:
                level, cell = level - 1, part
                continue
            net_costs(tiles, part, point, scale, periods, net, scratch)
            hits = below(net, limit)
            while hits:
                at = lowest_bit(hits)
                hits &= hits - 1
                if net[at] < limit and listed[part * TILE + at] != i + 1:
                    _insert(ranked, own, own_costs, last, (net[at], part * TILE + at, scratch[at]))
                    limit = min(limit, ranked[last])
