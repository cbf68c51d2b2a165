"""The quadratic Wasserstein space."""

import math
from dataclasses import dataclass

from barchan.geometry import Measure
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.solvers.entropic import solve_entropic
from barchan.solvers.simplex import solve_balanced
from barchan.solvers.solution import Solution
from barchan.spaces.checks import check_length
from barchan.spaces.space import Space
from barchan.storage import storable

_SOLVERS = ("auto", "exact")


@storable
@dataclass
class Wasserstein(Space):
    """The W2 geometry, in which mass only moves. It compares shapes: each input is scaled to unit mass.

    Parameters
    ----------
    blur : float, optional
        A length in your units over which to smooth the plan by entropy. By default there is none.
    solver : {"auto", "exact"}, default "auto"
        Which solver to run when there is no blur.

    Examples
    --------
    >>> bc.Wasserstein().distance(bc.Measure([0, 1], [5, 5]), bc.Measure([2, 3]))
    2.0
    """

    blur: float | None = None
    solver: str = "auto"

    def __post_init__(self) -> None:
        self.kappa = math.inf
        if self.solver not in _SOLVERS:
            raise InputError(f"solver must be one of {', '.join(_SOLVERS)}, not {self.solver!r}.")
        if self.blur is not None:
            check_length(self.blur, "blur")
            if self.solver != "auto":
                raise InputError(f"The {self.solver} solver takes no blur. Give either blur or solver.")

    def masses(self, measure: Measure) -> Floats:
        total = measure.total
        if not 0 < total < math.inf:
            raise InputError(
                f"A measure has total mass {total:g}, so Wasserstein cannot scale it to 1. "
                "HellingerKantorovich accepts an empty measure."
            )
        return measure.masses / total

    def solver_for(self, mu: Measure, nu: Measure) -> str:
        return "entropic" if self.blur else "exact"

    def _solve(self, mu: Measure, nu: Measure, solver: str) -> Solution:
        problem = mu.points, self.masses(mu), nu.points, self.masses(nu)
        return solve_entropic(*problem, float(self.blur)) if self.blur else solve_balanced(*problem)

    def shoot(self, masses: Floats, velocity: Floats, growth: Floats) -> tuple[Floats, Floats]:
        return velocity, masses
