"""The Hellinger-Kantorovich space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from barchan.geometry import Measure
from barchan.geometry.period import PeriodLike
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.solvers.batch import Problem, Solutions, unbalanced_batch
from barchan.solvers.entropic import solve_entropic
from barchan.solvers.forest import solve_unbalanced
from barchan.solvers.solution import Solution
from barchan.spaces.checks import check_length, check_period
from barchan.spaces.space import Space
from barchan.storage import stored


@stored("hellinger_kantorovich", "kappa blur period")
@dataclass
class HellingerKantorovich(Space):
    """The geometry in which mass moves, grows and shrinks. It takes masses as they are given.

    Parameters
    ----------
    kappa : float
        The length, in your units, at which moving mass costs about as much as making it anew. No mass
        travels as far as kappa pi / 2. Large kappa gives W2, small kappa the Hellinger distance times kappa.
    blur : float, optional
        A length in your units over which to smooth the plan by entropy. By default the plan is exact.
    period : float or tuple, optional
        The length after which coordinates repeat: one for all axes, or one or None for each, such as
        `(None, 2 * np.pi)` for rapidity and azimuth. Mass then takes the short way round.

    Examples
    --------
    >>> space = bc.HellingerKantorovich(kappa=1.0)
    >>> round(space.distance(bc.Measure([0], [1]), bc.Measure([0], [9])), 9)
    2.0
    """

    kappa: float
    blur: float | None = None
    period: PeriodLike = None

    def __post_init__(self) -> None:
        self.p, self.period = 2.0, check_period(self.period)
        check_length(self.kappa, "kappa")
        if not 1e-100 <= float(self.kappa) <= 1e100:
            raise InputError(
                f"kappa must lie between 1e-100 and 1e100, not at {self.kappa}. Change your units."
            )
        if self.blur is not None:
            check_length(self.blur, "blur")

    def masses(self, measure: Measure) -> Floats:
        return measure.masses

    def solver_for(self, mu: Measure, nu: Measure) -> str:
        return "entropic" if self.blur else "exact"

    def _solve(self, mu: Measure, nu: Measure, solver: str) -> Solution:
        problem = mu.points, mu.masses, nu.points, nu.masses
        if self.blur:
            return solve_entropic(*problem, float(self.blur), float(self.kappa), self.periods(mu.ndim))
        return solve_unbalanced(*problem, float(self.kappa), self.periods(mu.ndim))

    def solve_batch(self, problems: Sequence[Problem]) -> Solutions:
        return unbalanced_batch(problems, float(self.kappa), self.periods(problems[0][0].shape[1]))

    def shoot(self, masses: Floats, velocity: Floats, growth: Floats) -> tuple[Floats, Floats]:
        # A straight line on the cone whose angle is position over kappa and whose radius is root mass.
        across, along = np.linalg.norm(velocity, axis=1) / self.kappa, 1 + growth / 2
        scale = np.divide(np.arctan2(across, along), across, out=np.zeros_like(across), where=across > 0)
        return scale[:, None] * velocity, (np.sqrt(masses) * np.hypot(across, along)) ** 2
