"""Bringing one violated arc into the forest.

The arc's flow grows from zero. Inside one tree it first goes round the cycle until an arc blocks (its flow
reaches zero), as in the simplex method. From then on it joins two trees, and shifts the source's up and the
target's down until it is tight. Any arc that blocks on the way leaves, and the part that comes off is
balanced. Every pivot ends with a positive flow and a lower cost, so ties cannot cause cycling.
"""

import math

import numpy as np

from barchan.runtime.jit import step
from barchan.solvers.forest.sums import (
    Factors,
    added,
    balancing_shift,
    factors,
    less,
    negated,
    outflow,
    shifted,
)
from barchan.solvers.forest.trees import (
    NONE,
    Records,
    cut,
    link,
    rebuild,
    recentre,
    root_of,
    scaled_shift,
    shift_limit,
    sums_of,
    unused_tree,
    update_sums_to_root,
)

# A tree that has shifted further than this is rebuilt, so that its stored sums resemble the true ones.
_LARGEST_SHIFT = 1.0


@step
def pivot(nodes: Records, trees: Records, source: int, target: int, cost: float) -> None:
    """Add the arc, and leave every tree in balance with no negative flow."""
    if nodes[source].tree == nodes[target].tree:
        _split(nodes, _leaving_on_cycle(nodes, source, target, factors(trees[nodes[source].tree].shift)))
    slack = nodes[target].log_potential - nodes[source].log_potential - cost
    half = factors(0.5 * slack)
    while True:
        source_root, target_root = root_of(nodes, source), root_of(nodes, target)
        sending, receiving = sums_of(nodes[source_root]), sums_of(nodes[target_root])
        middle = balancing_shift(
            added(shifted(sending, half), shifted(receiving, (half[0], half[2], half[1])))
        )
        up, down = factors(middle + 0.5 * slack), factors(middle - 0.5 * slack)
        # Both trees give the arc's flow, and the lighter gives more digits of it.
        if shifted(sending, up)[0] < shifted(receiving, down)[1]:
            flow = outflow(sending, up, 1.0)
        else:
            flow = outflow(receiving, down, -1.0)
        leaving, step_size, detached = _ratio_test(nodes, source, source_root, middle + 0.5 * slack, up, flow)
        other = _ratio_test(nodes, target, target_root, middle - 0.5 * slack, down, flow)
        if other[0] != NONE and (leaving == NONE or less(other[1], step_size)):
            leaving, step_size, detached = other
        if leaving == NONE:
            break
        below, above = _split(nodes, leaving)
        _rebalance_part(nodes, trees, below if detached == leaving else above)
    if nodes[source_root].count < nodes[target_root].count:
        _join(nodes, trees, source, target, target_root, cost, middle - 0.5 * slack)
    else:
        _join(nodes, trees, target, source, source_root, cost, middle + 0.5 * slack)


@step
def _leaving_on_cycle(nodes: Records, source: int, target: int, by: Factors) -> int:
    """Of the arcs that lose flow to a new arc within a tree, the one with least, named by its lower end."""
    leaving, least = NONE, (np.inf, 0.0)
    while source != target:
        if nodes[source].count < nodes[target].count:
            x, side, source = source, 1.0, nodes[source].parent
        else:
            x, side, target = target, -1.0, nodes[target].parent
        if nodes[x].side == side:
            flow = outflow(sums_of(nodes[x]), by, side)
            if less(flow, least):
                leaving, least = x, flow
    return leaving


@step
def _ratio_test(
    nodes: Records, end: int, root: int, shift: float, by: Factors, flow: tuple[float, float]
) -> tuple[int, tuple[float, float], int]:
    """The first arc to block as a tree moves to `shift` and the new arc at `end` grows to `flow`.

    Returns the arc's lower end or NONE, the new arc's flow by then, and the root of the part to come off.
    """
    side, whole = nodes[end].side, sums_of(nodes[root])
    leaving, step_size, branch, least = NONE, (np.inf, 0.0), NONE, scaled_shift(by, side)
    x, below = end, NONE
    while x != NONE:
        node = nodes[x]
        y = node.child if shift_limit(node, side) < least else NONE
        while y != NONE:
            if y != below and shift_limit(nodes[y], side) < least:
                branch, least = y, shift_limit(nodes[y], side)
            y = nodes[y].sibling
        # The arcs between the end and the root also give up the new arc's flow.
        if node.side == side and x != root and less(outflow(sums_of(node), by, side), flow):
            limit = balancing_shift(added(whole, negated(sums_of(node))))
            candidate = outflow(sums_of(node), factors(limit), side)
            if side * (limit - shift) < 1e-9 and less(candidate, step_size):
                leaving, step_size = x, candidate
        x, below = node.parent, x
    if branch != NONE:
        candidate = outflow(whole, factors(0.5 * side * math.log1p(max(least, -0.99))), side)
        if less(candidate, step_size):
            leaving = _blocking_below(nodes, branch, side)
            return leaving, candidate, leaving
    return leaving, step_size, root


@step
def _blocking_below(nodes: Records, x: int, side: float) -> int:
    """The node whose arc sets a subtree's `shift_limit`."""
    y = nodes[x].child
    while y != NONE:
        if shift_limit(nodes[y], side) == shift_limit(nodes[x], side):
            x, y = y, nodes[y].child
        else:
            y = nodes[y].sibling
    return x


@step
def _split(nodes: Records, x: int) -> tuple[int, int]:
    """Drop the arc above a node. Returns the new roots of the parts below and above it."""
    above = cut(nodes, x)
    return recentre(nodes, x), recentre(nodes, above)


@step
def _keeps_tree(nodes: Records, trees: Records, root: int, shift: float) -> bool:
    """Whether a part holds most of its old tree, and so is spared a rebuild."""
    return 2 * nodes[root].count > trees[nodes[root].tree].count and abs(shift) < _LARGEST_SHIFT


@step
def _rebalance_part(nodes: Records, trees: Records, root: int) -> None:
    """Make a tree of a part that has come off."""
    shift = balancing_shift(sums_of(nodes[root]))
    if not _keeps_tree(nodes, trees, root, shift):
        rebuild(nodes, trees, root, nodes[root].log_potential + shift, unused_tree(trees, root))
        root, shift = recentre(nodes, root), 0.0
    trees[nodes[root].tree].shift = shift


@step
def _join(nodes: Records, trees: Records, x: int, parent: int, root: int, cost: float, shift: float) -> None:
    """Link the tree of `x` to `parent`, whose tree has this root and moves to this shift."""
    link(nodes, x, parent, cost)
    if _keeps_tree(nodes, trees, root, shift):
        rebuild(nodes, trees, x, nodes[parent].log_potential - nodes[x].side * cost, nodes[root].tree)
        update_sums_to_root(nodes, parent)
    else:
        rebuild(nodes, trees, root, nodes[root].log_potential + shift, unused_tree(trees, root))
        shift = 0.0
    trees[nodes[root].tree].shift = shift
    recentre(nodes, root)
