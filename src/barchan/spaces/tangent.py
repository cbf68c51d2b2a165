"""Tangent vectors: how a measure starts to move, grow and appear."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.measure import Measure, merge
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError


@dataclass(init=False, eq=False)
class Tangent:
    """A direction in which a measure of n points can change. Tangents add, subtract and scale.

    Parameters
    ----------
    velocity : array of shape (n, d)
        The initial velocity of each point, in your units of length per unit time.
    growth : array of shape (n,), optional
        The initial relative rate at which each point gains mass; -2 makes it vanish at time 1. Zero by
        default, and always in Wasserstein space.
    created : Measure, optional
        Mass that appears from nothing, as the square of time. Empty by default.

    Examples
    --------
    >>> mu, nu = bc.Measure([[0, 0]]), bc.Measure([[3, 4]])
    >>> (0.5 * bc.Wasserstein().log(mu, nu)).velocity.tolist()
    [[1.5, 2.0]]
    """

    velocity: Floats
    growth: Floats
    __array_ufunc__ = None  # so that a NumPy scalar times a tangent is a tangent

    def __init__(
        self, velocity: ArrayLike, growth: ArrayLike | None = None, created: Measure | None = None
    ) -> None:
        velocity = finite_array(velocity, "velocity")
        self.velocity = velocity[:, None] if velocity.ndim == 1 else velocity
        self.growth = np.zeros(velocity.shape[:1]) if growth is None else finite_array(growth, "growth")
        if self.velocity.ndim != 2 or self.growth.shape != velocity.shape[:1]:
            raise InputError(
                f"velocity and growth must have shapes (n, d) and (n,), not {velocity.shape} and "
                f"{self.growth.shape}."
            )
        self._sites = Measure(self.velocity[:0]) if created is None else created
        # What adds and scales is the square root of created mass, which a difference can make negative.
        self._roots = np.sqrt(self._sites.masses)

    @property
    def created(self) -> Measure:
        """The mass that has appeared from nothing by time 1."""
        appearing = np.flatnonzero(self._roots > 0)
        return self._sites.select(appearing).with_masses(self._roots[appearing] ** 2)

    def created_overlap(self, other: "Tangent") -> float:
        """The sum over shared points of the products of the square roots of created mass."""
        return float(np.dot(*self._aligned(other)[1:]))

    def _aligned(self, other: "Tangent") -> tuple[Measure, Floats, Floats]:
        """The distinct sites of both tangents, and each one's roots on them."""
        if not len(self._roots) + len(other._roots):
            return self._sites, self._roots, other._roots
        sites, split = merge([self._sites, other._sites]), len(self._roots)
        _, distinct, where = np.unique(sites.points, axis=0, return_index=True, return_inverse=True)

        def merged(where: np.ndarray, roots: Floats) -> Floats:
            masses = np.bincount(where, roots * np.abs(roots), len(distinct))
            return np.sign(masses) * np.sqrt(np.abs(masses))

        where = where.ravel()
        return sites.select(distinct), merged(where[:split], self._roots), merged(where[split:], other._roots)

    def __add__(self, other: "Tangent") -> "Tangent":
        if other.velocity.shape != self.velocity.shape:
            raise InputError("Only tangents at the same measure can be added.")
        total = Tangent(self.velocity + other.velocity, self.growth + other.growth)
        total._sites, ours, theirs = self._aligned(other)
        total._roots = ours + theirs
        return total

    def __mul__(self, factor: float) -> "Tangent":
        scaled = Tangent(factor * self.velocity, factor * self.growth)
        scaled._sites, scaled._roots = self._sites, factor * self._roots
        return scaled

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Tangent":
        return self * (1 / divisor)

    def __neg__(self) -> "Tangent":
        return self * -1.0

    def __sub__(self, other: "Tangent") -> "Tangent":
        return self + -other
