"""A measure's support: its distinct points with mass. Repeats would fill the short lists with ties."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.kdtree import kd_order


class Support:
    """The `points` and `masses` of the support, in k-d order."""

    def __init__(self, points: Floats, masses: Floats) -> None:
        massive = np.flatnonzero(masses)
        self._members = massive[np.lexsort(points[massive].T)]
        moves = np.diff(points[self._members], axis=0, prepend=np.inf).any(axis=1)
        self._starts = np.append(np.flatnonzero(moves), len(massive))
        self._owners = np.cumsum(moves) - 1
        self._repeats = not moves.all()
        if self._repeats:
            self._members = self._members[np.lexsort((masses[self._members], self._owners))]
        totals = np.bincount(self._owners, masses[self._members]).astype(float)
        self._shares = masses[self._members] / totals[self._owners]
        places = points[self._members[moves]]
        self._order = kd_order(places).astype(np.int64)
        self.points, self.masses = places[self._order], totals[self._order]

    def scatter(self, values: Floats, out: Floats) -> None:
        """Give each point with mass the value at its place in the support."""
        unordered = np.empty(len(values))
        unordered[self._order] = values
        out[self._members] = unordered[self._owners]

    def expand_arcs(
        self, ends: Integers, others: Integers, flows: Floats
    ) -> tuple[Integers, Integers, Floats]:
        """Turn arcs that end in the support into arcs to the given points, one more for each repeat."""
        ends = self._order[ends]
        if not self._repeats:
            return self._members[ends], others, flows
        order = np.lexsort((flows, ends))
        wants = self._shares * np.bincount(ends, flows, len(self.masses))[self._owners]
        arcs, members, flows = _split_flows(ends[order], flows[order], self._starts, wants)
        return self._members[members], others[order[arcs]], flows


@kernel
def _split_flows(
    ends: Integers, flows: Floats, starts: Integers, wants: Floats
) -> tuple[Integers, Integers, Floats]:
    """Share each point's arcs among its repeats. Both come lightest first, so the heaviest takes rounding."""
    room = len(ends) + len(wants)
    arcs, members, parts = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    count = member = 0
    for arc in range(len(ends)):
        point, left = ends[arc], flows[arc]
        member, last = max(member, starts[point]), starts[point + 1] - 1
        while left > 0:
            full = member < last and wants[member] <= left
            part = wants[member] if full else left
            arcs[count], members[count], parts[count] = arc, member, part
            wants[member] -= part
            left, member, count = left - part, member + full, count + (part > 0)
    return arcs[:count], members[:count], parts[:count]
