"""Weighted point clouds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.domain import Domain
from barchan.geometry.grid import Grid
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError
from barchan.storage import storable


@storable
@dataclass(init=False, eq=False, repr=False)
class Measure:
    """Masses at points, in any dimension.

    Parameters
    ----------
    points : array of shape (n, d), or (n,) on a line
        Coordinates in your units.
    masses : array of shape (n,), optional
        Non-negative masses; 1/n each by default.
    domain : Grid or Mesh, optional
        Set by `from_field`: the domain whose nodes the points are.

    Examples
    --------
    >>> bc.Measure([[0, 0], [1, 0]], [2, 3]).total
    5.0
    """

    points: Floats
    masses: Floats
    domain: Domain | None

    def __init__(
        self, points: ArrayLike, masses: ArrayLike | None = None, domain: Domain | None = None
    ) -> None:
        # Fields on one domain share its points, which keeps a stack of images small.
        shared = domain is not None and points is domain.points
        cloud = np.asarray(points) if shared else finite_array(points, "points")
        self.points = cloud[:, None] if cloud.ndim == 1 else cloud
        if self.points.ndim != 2 or self.points.shape[1] == 0:
            raise InputError(
                f"points must have shape (n, d), not {cloud.shape}. For an image use from_field."
            )
        count = len(self.points)
        self.masses = (
            np.full(count, 1 / max(count, 1)) if masses is None else _checked_masses(masses, "masses")
        )
        if self.masses.shape != (count,):
            raise InputError(f"Give one mass for each of the {count} points, not {self.masses.shape}.")
        self.domain = domain

    @classmethod
    def from_field(cls, values: ArrayLike, domain: Domain | None = None) -> "Measure":
        """The measure with density `values`: each node carries its value times its volume.

        Parameters
        ----------
        values : array of shape domain.shape
            A non-negative field or image.
        domain : Grid or Mesh, optional
            By default pixels: `values[i, j]` sits at `(i, j)`.

        Examples
        --------
        >>> bc.Measure.from_field([1, 3], bc.Grid([0.0, 0.5])).masses.tolist()
        [0.5, 1.5]
        """
        density = _checked_masses(values, "values")
        domain = Grid.of_pixels(density.shape) if domain is None else domain
        if density.shape != domain.shape:
            raise InputError(f"values has shape {density.shape}, but the domain has shape {domain.shape}.")
        return cls(domain.points, density.ravel() * domain.volumes, domain)

    @property
    def total(self) -> float:
        """The sum of the masses."""
        return float(self.masses.sum())

    @property
    def ndim(self) -> int:
        """The number of coordinates of a point."""
        return self.points.shape[1]

    def __len__(self) -> int:
        return len(self.masses)

    def __repr__(self) -> str:
        return f"<Measure of {len(self)} points in {self.ndim}-D, total mass {self.total:.6g}>"


def _checked_masses(values: ArrayLike, name: str) -> Floats:
    masses = finite_array(values, name)
    if masses.size and masses.min() < 0:
        index = [int(i) for i in np.unravel_index(masses.argmin(), masses.shape)]
        raise InputError(
            f"{name}{index} is negative ({masses.min():g}). Mass cannot be; clip it at zero first."
        )
    return masses
