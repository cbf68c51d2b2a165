"""Weighted point clouds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.domain import Domain
from barchan.geometry.footprints import find_neighbours, grid_neighbours, of_cells, stretch
from barchan.geometry.grid import Grid
from barchan.geometry.period import period_lengths
from barchan.runtime.arrays import Floats, Integers, finite_array, unmasked
from barchan.runtime.display import Displayed, card, sketch
from barchan.runtime.errors import InputError
from barchan.storage import stored


@stored("measure", "points masses domain footprints solver")
@dataclass(init=False, eq=False, repr=False)
class Measure(Displayed):
    """Masses at points, in any dimension.

    Parameters
    ----------
    points : array of shape (n, d), or (n,) on a line
        Coordinates in your units.
    masses : array of shape (n,), optional
        Non-negative masses; 1/n each by default.
    domain : Grid or Mesh, optional
        Where `to_field` draws the measure by default. `from_field` sets it, and transport passes it on.
    footprints : array of shape (n, 3, d), optional
        Set by transport, for drawing only: the offset, width and edge ramp of the box that each mass fills.
    solver : str, optional
        Set on a barycentre: the solver that found it, named as in `Transport`.

    Examples
    --------
    >>> bc.Measure([[0, 0], [1, 0]], [2, 3]).total
    5.0
    """

    points: Floats
    masses: Floats
    domain: Domain | None
    footprints: Floats | None
    solver: str | None

    def __init__(
        self,
        points: ArrayLike,
        masses: ArrayLike | None = None,
        domain: Domain | None = None,
        footprints: Floats | None = None,
        solver: str | None = None,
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
            np.full(count, 1 / max(count, 1)) if masses is None else checked_masses(masses, "masses")
        )
        if self.masses.shape != (count,):
            raise InputError(f"Give one mass for each of the {count} points, not {self.masses.shape}.")
        if footprints is not None and footprints.shape != (count, 3, self.ndim):
            raise InputError(f"footprints must have shape {(count, 3, self.ndim)}, not {footprints.shape}.")
        self.domain = domain
        self.footprints = footprints
        self.solver = solver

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
        density = checked_masses(values, "values")
        domain = Grid.of_pixels(density.shape) if domain is None else domain
        if density.shape != domain.shape:
            raise InputError(f"values has shape {density.shape}, but the domain has shape {domain.shape}.")
        return cls(domain.points, density.ravel() * domain.volumes, domain)

    def to_field(self, domain: Domain | None = None) -> Floats:
        """The measure as a density on a grid or mesh, with the same total mass.

        Mass that came from a field keeps the extent of its cell, stretched as transport stretched it, so
        the result has no holes and is no more blurred than it must be. A bare point is shared among the
        nodes around it. Mass outside the domain goes round a periodic axis, or else to the nearest nodes.

        Parameters
        ----------
        domain : Grid or Mesh, optional
            By default the domain that the measure came from.

        Returns
        -------
        array of shape domain.shape
            Mass per unit volume.

        Examples
        --------
        >>> bc.Measure([1.25], [4.0]).to_field(bc.Grid([0, 1, 2])).tolist()
        [0.0, 3.0, 1.0]
        """
        from barchan.geometry.deposit import deposit

        domain = self.domain if domain is None else domain
        if domain is None:
            raise InputError("This measure did not come from a field. Give to_field a Grid or a Mesh.")
        if domain.ndim != self.ndim:
            raise InputError(f"The measure is in {self.ndim}-D, but the domain is in {domain.ndim}-D.")
        masses = self.masses
        if not self.is_field_on(domain):
            live = np.flatnonzero(masses)
            periods = period_lengths(domain.period or (self.domain or domain).period, self.ndim)
            masses = deposit(self.points[live], masses[live], self.boxes(live), domain, periods)
        return (masses / domain.volumes).reshape(domain.shape)

    def moved(self, shifts: ArrayLike, masses: ArrayLike | None = None) -> "Measure":
        """The measure pushed forward by a map, with footprints that stretch as the map does.

        Parameters
        ----------
        shifts : array of shape (n, d)
            How far each point moves.
        masses : array of shape (n,), optional
            New masses; by default they stay.

        Examples
        --------
        >>> block = bc.Measure.from_field([0, 3, 3, 0, 0, 0, 0, 0])
        >>> block.moved(2 * block.points - 1).to_field().round(9).tolist()
        [0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0]
        """
        shifts = finite_array(shifts, "shifts")
        if shifts.shape != self.points.shape:
            raise InputError(f"shifts must have the points' shape, {self.points.shape}, not {shifts.shape}.")
        footprints = stretch(self.points, self.boxes(), self._neighbours, shifts) if self.has_extent else None
        return Measure(
            self.points + shifts, self.masses if masses is None else masses, self.domain, footprints
        )

    def with_masses(self, masses: ArrayLike) -> "Measure":
        """The same particles with other masses."""
        return Measure(self.points, masses, self.domain, self.footprints)

    def select(self, indices: Integers) -> "Measure":
        """The particles at these indices."""
        footprints = self.boxes(indices) if self.has_extent else None
        return Measure(self.points[indices], self.masses[indices], self.domain, footprints)

    def support(self) -> "Measure":
        """The particles that have mass."""
        return self.select(np.flatnonzero(self.masses))

    @property
    def support_size(self) -> int:
        """The number of particles that have mass."""
        return int(np.count_nonzero(self.masses))

    def is_field_on(self, domain: Domain | None) -> bool:
        """Whether the points are this domain's nodes, in order, each standing for its own cell."""
        if domain is None or self.footprints is not None:
            return False
        return self.points is domain.points or np.array_equal(self.points, domain.points)

    @property
    def has_extent(self) -> bool:
        """Whether the masses fill cells or footprints, rather than sit at bare points."""
        return self.footprints is not None or self.is_field_on(self.domain)

    def boxes(self, indices: Integers | slice = slice(None)) -> Floats:
        """The footprints in force, of all particles or some: a field's cells, or zeros for bare points."""
        if self.footprints is not None:
            return self.footprints[indices]
        if self.domain is not None and self.has_extent:
            return of_cells(self.domain, np.arange(len(self))[indices])
        return np.zeros((len(self.masses[indices]), 3, self.ndim))

    @cached_property
    def _neighbours(self) -> Integers:
        if isinstance(self.domain, Grid) and self.is_field_on(self.domain):
            return grid_neighbours(self.masses.reshape(self.domain.shape))
        return find_neighbours(self.points, self.boxes(), self.masses)

    @property
    def total(self) -> float:
        """The sum of the masses."""
        return float(self.masses.sum())

    @property
    def ndim(self) -> int:
        """The number of coordinates of a point."""
        return self.points.shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        # Building it anew copies any read-only arrays, which kernels would not take.
        if self.domain is not None and self.points is self.domain.points:
            return on_nodes, (self.domain, self.masses, self.footprints, self.solver)
        return Measure, (self.points, self.masses, self.domain, self.footprints, self.solver)

    def __len__(self) -> int:
        return len(self.masses)

    def __repr__(self) -> str:
        return f"<Measure of {len(self)} points in {self.ndim}-D, total mass {self.total:.6g}>"

    def _card(self) -> str:
        facts = f"{len(self):,} points in {self.ndim}-D, total mass {self.total:.6g}"
        return card("Measure", facts, picture=self._sketch() if len(self) else "")

    def _sketch(self) -> str:
        grid = self.domain
        if isinstance(grid, Grid) and self.has_extent:
            return sketch(grid.points, self.to_field(), grid.axes, grid.is_image)
        return sketch(self.points, self.masses)


def on_nodes(domain: Domain, masses: Floats, *rest: Any) -> Measure:
    """Masses at the nodes of a domain, whose array of points they share."""
    return Measure(domain.points, masses, domain, *rest)


def merge(measures: Sequence[Measure]) -> Measure:
    """The particles of all the measures, in order, as one."""
    spread = any(measure.has_extent for measure in measures)
    return Measure(
        np.concatenate([measure.points for measure in measures]),
        np.concatenate([measure.masses for measure in measures]),
        next((measure.domain for measure in measures if measure.domain), None),
        np.concatenate([measure.boxes() for measure in measures]) if spread else None,
    )


def checked_masses(values: ArrayLike, name: str) -> Floats:
    """A float64 copy of `values`, which must be finite and non-negative. Masked ones are zero."""
    masses = finite_array(unmasked(values, 0), name)
    if masses.size and masses.min() < 0:
        index = [int(i) for i in np.unravel_index(masses.argmin(), masses.shape)]
        raise InputError(
            f"{name}{index} is negative ({masses.min():g}). Mass cannot be; clip it at zero first."
        )
    return masses
