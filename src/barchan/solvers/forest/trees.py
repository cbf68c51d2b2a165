"""The forest: rooted trees whose nodes keep sums over their subtrees.

Flows are not stored; they follow from those sums. A tree's shift is stored once, apart from its nodes'
log potentials. So a change costs a walk to the root and a visit to the smaller part, never the whole tree.
Roots stay near the centre of mass, where the flows into light branches keep all their digits.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel, step
from barchan.solvers.forest.sums import Factors, Sums, added, factors

Records: TypeAlias = NDArray[Any]

# Links are unsigned and a node fills 128 bytes, which makes following a link quickest.
NONE: Any = np.uint32(2**32 - 1)
NODE = np.dtype(
    [
        # Over the node's subtree: `Sums`, and how far it can rise or fall before an arc blocks.
        *((name, "f8") for name in ("supply", "demand", "high", "low", "rise", "fall")),
        *((name, "u4") for name in ("count", "sibling", "child", "parent", "previous", "tree")),
        # Of the node alone. `side` is 1 at a source and -1 at a target; `cost` is of the arc to its parent.
        *(
            (name, "f8")
            for name in ("log_potential", "side", "mass", "cost", "own_high", "own_low", "padding")
        ),
    ],
    align=True,
)
TREE = np.dtype([("shift", "f8"), ("count", "i8")])

_TINY = 1e-300


@step
def sums_of(node: Any) -> Sums:
    return node.supply, node.demand, node.high, node.low


@step
def shifted_log_potential(nodes: Records, trees: Records, x: int) -> float:
    return nodes[x].log_potential + trees[nodes[x].tree].shift


@kernel
def read_potentials(nodes: Records, trees: Records) -> Floats:
    """-log u at the sources and -log v at the targets. No two may add up to more than their arc's cost."""
    potentials = np.empty(len(nodes))
    for x in range(len(nodes)):
        potentials[x] = -nodes[x].side * shifted_log_potential(nodes, trees, x)
    return potentials


@step
def shift_limit(node: Any, side: float) -> float:
    """The `scaled_shift` at which an arc blocks, as a subtree shifts up (`side` 1) or down (`side` -1)."""
    return node.rise if side > 0 else node.fall


@step
def scaled_shift(by: Factors, side: float) -> float:
    """exp(2 side shift) - 1, the scale on which the ratio test needs no logarithm."""
    unit, change = by[0], by[1] if side > 0 else by[2]
    return change * (change + 2 * unit) + (unit - 1)


@step
def attach(nodes: Records, x: int, parent: int, cost: float) -> None:
    node, first = nodes[x], nodes[parent].child
    node.parent, node.sibling, node.previous, node.cost = parent, first, NONE, cost
    nodes[parent].child = x
    if first != NONE:
        nodes[first].previous = x


@step
def detach(nodes: Records, x: int) -> None:
    node = nodes[x]
    if node.previous == NONE:
        nodes[node.parent].child = node.sibling
    else:
        nodes[node.previous].sibling = node.sibling
    if node.sibling != NONE:
        nodes[node.sibling].previous = node.previous
    node.parent = NONE


@step
def update_sums(nodes: Records, x: int) -> None:
    """Recompute a node's sums from its children. Subtracting instead would lose the light ones."""
    node = nodes[x]
    own = node.own_high + node.own_low
    sums = max(own, 0.0), max(-own, 0.0), node.own_high, node.own_low
    rise, fall, count, y = np.inf, np.inf, 1, node.child
    while y != NONE:
        child = nodes[y]
        sums = added(sums, sums_of(child))
        rise, fall = min(rise, child.rise), min(fall, child.fall)
        count, y = count + child.count, child.sibling
    node.supply, node.demand, node.high, node.low = sums
    if node.side > 0:
        fall = min(fall, (sums[2] + sums[3] + _TINY) / sums[1])
    else:
        rise = min(rise, (_TINY - (sums[2] + sums[3])) / sums[0])
    node.rise, node.fall, node.count = rise, fall, count


@step
def update_sums_to_root(nodes: Records, x: int) -> int:
    """Bring the sums from a node to its root up to date, and return the root."""
    while True:
        update_sums(nodes, x)
        if nodes[x].parent == NONE:
            return x
        x = nodes[x].parent


@step
def cut(nodes: Records, x: int) -> int:
    """Drop the arc above a node, and return the root of what is left."""
    parent = nodes[x].parent
    detach(nodes, x)
    return update_sums_to_root(nodes, parent)


@step
def root_of(nodes: Records, x: int) -> int:
    while nodes[x].parent != NONE:
        x = nodes[x].parent
    return x


@step
def link(nodes: Records, x: int, parent: int, cost: float) -> None:
    """Root the tree of `x` at `x`, and attach it to a node of another tree. The sums go stale."""
    while x != NONE:
        above, above_cost = nodes[x].parent, nodes[x].cost
        if above != NONE:
            detach(nodes, x)
        attach(nodes, x, parent, cost)
        x, parent, cost = above, x, above_cost


@step
def recentre(nodes: Records, root: int) -> int:
    """Move the root until no branch holds nearly all the mass, and return it."""
    most = 0.75 * (nodes[root].supply + nodes[root].demand)
    y = nodes[root].child
    while y != NONE:
        if nodes[y].supply + nodes[y].demand > most:
            detach(nodes, y)
            update_sums(nodes, root)
            attach(nodes, root, y, nodes[y].cost)
            update_sums(nodes, y)
            root, y = y, nodes[y].child
        else:
            y = nodes[y].sibling
    return root


@step
def unused_tree(trees: Records, x: int) -> int:
    """There are two slots a node, so a search from the node's own ends soon."""
    tree = 2 * x
    while trees[tree].count:
        tree = (tree + 1) % len(trees)
    return tree


@step
def rebuild(nodes: Records, trees: Records, top: int, log_potential: float, tree: int) -> None:
    """Put a subtree in `tree` with this log potential at its top, and recompute its sums."""
    x = top
    while True:
        node = nodes[x]
        node.log_potential = log_potential
        unit, up, _ = factors(node.side * log_potential)
        node.own_high, node.own_low = node.side * node.mass * unit, node.side * node.mass * up
        trees[node.tree].count -= 1
        trees[tree].count += 1
        node.tree = tree
        y = node.child
        while y == NONE:
            update_sums(nodes, x)
            if x == top:
                return
            x, y = nodes[x].parent, nodes[x].sibling
        x, log_potential = y, nodes[x].log_potential - nodes[y].side * nodes[y].cost
