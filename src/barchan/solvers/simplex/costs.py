"""The kinds of cost that the simplex runs on.

Each has three methods:

- `between(row, column)` is the cost of an arc;
- `prepare(v, partners)` readies a search, for these column potentials and rows that serve the columns;
- `search(prepared, row, column, limit, keep, found)` finds a row's columns of least net cost.
"""

from typing import Any, TypeAlias

from numba import types
from numba.extending import overload

from barchan.runtime.arrays import Floats
from barchan.runtime.methods import compile_methods
from barchan.solvers.ground import Ground
from barchan.solvers.simplex.matrix import Matrix
from barchan.solvers.simplex.power import Power
from barchan.solvers.simplex.quadratic import Quadratic

Costs: TypeAlias = Quadratic | Power | Matrix

compile_methods(Quadratic, "between", "search", "summarise", "bounds", "net_costs")
compile_methods(Quadratic, "prepare", allocating=True)


def point_costs(x: Floats, y: Floats, ground: Ground | None) -> Quadratic | Power:
    """The costs from the points `x` to `y`, which should both be in k-d order."""
    return Quadratic(x, y) if ground is None else Power(x, y, *ground)


@overload(point_costs, strict=False)
def _point_costs_in_kernels(x: Any, y: Any, ground: Any) -> Any:
    if ground is types.none:
        return lambda x, y, ground: Quadratic(x, y)
    return lambda x, y, ground: Power(x, y, ground[0], ground[1])
