"""Finding each row's cheapest columns, net of their potentials, without visiting every pair."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import kernel, step
from barchan.runtime.lanes import WIDTH, less, lowest_bit, store
from barchan.solvers.indices import int64, uint32, uint64
from barchan.solvers.kdtree import select, squared_distance
from barchan.solvers.simplex.cells import HUGE, Cells, bound, build_cells, net_costs
from barchan.solvers.simplex.pivots import Arcs

# A row may list up to this many times its quota of arcs, which spares most rows a selection.
OVERSHOOT = 2
_UNDERSHOOT = 0.4
_UNLIMITED = HUGE / 2


@step
def _keep_least(keys: Floats, found: Integers, count: int, keep: int) -> float:
    """Move the `keep` least of `count` keys to the front, and return the greatest of them."""
    select(keys, found, int64(0), count, keep)
    limit = keys[0]
    for at in range(keep):
        limit = max(limit, keys[at])
    return limit


@step
def _candidates(
    cells: Cells,
    first_cell: int,
    sources: Floats,
    row: int,
    parent: Integers,
    limit: float,
    keep: int,
    keys: Floats,
    found: Integers,
) -> tuple[int, float]:
    """Find the columns with net costs under `limit` that the basis does not join to `row`.

    If there are many more than `keep`, the limit falls. Returns their number, and that limit.
    """
    tiles, boxes, span = cells
    n, count, scratch = len(sources), int64(0), len(keys) - WIDTH
    for turn in range(first_cell // WIDTH, first_cell // WIDTH + len(boxes)):
        group = turn - len(boxes) if turn >= len(boxes) else turn
        bounds = bound(boxes, group, sources, row)
        near = less(bounds, limit)
        while near:
            onward = near >> first_cell % WIDTH << first_cell % WIDTH
            slot = lowest_bit(onward if onward else near)
            for tile in range((group * WIDTH + slot) * span, (group * WIDTH + slot + 1) * span):
                net = net_costs(tiles, tile, sources, row)
                store(keys, scratch, net)
                hits = less(net, limit)
                while hits:
                    at = lowest_bit(hits)
                    hits &= hits - 1
                    head = uint32(n + tile * WIDTH + at)
                    keys[uint64(count)], found[uint64(count)] = keys[uint64(scratch + at)], head
                    count += (parent[head] != row) & (parent[uint64(row)] != head)
            near ^= 1 << slot
            if count > (OVERSHOOT + 1) * keep:
                count, limit = keep, _keep_least(keys, found, count, keep)
                near &= less(bounds, limit)
    if count > OVERSHOOT * keep:
        count, limit = keep, _keep_least(keys, found, count, keep)
    return count, limit


@kernel
def shortlist(
    parent: Integers,
    sources: Floats,
    u: Floats,
    targets: Floats,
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
    n, m = len(sources), len(targets)
    cells = build_cells(targets, v, sources, parent[n:])
    keys, found = np.empty(m + 1 + WIDTH), np.empty(m + 1, np.uint32)
    margin, first_cell, row, tries = 0.0 if violated_only else _UNLIMITED, int64(0), int64(0), 0
    while row < n and not stop[0]:
        # Starting where the row sends mass tightens the limit soonest, and makes tied rows choose apart.
        if parent[row] < n + m:
            first_cell = (parent[row] - n) // WIDTH // cells.span
        keep = int64(quotas[row])
        count, limit = _candidates(
            cells, first_cell, sources, row, parent, u[row] + margin, keep, keys, found
        )
        if not violated_only and limit < _UNLIMITED / 2:
            if count < _UNDERSHOOT * keep:
                margin, tries = 4 * margin if count and margin > 0 and not tries else _UNLIMITED, tries + 1
                continue
            margin = 1.1 * (limit - u[row]) * np.sqrt(keep / count)
        for at in range(count):
            arcs.tails[total], arcs.heads[total] = row, found[at]
            arcs.costs[total] = squared_distance(sources, row, targets, uint64(found[at] - n))
            total += 1
        row, tries = row + 1, 0
    return total
