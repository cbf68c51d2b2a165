"""The columns of least net cost that a search from one row has found so far."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, step
from barchan.runtime.lanes import WIDTH
from barchan.solvers.indices import int64, uint64
from barchan.solvers.kdtree import select

HUGE = 1e300
UNLIMITED = HUGE / 2
# A row may list up to this many times its quota of arcs, which spares most rows a selection.
OVERSHOOT = 2


class Candidates(NamedTuple):
    """Net costs and column nodes, and the parents in the basis, whose own arcs are never candidates."""

    keys: Floats  # with a vector of scratch space at the end
    heads: Integers
    parent: Integers


@inline
def room_for_candidates(columns: int, parent: Integers) -> Candidates:
    return Candidates(np.empty(columns + 1 + WIDTH), np.empty(columns + 1, np.uint32), parent)


@step
def add_candidate(found: Candidates, count: int, row: int, head: int, key: float) -> bool:
    """Write an arc after the first `count`, and say whether it counts, which needs no branch."""
    found.keys[uint64(count)], found.heads[uint64(count)] = key, head
    return (found.parent[head] != row) & (found.parent[uint64(row)] != head)


@step
def keep_least(found: Candidates, count: int, keep: int) -> float:
    """Move the `keep` least of `count` keys to the front, and return the greatest of them."""
    select(found.keys, found.heads, int64(0), count, keep)
    limit = found.keys[0]
    for at in range(keep):
        limit = max(limit, found.keys[at])
    return limit
