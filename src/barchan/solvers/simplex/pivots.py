"""The primal network simplex on a shortlist of arcs."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import kernel, step
from barchan.solvers.indices import int64, uint32, uint64
from barchan.solvers.simplex.basis import Basis

# A reduced cost counts as negative below this fraction of the numbers that it is made from.
PRECISION = 2.0**-44
_MOST_PIVOTS_A_NODE = 50


class Arcs(NamedTuple):
    """Candidates to enter the basis, from the row node `tails[k]` to the column node `heads[k]`."""

    tails: Integers
    heads: Integers
    costs: Floats


@step
def _price(basis: Basis, arcs: Arcs, start: int, end: int, scale: float) -> tuple[int, float]:
    """The arc of a block with the most negative reduced cost, or -1, and that cost."""
    entering, best = -1, -PRECISION * scale
    for arc in range(uint64(start), uint64(end)):
        u, head, cost = basis.potential[arcs.tails[arc]], arcs.heads[arc], arcs.costs[arc]
        reduced = cost - u - (basis.arc_cost[head] - basis.potential[basis.parent[head]])
        if reduced < best and reduced < -PRECISION * (abs(cost) + abs(u)):
            entering, best = int64(arc), reduced
    return entering, best


@step
def _find_cycle(
    parent: Integers, row: int, column: int, paths: Integers, seen: Integers, clock: int
) -> tuple[int, int]:
    """Record the paths up from both ends of an arc, and return their lengths short of where they meet.

    The two walks advance together. Each stamps the nodes it passes with times from `clock` on.
    """
    steps = 0
    while True:
        paths[0, steps], paths[1, steps] = row, column
        seen[0, row] = seen[1, column] = clock + steps
        if seen[1, row] >= clock or seen[0, column] >= clock:
            break
        row, column, steps = parent[row], parent[column], steps + 1
    apex = row if seen[1, row] >= clock else column
    left, right = seen[0, apex] - clock, seen[1, apex] - clock
    # A walk that reached the root has repeated it since.
    while left and paths[0, left - 1] == apex:
        left -= 1
    while right and paths[1, right - 1] == apex:
        right -= 1
    return left, right


@step
def _augment(flow: Floats, paths: Integers, left: int, right: int) -> tuple[float, int, int]:
    """Push the most flow round the cycle. Returns the amount, and the path and place of the arc that leaves.

    Of the blocking arcs, the last from the apex leaves, which keeps the tree strongly feasible.
    """
    amount, side, cut = np.inf, 0, 0
    for at in range(0, left, 2):
        if flow[paths[0, at]] < amount:
            amount, cut = flow[paths[0, at]], at
    if amount > 0:
        for at in range(0, right, 2):
            if flow[paths[1, at]] <= amount:
                amount, side, cut = flow[paths[1, at]], 1, at
        for path in range(2):
            change = -amount
            for at in range(right if path else left):
                flow[paths[path, at]] += change
                change = -change
    return amount, side, cut


@step
def _detach(basis: Basis, top: int) -> None:
    """Take the rows below `top` out of the thread."""
    parent, _, first, last, after, before, _, _, _ = basis
    start, end, node = first[top], last[top], parent[top]
    previous, following = before[start], after[end]
    after[previous], before[following] = following, previous
    if first[node] == start:
        first[node] = following
    while last[node] == end:
        last[node] = previous
        node = parent[node]


@step
def _rethread(basis: Basis, path: Integers, cut: int) -> tuple[int, int]:
    """Thread the detached subtree of `path[cut]` as if rooted at `path[0]`. Returns the thread's ends.

    Each node of the path adds its rows before and after those of the node below it, the inner one.
    """
    _, size, first, last, after, before, _, _, _ = basis
    sentinel = tail = uint32(len(size) - 1)
    inner_first = inner_last = inner_before = inner_after = sentinel
    for at in range(cut + 1):
        node = path[at]
        if not size[node]:
            first[node] = path[1]
            continue
        start, end = first[node], last[node]
        outer_before = inner_before if start == inner_first else before[start]
        outer_after = inner_after if end == inner_last else after[end]
        if inner_first == sentinel:
            after[tail], tail = start, end
        else:
            if start != inner_first:
                after[tail], before[start], tail = start, tail, inner_before
            else:
                first[node] = inner_after if end != inner_last else path[min(at + 1, cut)]
            if end != inner_last:
                after[tail], before[inner_after], tail = inner_after, tail, end
        inner_first, inner_last, inner_before, inner_after = start, end, outer_before, outer_after
    return after[sentinel], tail


@step
def _reverse(
    basis: Basis, path: Integers, cut: int, anchor: int, amount: float, cost: float, tail: int
) -> None:
    """Make `anchor` the parent of `path[0]` by the entering arc, and reverse the arcs along the path."""
    parent, size, _, last, _, _, flow, arc_cost, _ = basis
    moved = remaining = size[path[cut]]
    for at in range(cut + 1):
        node = path[at]
        parent[node], anchor, last[node] = anchor, node, tail
        flow[node], amount = amount, flow[node]
        arc_cost[node], cost = cost, arc_cost[node]
        size[node], remaining = remaining, uint32(moved - size[node])


@step
def _attach(basis: Basis, anchor: int, is_row: bool, was_leaf: bool, head: int, tail: int) -> None:
    """Put the rows from `head` to `tail` back in the thread, first below `anchor`."""
    parent, _, first, last, after, before, _, _, _ = basis
    behind = node = anchor
    if not is_row:
        if was_leaf:
            behind = node = parent[anchor]
            last[anchor] = tail
        else:
            behind = before[first[anchor]]
        first[anchor] = head
    following = after[behind]
    after[tail], before[following], after[behind], before[head] = following, tail, head, behind
    while last[node] == behind:
        last[node] = tail
        node = parent[node]


@step
def _shift(basis: Basis, head: int, tail: int, count: int, rise: float) -> None:
    """Raise the potentials of `count` rows against the others', by moving whichever are fewer."""
    _, size, _, _, after, before, _, _, potential = basis
    n = size[len(size) - 1]
    if 2 * count > n:
        head, tail, count, rise = after[tail], before[head], n - count, -rise
    # Following the thread waits on memory, so it is done from both ends at once.
    for _ in range(count >> 1):
        potential[head] += rise
        potential[tail] += rise
        head, tail = after[head], before[tail]
    if count & 1:
        potential[head] += rise


