"""The arithmetic of a quantity's tree, on arrays or on symbolic expressions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.surrogate.quantities.syntax import Name, Operation, Reduction, Tree, leaves

Leaf = Callable[[Name | Reduction], Any]

_OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "neg": np.negative,
    "abs": np.absolute,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
}


def evaluate(tree: Tree, value_of: Leaf) -> Any:
    """The tree's value, given each leaf's."""
    if isinstance(tree, Operation):
        return _OPERATORS[tree.operator](*(evaluate(operand, value_of) for operand in tree.operands))
    return tree if isinstance(tree, float) else value_of(tree)


def spread(tree: Tree, value_of: Leaf, deviations: dict[Any, Floats]) -> Any:
    """The tree's standard deviation, if the leaves in `deviations` err independently by so much."""
    centre, variance = evaluate(tree, value_of), 0.0

    def change(moved: Name | Reduction, step: Floats) -> Floats:
        return abs(
            evaluate(tree, lambda leaf: value_of(leaf) + step if leaf == moved else value_of(leaf)) - centre
        )

    for leaf in filter(deviations.__contains__, dict.fromkeys(leaves(tree))):
        changes = change(leaf, deviations[leaf]), change(leaf, -deviations[leaf])
        # One of the two steps may leave the domain of a root or a logarithm.
        variance += np.square((np.fmax(*changes) + np.fmin(*changes)) / 2)
    return np.sqrt(variance)
