"""Tangent vectors: how a measure starts to move, grow and appear."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.measure import Measure, merge
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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
        if not (len(self._roots) and len(other._roots)):
            return 0.0
        roots = _root_table([self, other])[1]
        return float((roots @ roots.T)[0, 1])

    def __add__(self, other: "Tangent") -> "Tangent":
        return combine([self, other], [1, 1])

    def __mul__(self, factor: float) -> "Tangent":
        return combine([self], [factor])

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Tangent":
        return self * (1 / divisor)

    def __neg__(self) -> "Tangent":
        return self * -1.0

    def __sub__(self, other: "Tangent") -> "Tangent":
        return combine([self, other], [1, -1])


def combine(tangents: Sequence[Tangent], factors: Sequence[float] | Floats) -> Tangent:
    """The sum of tangents at one measure, each times its factor."""
    if len({tangent.velocity.shape for tangent in tangents}) > 1:
        raise InputError("Only tangents at the same measure can be added.")
    terms = list(zip(factors, tangents, strict=True))
    total = Tangent(
        sum(factor * tangent.velocity for factor, tangent in terms),
        sum(factor * tangent.growth for factor, tangent in terms),
    )
    if any(len(tangent._roots) for tangent in tangents):
        total._sites, roots = _root_table(tangents)
        total._roots = roots.T @ np.asarray(factors, float)
    return total


def _root_table(tangents: Sequence[Tangent]) -> tuple[Measure, "csr_array"]:
    """The distinct sites of created mass, and a row of roots on them for each tangent."""
    from scipy.sparse import csr_array

    sites = merge([tangent._sites for tangent in tangents])
    _, distinct, columns = np.unique(sites.points, axis=0, return_index=True, return_inverse=True)
    rows = np.repeat(np.arange(len(tangents)), [len(tangent._roots) for tangent in tangents])
    roots = np.concatenate([tangent._roots for tangent in tangents])
    # Where one tangent repeats a site, it is the masses that add.
    table = csr_array((roots * np.abs(roots), (rows, columns.ravel())), (len(tangents), len(distinct)))
    table.data = np.sign(table.data) * np.sqrt(np.abs(table.data))
    return sites.select(distinct), table
