"""The energy mover's distance of particle physics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from barchan.geometry import Measure
from barchan.geometry.period import PeriodLike
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.solvers.batch import Problem, Solutions, matrix_batch
from barchan.solvers.simplex.small import solve_by_matrix
from barchan.solvers.solution import Solution
from barchan.spaces.checks import check_length, check_period
from barchan.spaces.space import Space
from barchan.storage import stored


@stored("energy_mover", "radius period")
@dataclass
class EnergyMover(Space):
    """The energy mover's distance of Komiske, Metodiev and Thaler: W1, with a price for unequal totals.

    All of the lighter measure's mass moves, at its distance over `radius` for each unit. The difference of
    the totals is added. Masses are taken as they are given, and the distance has their unit, such as GeV.
    It has no geodesics, barycentres or embeddings.

    Parameters
    ----------
    radius : float, default 1.0
        R, in the points' units; usually the jet radius. The triangle inequality holds if no two particles
        are more than 2 R apart.
    period : float or tuple, optional
        As for `Wasserstein`: `(None, 2 * np.pi)` for points (rapidity, phi).

    Examples
    --------
    >>> light, heavy = bc.Measure([[0, 0]], [100]), bc.Measure([[0.3, 0.4]], [120])
    >>> bc.EnergyMover(radius=1.0).distance(light, heavy)
    70.0
    """

    radius: float = 1.0
    period: PeriodLike = None

    def __post_init__(self) -> None:
        self.kappa, self.blur, self.p = math.inf, None, 1.0
        check_length(self.radius, "radius")
        self.period = check_period(self.period)

    @property
    def balanced(self) -> bool:
        """False: the totals may differ."""
        return False

    @property
    def unit_length(self) -> float:
        return float(self.radius)

    def disposal_cost(self, own: Measure, other: Measure) -> float:
        return 1.0 if own.total >= other.total else math.inf

    def masses(self, measure: Measure) -> Floats:
        return measure.masses

    def solver_for(self, mu: Measure, nu: Measure) -> str:
        return "exact"

    def _solve(self, mu: Measure, nu: Measure, solver: str) -> Solution:
        ground = 1.0, self.periods(mu.ndim)
        return solve_by_matrix(mu.points, mu.masses, nu.points, nu.masses, ground, float(self.radius))

    def solve_batch(self, problems: Sequence[Problem]) -> Solutions:
        return matrix_batch(problems, (1.0, self.periods(problems[0][0].shape[1])), float(self.radius))

    def require_quadratic(self, subject: str) -> None:
        raise InputError(
            f"{subject} needs a squared cost, and EnergyMover gives only distances and plans. For unequal "
            "totals use HellingerKantorovich."
        )

    def shoot(self, masses: Floats, velocity: Floats, growth: Floats) -> tuple[Floats, Floats]:
        return velocity, masses
