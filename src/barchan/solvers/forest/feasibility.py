"""Turning any forest into one that pivots can start from, free of accumulated rounding."""

import numpy as np

from barchan.runtime.arrays import Integers
from barchan.runtime.jit import kernel, step
from barchan.solvers.forest.sums import Factors, balancing_shift, factors, less, outflow
from barchan.solvers.forest.trees import (
    NONE,
    Records,
    detach,
    rebuild,
    recentre,
    scaled_shift,
    shifted_log_potential,
    sums_of,
    unused_tree,
    update_sums,
)

# A node without arcs has a zero marginal, for which a log potential of this size stands.
_ISOLATED = 1000.0


@kernel
def restore_feasibility(nodes: Records, trees: Records) -> None:
    """Balance every tree afresh, and drop arcs until no flow is negative."""
    roots, waiting = np.empty(len(nodes), np.int64), 0
    for x in range(len(nodes)):
        nodes[x].log_potential = shifted_log_potential(nodes, trees, x)
        if nodes[x].parent == NONE:
            roots[waiting] = x
            waiting += 1
    while waiting:
        waiting -= 1
        root = _balance(nodes, trees, roots[waiting])
        if nodes[root].child != NONE:
            waiting = _prune(nodes, root, factors(trees[nodes[root].tree].shift), roots, waiting)


@step
def _balance(nodes: Records, trees: Records, root: int) -> int:
    tree = unused_tree(trees, root)
    if nodes[root].child == NONE:
        rebuild(nodes, trees, root, 0.0, tree)
        trees[tree].shift = -nodes[root].side * _ISOLATED
        return root
    shift = 0.0
    # The second pass stores the true log potentials; more are needed only if sums overflowed.
    for _ in range(8):
        rebuild(nodes, trees, root, nodes[root].log_potential + shift, tree)
        root = recentre(nodes, root)
        shift = balancing_shift(sums_of(nodes[root]))
        if abs(shift) <= 1e-3 * abs(nodes[root].log_potential) + 1e-17:
            break
    trees[tree].shift = shift
    return root


@step
def _prune(nodes: Records, root: int, by: Factors, roots: Integers, waiting: int) -> int:
    """Drop negative arcs from the leaves up, and add all the parts to the `waiting` roots if any drop."""
    rise, fall, before = scaled_shift(by, 1.0), scaled_shift(by, -1.0), waiting
    x, y = root, nodes[root].child
    while y != NONE or x != root:
        if y == NONE:
            update_sums(nodes, x)
            node = nodes[x]
            above, y = node.parent, node.sibling
            if less(outflow(sums_of(node), by, node.side), (0.0, 0.0)):
                detach(nodes, x)
                roots[waiting] = x
                waiting += 1
            x = above
        elif nodes[y].rise < rise or nodes[y].fall < fall:
            x, y = y, nodes[y].child
        else:
            y = nodes[y].sibling
    if waiting > before:
        roots[waiting] = root
        waiting += 1
    return waiting
