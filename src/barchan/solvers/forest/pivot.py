"""Bringing one violated arc into the forest.

The arc's flow grows from zero. Inside one tree it first goes round the cycle until an arc runs dry, as in
the simplex method. From then on it joins two trees: it lifts the source's and lowers the target's, until
it is tight. Any arc that runs dry on the way is dropped, and the part that comes off is in balance as it
stands. Every pivot ends with a positive flow and a lower cost, so ties cannot make the method cycle.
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
    gather_upwards,
    hang,
    headroom,
    rebuild,
    recentre,
    root_of,
    strain,
    sums_of,
    unused_tree,
)

# A tree that has shifted further than this is rebuilt, so that its stored weights resemble the true ones.
_LARGEST_SHIFT = 1.0


@step
def pivot(nodes: Records, trees: Records, source: int, target: int, cost: float) -> None:
    """Add the arc, and leave every tree in balance with no negative flow."""
    if nodes[source].tree == nodes[target].tree:
        _split(nodes, _driest_on_cycle(nodes, source, target, factors(trees[nodes[source].tree].shift)))
    slack = nodes[target].height - nodes[source].height - cost
    half = factors(0.5 * slack)
    while True:
        source_root, target_root = root_of(nodes, source), root_of(nodes, target)
        sending, receiving = sums_of(nodes[source_root]), sums_of(nodes[target_root])
        middle = balancing_shift(
            added(shifted(sending, half), shifted(receiving, (half[0], half[2], half[1])))
        )
        lift, drop = factors(middle + 0.5 * slack), factors(middle - 0.5 * slack)
        # Both trees give the arc's flow, and the lighter gives more digits of it.
        if shifted(sending, lift)[0] < shifted(receiving, drop)[1]:
            flow = outflow(sending, lift, 1.0)
        else:
            flow = outflow(receiving, drop, -1.0)
        dry, when, spare = _first_dry(nodes, source, source_root, middle + 0.5 * slack, lift, flow)
        other = _first_dry(nodes, target, target_root, middle - 0.5 * slack, drop, flow)
        if other[0] != NONE and (dry == NONE or less(other[1], when)):
            dry, when, spare = other
        if dry == NONE:
            break
        below, above = _split(nodes, dry)
        _release(nodes, trees, below if spare == dry else above)
    if nodes[source_root].count < nodes[target_root].count:
        _join(nodes, trees, source, target, target_root, cost, middle - 0.5 * slack)
    else:
        _join(nodes, trees, target, source, source_root, cost, middle + 0.5 * slack)


@step
def _driest_on_cycle(nodes: Records, source: int, target: int, by: Factors) -> int:
    """Of the arcs that lose flow to a new arc within a tree, the one with least, named by its lower end."""
    driest, least = NONE, (np.inf, 0.0)
    while source != target:
        if nodes[source].count < nodes[target].count:
            x, side, source = source, 1.0, nodes[source].parent
        else:
            x, side, target = target, -1.0, nodes[target].parent
        if nodes[x].side == side:
            flow = outflow(sums_of(nodes[x]), by, side)
            if less(flow, least):
                driest, least = x, flow
    return driest


@step
def _first_dry(
    nodes: Records, end: int, root: int, shift: float, by: Factors, flow: tuple[float, float]
) -> tuple[int, tuple[float, float], int]:
    """The first arc to run dry as a tree moves to `shift` and the new arc at `end` grows to `flow`.

    Returns the arc's lower end or NONE, the new arc's flow by then, and the root of the part to come off.
    """
    side, whole = nodes[end].side, sums_of(nodes[root])
    dry, when, branch, least = NONE, (np.inf, 0.0), NONE, strain(by, side)
    x, below = end, NONE
    while x != NONE:
        node = nodes[x]
        y = node.child if headroom(node, side) < least else NONE
        while y != NONE:
            if y != below and headroom(nodes[y], side) < least:
                branch, least = y, headroom(nodes[y], side)
            y = nodes[y].sibling
        # The arcs between the end and the root also give up the new arc's flow.
        if node.side == side and x != root and less(outflow(sums_of(node), by, side), flow):
            limit = balancing_shift(added(whole, negated(sums_of(node))))
            moment = outflow(sums_of(node), factors(limit), side)
            if side * (limit - shift) < 1e-9 and less(moment, when):
                dry, when = x, moment
        x, below = node.parent, x
    if branch != NONE:
        moment = outflow(whole, factors(0.5 * side * math.log1p(max(least, -0.99))), side)
        if less(moment, when):
            dry = _weakest_below(nodes, branch, side)
            return dry, moment, dry
    return dry, when, root


@step
def _weakest_below(nodes: Records, x: int, side: float) -> int:
    """The node whose arc sets a subtree's headroom."""
    y = nodes[x].child
    while y != NONE:
        if headroom(nodes[y], side) == headroom(nodes[x], side):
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
def _release(nodes: Records, trees: Records, root: int) -> None:
    """Make a tree of a part that has come off."""
    shift = balancing_shift(sums_of(nodes[root]))
    if not _keeps_tree(nodes, trees, root, shift):
        rebuild(nodes, trees, root, nodes[root].height + shift, unused_tree(trees, root))
        root, shift = recentre(nodes, root), 0.0
    trees[nodes[root].tree].shift = shift


@step
def _join(nodes: Records, trees: Records, x: int, parent: int, root: int, cost: float, shift: float) -> None:
    """Hang the tree of `x` from `parent`, whose tree has this root and moves to this shift."""
    hang(nodes, x, parent, cost)
    if _keeps_tree(nodes, trees, root, shift):
        rebuild(nodes, trees, x, nodes[parent].height - nodes[x].side * cost, nodes[root].tree)
        gather_upwards(nodes, parent)
    else:
        rebuild(nodes, trees, root, nodes[root].height + shift, unused_tree(trees, root))
        shift = 0.0
    trees[nodes[root].tree].shift = shift
    recentre(nodes, root)
