"""The primal network simplex on a shortlist of arcs."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import inline, kernel
from barchan.solvers.simplex.basis import Basis

PRECISION = 2.0**-44


class Arcs(NamedTuple):
    """Candidates to enter the basis, from node `tails[k]` to node `heads[k]`."""

    tails: Integers
    heads: Integers
    costs: Floats


@inline
def _link(after: Integers, before: Integers, first: int, second: int) -> None:
    after[first], before[second] = second, first


@kernel
def optimise(basis: Basis, arcs: Arcs, n: int, scale: float, block: int, stop: Booleans) -> None:
    parent, size, after, before, last, flow, height = basis
    tails, heads, costs = arcs
    root = len(parent) - 1
    paths = np.empty((2, root + 1), np.uint32)
    count = len(costs)
    position, idle = 0, 0
    while idle < count and not stop[0]:
        end = min(position + block, count)
        best, entering = -PRECISION * scale, -1
        for arc in range(np.uint64(position), np.uint64(end)):
            reduced = costs[arc] - height[tails[arc]] + height[heads[arc]]
            if reduced < best and reduced < -PRECISION * (costs[arc] + abs(height[tails[arc]])):
                best, entering = reduced, np.int64(arc)
        idle += end - position
        position = end if end < count else 0
        if entering < 0:
            continue
        idle = 0
        source, target = tails[entering], heads[entering]
        # climb
        left, right = source, target
        nl, nr = np.uint64(0), np.uint64(0)
        while left != right:
            paths[0, nl], paths[1, nr] = left, right
            lower = size[left] < size[right]
            up_left, up_right = parent[left], parent[right]
            left = up_left if lower else left
            right = right if lower else up_right
            nl += np.uint64(lower)
            nr += np.uint64(not lower)
        lengths = (np.int64(nl), np.int64(nr))
        amount, side, cut = np.inf, 0, 0
        for at in range(0, lengths[0], 2):
            if flow[paths[0, at]] < amount:
                amount, cut = flow[paths[0, at]], at
        for at in range(0, lengths[1], 2):
            if flow[paths[1, at]] <= amount:
                amount, side, cut = flow[paths[1, at]], 1, at
        if amount > 0:
            for s in range(2):
                change = -amount
                for at in range(lengths[s]):
                    flow[paths[s, at]] += change
                    change = -change
        top = paths[side, cut]
        moved = size[top]
        for at in range(cut + 1, lengths[side]):
            size[paths[side, np.uint64(at)]] -= moved
        for at in range(lengths[1 - side]):
            size[paths[1 - side, at]] += moved
        first, anchor = (target, source) if side else (source, target)
        # detach
        old_last, old_before = last[top], before[top]
        _link(after, before, old_before, after[old_last])
        node = parent[top]
        while last[node] == old_last:
            last[node] = old_before
            node = parent[node]
        # re-root
        tail = last[first]
        below_before, below_last, below_after = before[first], tail, after[tail]
        for at in range(1, cut + 1):
            node = paths[side, np.uint64(at)]
            node_before, node_last = before[node], last[node]
            node_after = below_after if node_last == below_last else after[node_last]
            _link(after, before, tail, node)
            tail = below_before
            if node_last != below_last:
                _link(after, before, tail, below_after)
                tail = node_last
            below_before, below_last, below_after = node_before, node_last, node_after
        above, carried, remaining = anchor, amount, moved
        for at in range(cut + 1):
            node = paths[side, at]
            parent[node], last[node] = above, tail
            flow[node], carried = carried, flow[node]
            size[node], remaining = remaining, np.uint32(moved - size[node])
            above = node
        _link(after, before, tail, after[anchor])
        _link(after, before, anchor, first)
        node = anchor
        while last[node] == anchor:
            last[node] = tail
            node = parent[node]
        # shift
        rise = -best if side else best
        todo = np.int64(moved)
        if 2 * todo > root:
            first, tail, rise, todo = after[tail], anchor, -rise, root + 1 - todo
        for _ in range(todo >> 1):
            height[first] += rise
            height[tail] += rise
            first, tail = after[first], before[tail]
        if todo & 1:
            height[first] += rise
