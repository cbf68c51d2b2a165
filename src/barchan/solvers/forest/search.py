"""Finding each point's best partners, without visiting every pair.

An arc is violated if its score is below the point's own potential.
"""

from typing import Any, NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import finite_kernel, step
from barchan.runtime.lanes import lowest_bit
from barchan.solvers.cone import UNREACHABLE
from barchan.solvers.forest.cells import TILE, below, bound, score, summarise

# Even if the tree prunes nothing, Ctrl-C is heard between calls of this size.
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
        self, points: Floats, others: Floats, potentials: Floats, kappa: float, ceilings: Floats | None = None
    ) -> Floats:
        """Let in any better partner that scores below a point's ceiling, and return each point's best score.

        The lists end up in order of score. The search is quick if `others` are in k-d order.
        """
        cells = summarise(others, potentials)
        ceilings = np.full(len(points), UNREACHABLE) if ceilings is None else ceilings
        stride = _PAIRS_PER_CALL // others.size + 1
        for start in range(0, len(points), stride):
            part = slice(start, start + stride)
            partners, costs = self.of(part)
            _improve(points[part], ceilings[part], partners, costs, potentials, *cells, 1 / kappa**2)
        return self.costs[:, 0] - potentials[self.partners[:, 0]]


@step
def _insert(ranked: Floats, partners: Integers, costs: Floats, k: int, arc: tuple[float, Any, float]) -> None:
    """Put a (score, partner, cost) in a list, in order of score, at place `k` or before."""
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
    partners: Integers,
    costs: Floats,
    potentials: Floats,
    tiles: Floats,
    parts: Floats,
    firsts: Integers,
    scale: float,
) -> None:
    """Descend into the most promising part first, so that the limit on scores falls early."""
    last, top = partners.shape[1] - 1, len(firsts) - 1
    ranked, bounds, listed = np.empty(last + 1), np.empty((top + 1, TILE)), np.zeros(len(potentials))
    scores, spare = np.empty(TILE), np.empty(TILE)
    for i in range(len(points)):
        point, own, prices = points[i], partners[i], costs[i]
        for k in range(last + 1):
            j = own[k]
            listed[j] = i + 1 if prices[k] < UNREACHABLE else listed[j]
            _insert(ranked, own, prices, k, (prices[k] - potentials[j], np.int64(j), prices[k]))
        limit, level, cell, fresh = min(ranked[last], ceilings[i], UNREACHABLE / 2), top, 0, True
        while level <= top:
            row = bounds[level]
            if fresh:
                bound(parts, firsts[level] + cell, point, scale, row, spare)
            candidates = below(row, limit)
            if not candidates:
                level, cell, fresh = level + 1, cell // TILE, False
                continue
            at = _most_promising(row, candidates)
            row[at], part, fresh = UNREACHABLE, cell * TILE + at, level > 0
            if level:
                level, cell = level - 1, part
                continue
            score(tiles, part, point, scale, scores, spare)
            hits = below(scores, limit)
            while hits:
                at = lowest_bit(hits)
                hits &= hits - 1
                if scores[at] < limit and listed[part * TILE + at] != i + 1:
                    _insert(ranked, own, prices, last, (scores[at], part * TILE + at, spare[at]))
                    limit = min(limit, ranked[last])
