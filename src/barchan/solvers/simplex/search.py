"""Listing each row's cheapest arcs, net of the columns' potentials."""

from typing import Any

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.indices import int64
from barchan.solvers.simplex.candidates import OVERSHOOT, UNLIMITED, keep_least, room_for_candidates
from barchan.solvers.simplex.costs import Costs
from barchan.solvers.simplex.pivots import Arcs

# A row that finds less than this share of its quota looks further.
_UNDERSHOOT = 0.4


@kernel
def shortlist(
    parent: Integers,
    costs: Costs,
    u: Floats,
    v: Floats,
    quotas: Integers,
    violated_only: bool,
    arcs: Arcs,
    total: int,
    stop: Booleans,
) -> int:
    """Add each row's quota of its best arcs outside the basis to the first `total`. Returns the new total.

    With `violated_only`, an arc must cost less than its potentials, and none is missed by a row that lists
    nothing. Otherwise a row looks about as far past its potential as the row before it had to.
    """
    n, m = len(u), len(v)
    prepared: Any = costs.prepare(v, parent[n:])
    found = room_for_candidates(m, parent)
    margin, column, row, tries = 0.0 if violated_only else UNLIMITED, int64(0), int64(0), 0
    while row < n and not stop[0]:
        # Starting where the row sends mass tightens the limit soonest, and makes tied rows choose apart.
        if parent[row] < n + m:
            column = parent[row] - n
        keep = int64(quotas[row])
        count, limit = costs.search(prepared, row, column, u[row] + margin, keep, found)
        if count > OVERSHOOT * keep:
            count, limit = keep, keep_least(found, count, keep)
        if not violated_only and limit < UNLIMITED / 2:
            if count < _UNDERSHOOT * keep:
                margin, tries = 4 * margin if count and margin > 0 and not tries else UNLIMITED, tries + 1
                continue
            margin = 1.1 * (limit - u[row]) * np.sqrt(keep / count)
        for at in range(count):
            arcs.tails[total], arcs.heads[total] = row, found.heads[at]
            arcs.costs[total] = costs.between(row, int64(found.heads[at]) - n)
            total += 1
        row, tries = row + 1, 0
    return total
