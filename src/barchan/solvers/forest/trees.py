"""The forest: rooted trees whose nodes keep sums over their subtrees.

Flows are not stored; they follow from those sums. A tree's shift is stored once, apart from its nodes'
heights. So a change costs a walk to the root and a visit to the smaller part, never to the whole tree.
Roots stay near the centre of weight, where the flows into light branches keep all their digits.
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
        # Over the node's subtree: `Sums`, and how far it can rise or fall before an arc runs dry.
        *((name, "f8") for name in ("supply", "demand", "coarse", "fine", "rise", "fall")),
        *((name, "u4") for name in ("count", "sibling", "child", "parent", "previous", "tree")),
        # Of the node alone. `side` is 1 at a source and -1 at a target; `cost` is of the arc to its parent.
        *((name, "f8") for name in ("height", "side", "mass", "cost", "own_coarse", "own_fine", "padding")),
    ],
    align=True,
)
TREE = np.dtype([("shift", "f8"), ("count", "i8")])

_TINY = 1e-300


@step
def sums_of(node: Any) -> Sums:
    return node.supply, node.demand, node.coarse, node.fine


@step
def true_height(nodes: Records, trees: Records, x: int) -> float:
    return nodes[x].height + trees[nodes[x].tree].shift


@kernel
def read_potentials(nodes: Records, trees: Records) -> Floats:
    """-log u at the sources and -log v at the targets. No two may add up to more than their arc's cost."""
    potentials = np.empty(len(nodes))
    for x in range(len(nodes)):
        potentials[x] = -nodes[x].side * true_height(nodes, trees, x)
    return potentials


@step
def headroom(node: Any, side: float) -> float:
    """The largest `strain` that a subtree bears when it rises (`side` 1) or falls (`side` -1)."""
    return node.rise if side > 0 else node.fall


@step
def strain(by: Factors, side: float) -> float:
    """exp(2 side shift) - 1, the scale on which headroom needs no logarithm."""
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
def gather(nodes: Records, x: int) -> None:
    """Recompute a node's sums from its children. Subtracting instead would lose the light ones."""
    node = nodes[x]
    own = node.own_coarse + node.own_fine
    sums = max(own, 0.0), max(-own, 0.0), node.own_coarse, node.own_fine
    rise, fall, count, y = np.inf, np.inf, 1, node.child
    while y != NONE:
        child = nodes[y]
        sums = added(sums, sums_of(child))
        rise, fall, count, y = (
            min(rise, child.rise),
            min(fall, child.fall),
            count + child.count,
            child.sibling,
        )
    node.supply, node.demand, node.coarse, node.fine = sums
    if node.side > 0:
        fall = min(fall, (sums[2] + sums[3] + _TINY) / sums[1])
    else:
        rise = min(rise, (_TINY - (sums[2] + sums[3])) / sums[0])
    node.rise, node.fall, node.count = rise, fall, count


@step
def gather_upwards(nodes: Records, x: int) -> int:
    """Bring the sums from a node to its root up to date, and return the root."""
    while True:
        gather(nodes, x)
        if nodes[x].parent == NONE:
            return x
        x = nodes[x].parent


@step
def cut(nodes: Records, x: int) -> int:
    """Drop the arc above a node, and return the root of what is left."""
    parent = nodes[x].parent
    detach(nodes, x)
    return gather_upwards(nodes, parent)


@step
def root_of(nodes: Records, x: int) -> int:
    while nodes[x].parent != NONE:
        x = nodes[x].parent
    return x


@step
def hang(nodes: Records, x: int, parent: int, cost: float) -> None:
    """Hang the tree of `x`, by `x`, from a node of another tree. The sums go stale."""
    while x != NONE:
        above, above_cost = nodes[x].parent, nodes[x].cost
        if above != NONE:
            detach(nodes, x)
        attach(nodes, x, parent, cost)
        x, parent, cost = above, x, above_cost


@step
def recentre(nodes: Records, root: int) -> int:
    """Move the root until no branch holds nearly all the weight, and return it."""
    most = 0.75 * (nodes[root].supply + nodes[root].demand)
    y = nodes[root].child
    while y != NONE:
        if nodes[y].supply + nodes[y].demand > most:
            detach(nodes, y)
            gather(nodes, root)
            attach(nodes, root, y, nodes[y].cost)
            gather(nodes, y)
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
def rebuild(nodes: Records, trees: Records, top: int, height: float, tree: int) -> None:
    """Put a subtree in `tree` with its top at `height`: heights on the way down, sums on the way up."""
    x = top
    while True:
        node = nodes[x]
        node.height = height
        unit, up, _ = factors(node.side * height)
        node.own_coarse, node.own_fine = node.side * node.mass * unit, node.side * node.mass * up
        trees[node.tree].count -= 1
        trees[tree].count += 1
        node.tree = tree
        y = node.child
        while y == NONE:
            gather(nodes, x)
            if x == top:
                return
            x, y = nodes[x].parent, nodes[x].sibling
        x, height = y, nodes[x].height - nodes[y].side * nodes[y].cost
