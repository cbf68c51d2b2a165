"""The Wasserstein spaces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from barchan.geometry import Measure
from barchan.geometry.period import PeriodLike
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError, InputError
from barchan.solvers.batch import Problem, Solutions, balanced_batch
from barchan.solvers.entropic import solve_entropic
from barchan.solvers.ground import Ground
from barchan.solvers.simplex import solve_balanced
from barchan.solvers.solution import Solution
from barchan.spaces.checks import check_length, check_period
from barchan.spaces.large_images import are_images, are_large, solve_images
from barchan.spaces.space import Space
from barchan.spaces.transport import Transport
from barchan.storage import stored

_SOLVERS = ("auto", "exact", "grid")


@stored("wasserstein", "blur solver tol p period")
@dataclass
class Wasserstein(Space):
    """The Wp geometry, in which mass only moves. It compares shapes: each input is scaled to unit mass.

    Parameters
    ----------
    blur : float, optional
        A length in your units over which to smooth the plan by entropy. By default there is none.
    solver : {"auto", "exact", "grid"}, default "auto"
        Which solver to run when there is no blur. "grid" takes near-linear time, and runs for every pair of
        fields on 2-D or 3-D grids; other pairs are solved exactly. "auto" keeps it for pairs with more than
        32,768 non-zero nodes between them, and solves exactly what it cannot certify.
    tol : float, default 0.01
        The most by which the grid solver's distance may exceed the exact one, as a fraction of it. Past
        300,000 non-zero nodes, images too alike for that are certified to a twentieth of a pixel instead.
    p : float, default 2
        The exponent, from 1 up: moving a unit of mass costs its distance to the power p. Any p gives
        distances, plans and geodesics. A blur, the grid solver, tangents, barycentres and embeddings need 2.
    period : float or tuple, optional
        The length after which coordinates repeat: one for all axes, or one or None for each, such as
        `(None, 2 * np.pi)` for rapidity and azimuth. Mass then takes the short way round.

    Examples
    --------
    >>> bc.Wasserstein().distance(bc.Measure([0, 1], [5, 5]), bc.Measure([2, 3]))
    2.0
    >>> bc.Wasserstein(p=1, period=360).distance(bc.Measure([350, 100]), bc.Measure([10, 100]))
    10.0
    """

    blur: float | None = None
    solver: str = "auto"
    tol: float = 0.01
    p: float = 2.0
    period: PeriodLike = None

    def __post_init__(self) -> None:
        self.kappa = math.inf
        if self.solver not in _SOLVERS:
            raise InputError(f"solver must be one of {', '.join(_SOLVERS)}, not {self.solver!r}.")
        if not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise InputError(f"tol must be a fraction between 0 and 1, such as 0.01, not {self.tol!r}.")
        if not (isinstance(self.p, Real) and 1 <= self.p < math.inf):
            raise InputError(f"p must be a finite number from 1 up, not {self.p!r}.")
        self.period = check_period(self.period)
        if self.solver == "grid" and not self._is_euclidean:
            raise InputError('The grid solver needs p = 2 and no period. Use solver="exact".')
        if self.blur is not None:
            if self.p != 2:
                raise InputError(f"A blur needs p = 2, not p = {self.p:g}. Leave the blur out.")
            check_length(self.blur, "blur")
            if self.solver != "auto":
                raise InputError(f"The {self.solver} solver takes no blur. Give either blur or solver.")

    @property
    def _is_euclidean(self) -> bool:
        """Whether the cost is the plain squared distance."""
        return self.p == 2 and not (any(self.period) if isinstance(self.period, tuple) else self.period)

    def _ground(self, ndim: int) -> Ground | None:
        return None if self.p == 2 and self.period is None else (float(self.p), self.periods(ndim))

    def masses(self, measure: Measure) -> Floats:
        total = measure.total
        if not 0 < total < math.inf:
            raise InputError(
                f"A measure has total mass {total:g}, so Wasserstein cannot scale it to 1. "
                "HellingerKantorovich accepts an empty measure."
            )
        return measure.masses / total

    def solver_for(self, mu: Measure, nu: Measure) -> str:
        if self.blur:
            return "entropic"
        if self.solver == "exact" or not self._is_euclidean or not are_images(mu, nu):
            return "exact"
        return "grid" if self.solver == "grid" or are_large(mu, nu) else "exact"

    def transport(self, mu: Measure, nu: Measure) -> Transport:
        try:
            return super().transport(mu, nu)
        except ConvergenceError:
            if self.solver != "auto" or self.solver_for(mu, nu) != "grid":
                raise
        return Transport(self._solve(mu, nu, "exact"), "exact")

    def _solve(self, mu: Measure, nu: Measure, solver: str) -> Solution:
        if solver == "grid":
            return solve_images(mu, self.masses(mu), nu, self.masses(nu), float(self.tol))
        problem = mu.points, self.masses(mu), nu.points, self.masses(nu)
        if self.blur:
            return solve_entropic(*problem, float(self.blur), None, self.periods(mu.ndim))
        return solve_balanced(*problem, self._ground(mu.ndim))

    def solve_batch(self, problems: Sequence[Problem]) -> Solutions:
        return balanced_batch(problems, self._ground(problems[0][0].shape[1]))

    def shoot(self, masses: Floats, velocity: Floats, growth: Floats) -> tuple[Floats, Floats]:
        return velocity, masses