@kernel
def optimise(basis: Basis, arcs: Arcs, position: int, count: int, scale: float, stop: Booleans) -> None:
    """Pivot until none of the first `count` arcs has a negative reduced cost, starting at `position`.

    The arc that leaves the basis takes the entering one's place on the list.
    """
    parent, size, _, _, _, _, flow, arc_cost, _ = basis
    root = len(parent) - 1
    paths, seen = np.empty((2, root + 1), np.uint32), np.empty((2, root + 1), np.int64)
    for node in range(root + 1):
        seen[0, node] = seen[1, node] = 0
    block = 24 + int(np.sqrt(size[root]) / 4)
    unchanged, clock, budget = 0, int64(1), _MOST_PIVOTS_A_NODE * root
    while unchanged < count and budget and not stop[0]:
        end = min(position + block, count)
        entering, reduced = _price(basis, arcs, position, end, scale)
        unchanged += end - position
        position = end if end < count else 0
        if entering < 0:
            continue
        row, column, cost = arcs.tails[entering], arcs.heads[entering], arcs.costs[entering]
        left, right = _find_cycle(parent, row, column, paths, seen, clock)
        unchanged, clock, budget = 0, clock + root + 2, budget - 1
        amount, side, cut = _augment(flow, paths, left, right)
        top = paths[side, cut]
        above, moved = parent[top], int64(size[top])
        if above != root:
            arcs.tails[entering], arcs.heads[entering] = (above, top) if side else (top, above)
            arcs.costs[entering] = arc_cost[top]
        if not moved:
            parent[top], flow[top], arc_cost[top] = row, amount, cost
            continue
        anchor = row if side else column
        was_leaf = size[anchor] == (moved if above == anchor else 0)
        for at in range(uint64(cut + 1), uint64(right if side else left)):
            size[paths[side, at]] -= moved
        for at in range(left if side else right):
            size[paths[1 - side, at]] += moved
        _detach(basis, top)
        head, tail = _rethread(basis, paths[side], cut)
        _reverse(basis, paths[side], cut, anchor, amount, cost, tail)
        _attach(basis, anchor, side == 1, was_leaf, head, tail)
        _shift(basis, head, tail, moved, -reduced if side else reduced)
