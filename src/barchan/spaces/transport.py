"""The result of one transport problem."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from barchan.runtime.arrays import Floats
from barchan.solvers.solution import Solution

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(eq=False, repr=False)
class Transport:
    """An optimal plan from n source points to m target points, and its certificate.

    Attributes
    ----------
    solution : Solution
        The solver's raw arrays.
    solver : str
        Which solver ran: "exact", "entropic" or "grid".
    p : float
        The power of the distance that the cost is.

    Examples
    --------
    >>> result = bc.Wasserstein().transport(bc.Measure([0, 1]), bc.Measure([3, 2]))
    >>> result.cost, result.solver, result.plan.toarray().tolist()
    (4.0, 'exact', [[0.0, 0.5], [0.5, 0.0]])
    """

    solution: Solution
    solver: str
    p: float = 2.0

    @property
    def cost(self) -> float:
        """The plan's total cost: the distance to the power `p`."""
        return float(self.solution.cost)

    @property
    def distance(self) -> float:
        """The `p`-th root of the cost."""
        cost = self.cost
        return cost if self.p == 1 else math.sqrt(max(cost, 0.0)) if self.p == 2 else cost ** (1 / self.p)

    @property
    def gap(self) -> float:
        """The most by which the cost can exceed the optimum, rounding included, relative to the cost."""
        return float(self.solution.gap)

    @property
    def potentials(self) -> tuple[Floats, Floats]:
        """(n,) and (m,) dual variables, whose sums against the masses add up to the dual value."""
        return self.solution.source_potential, self.solution.target_potential

    @cached_property
    def plan(self) -> "csr_array":
        """(n, m) the mass sent from each source point to each target point, as a SciPy sparse array."""
        from scipy.sparse import csr_array

        rows, columns, flows = self.solution[:3]
        used = flows > 0
        return csr_array((flows[used], (rows[used], columns[used])), shape=tuple(map(len, self.potentials)))

    def __repr__(self) -> str:
        return f"<Transport of cost {self.cost:.6g} by the {self.solver} solver, gap {self.gap:.1e}>"


def solver_name(solvers: Iterable[str]) -> str:
    """One name for work that several solves did: "exact" only if all of them were."""
    return max(solvers, key=lambda name: name != "exact", default="exact")
