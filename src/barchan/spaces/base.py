"""The operations on one pair of measures, from which all the others are built."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from barchan.geometry import Domain, Measure
from barchan.geometry.collection import Samples, as_measures
from barchan.geometry.measure import merge
from barchan.geometry.period import PeriodLike, axis_periods, shortest_offsets
from barchan.geometry.signed import Sample
from barchan.geometry.wrapping import wrap
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.runtime.parameters import Parametrised
from barchan.solvers.batch import Problem, Solutions
from barchan.solvers.solution import Solution
from barchan.spaces.checks import check_pair
from barchan.spaces.logarithm import initial_motion
from barchan.spaces.tangent import Tangent
from barchan.spaces.transport import Transport


class BaseSpace(Parametrised, ABC):
    """Transport between two measures, and the logarithm, exponential and inner product that it defines."""

    kappa: float
    blur: float | None
    p: float
    period: PeriodLike

    @abstractmethod
    def masses(self, measure: Measure) -> Floats:
        """(n,) the masses of a measure as this space reads them."""

    @abstractmethod
    def solver_for(self, mu: Measure, nu: Measure) -> str:
        """The name of the solver that `transport` runs on this pair."""

    @abstractmethod
    def _solve(self, mu: Measure, nu: Measure, solver: str) -> Solution:
        """Solve the pair with the solver of this name."""

    @abstractmethod
    def solve_batch(self, problems: Sequence[Problem]) -> Solutions:
        """Solve small problems exactly, in one call. None stands for any that `transport` must solve."""

    @abstractmethod
    def shoot(self, masses: Floats, velocity: Floats, growth: Floats) -> tuple[Floats, Floats]:
        """How far particles with this initial motion have moved by time 1, and their masses then."""

    @property
    def balanced(self) -> bool:
        """Whether mass can only move, as in Wasserstein space."""
        return self.kappa == math.inf

    @property
    def unit_length(self) -> float:
        """The length by which the cost divides distances."""
        return 1.0

    def disposal_cost(self, own: Measure, other: Measure) -> float:
        """The fixed price, if there is one, of a unit of extra mass in `own` that is not moved to `other`."""
        return math.inf

    def periods(self, ndim: int) -> Floats:
        """(ndim,) the period of each axis, or 0 if it has none."""
        return axis_periods(self.period, ndim)

    def offsets(self, sources: Floats, targets: Floats) -> Floats:
        """`targets - sources` for points (..., d), the short way round each periodic axis."""
        offsets = targets - sources
        return offsets if self.period is None else shortest_offsets(offsets, self.periods(offsets.shape[-1]))

    def require_quadratic(self, subject: str) -> None:
        """Refuse what only the squared cost defines. `subject` starts the error's sentence."""
        if self.p != 2:
            raise InputError(
                f"{subject} needs p = 2, the only exponent with a tangent space, but this space has "
                f"p = {self.p:g}. Use Wasserstein(p=2), or keep to distances, plans and geodesics."
            )

    def transport(self, mu: Measure, nu: Measure) -> Transport:
        """Solve the transport problem from `mu` to `nu`.

        Returns
        -------
        Transport
            With `cost` (the distance to the power p), `plan`, `potentials`, `gap` and `solver`.

        Examples
        --------
        >>> bc.Wasserstein().transport(bc.Measure([[0, 0]]), bc.Measure([[3, 4]])).cost
        25.0
        """
        check_pair(mu, nu)
        solver = self.solver_for(mu, nu)
        return Transport(self._solve(mu, nu, solver), solver, self.p)

    def log(self, mu: Measure, nu: Measure) -> Tangent:
        """The tangent at `mu` that points to `nu`.

        A point whose mass the plan splits gets the mean motion of its parts. When none splits, `exp`
        returns `nu` and the squared norm is the squared distance; otherwise the norm is smaller.

        Returns
        -------
        Tangent
            With `velocity` (n, d), `growth` (n,) and the Measure `created`.

        Examples
        --------
        >>> bc.HellingerKantorovich(1.0).log(bc.Measure([0], [1]), bc.Measure([0], [4])).growth.tolist()
        [2.0]
        """
        return self.tangent_of(mu, nu, self.transport(mu, nu).solution)

    def tangent_of(self, mu: Measure, nu: Measure, solution: Solution) -> Tangent:
        """`log` for a pair that is solved already."""
        velocity, growth, created = self.motion(mu, nu, solution)
        sites = np.flatnonzero(created)
        return Tangent(velocity, growth, nu.select(sites) if len(sites) else None)

    def motion(self, mu: Measure, nu: Measure, solution: Solution) -> tuple[Floats, Floats, Floats]:
        """`tangent_of` as bare arrays: velocity (n, d), growth (n,) and the mass created at `nu`'s points."""
        self.require_quadratic("A logarithm or an embedding")
        return initial_motion(mu, nu, solution, float(self.kappa), self.periods(mu.ndim))

    def exp(self, mu: Measure, tangent: Tangent) -> Measure:
        """The measure reached at time 1 from `mu` along a tangent.

        Its first points are those of `mu`, moved and in the same order; created mass follows them.

        Examples
        --------
        >>> space, mu = bc.Wasserstein(), bc.Measure([0, 1])
        >>> space.exp(mu, 2 * space.log(mu, bc.Measure([1, 3]))).points.ravel().tolist()
        [2.0, 5.0]
        """
        self._check_tangent(mu, tangent)
        moved = mu.moved(*self.shoot(self.masses(mu), tangent.velocity, tangent.growth))
        created = tangent.created
        return wrap(merge([moved, created]) if len(created) else moved, self.periods(mu.ndim), [mu])

    def inner(self, mu: Measure, first: Tangent, second: Tangent) -> float:
        """The inner product of two tangents at `mu`, in the units of the squared distance.

        Examples
        --------
        >>> space, mu = bc.Wasserstein(), bc.Measure([[0, 0]])
        >>> tangent = space.log(mu, bc.Measure([[3, 4]]))
        >>> space.inner(mu, tangent, tangent)
        25.0
        """
        self._check_tangent(mu, first)
        self._check_tangent(mu, second)
        roots = np.sqrt(self.masses(mu))
        moving = np.vdot(roots[:, None] * first.velocity, roots[:, None] * second.velocity)
        if self.balanced:
            return float(moving)
        growing = np.vdot(roots * first.growth, roots * second.growth) / 4
        return float(moving + self.kappa**2 * (growing + first.created_overlap(second)))

    def collect(
        self, samples: Samples, domain: Domain | None = None, name: str = "measures"
    ) -> list[Measure]:
        """A collection as a list of Measures, naming any that this space cannot take."""
        measures = as_measures(samples, domain, name)
        if self.balanced:
            refuse_empty(measures, name)
        return measures

    def _check_tangent(self, mu: Measure, tangent: Tangent) -> None:
        self.require_quadratic("A tangent")
        if tangent.velocity.shape != mu.points.shape:
            raise InputError(
                f"The tangent's velocity has shape {tangent.velocity.shape}, but the measure's points have "
                f"shape {mu.points.shape}. A tangent belongs to the measure that was log's first argument."
            )
        if self.balanced and (tangent.growth.any() or len(tangent.created)):
            raise InputError("Mass cannot grow or appear in Wasserstein space. Use HellingerKantorovich.")


def refuse_empty(samples: Iterable[Sample], name: str) -> None:
    """Refuse samples that cannot be scaled to unit mass."""
    for index, sample in enumerate(samples):
        if not sample.total:
            raise InputError(f"{name}[{index}] has no mass, so it cannot be scaled to 1. Remove it.")
