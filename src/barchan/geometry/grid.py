"""Rectilinear grids."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.period import Period, PeriodLike, checked_period, describe_period
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError
from barchan.storage import stored

# Across the seam of a periodic axis, nodes lie at most this many times farther apart than elsewhere.
_WIDEST_SEAM = 2.5


@stored("grid", "x y z period layout")
@dataclass(init=False, eq=False, repr=False)
class Grid:
    """A rectilinear grid in 1 to 3 dimensions: `values[i, j]` sits at `(x[i], y[j])`.

    Each node stands for the cell that reaches halfway to its neighbours, and as far outwards at the
    ends. On an even grid all nodes therefore weigh the same, as the pixels of an image do.

    Parameters
    ----------
    x, y, z : array of shape (n_x,), (n_y,), (n_z,)
        Coordinates along each axis in your units, rising or falling, evenly spaced or not.
    period : tuple, optional
        For each axis, the length after which it repeats, or None; one number stands for every axis.
        The last node may repeat the first, and the two then share a cell.
    layout : optional
        Set by `barchan.io`, so that results are written like the file that was read.

    Examples
    --------
    >>> grid = bc.Grid([0, 1, 2], [0.0, 0.5])
    >>> grid.shape, grid.volumes.tolist()
    ((3, 2), [0.5, 0.5, 0.5, 0.5, 0.5, 0.5])
    >>> bc.Grid([0, 1, 2], [0.0, 0.5], period=(3, None)).period
    (3.0, None)
    """

    x: Floats
    y: Floats | None
    z: Floats | None
    period: Period
    layout: Any

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        z: ArrayLike | None = None,
        *,
        period: PeriodLike = None,
        layout: Any = None,
    ) -> None:
        if y is None and z is not None:
            raise InputError("A grid with a z axis needs a y axis too.")
        self.x = _checked_axis(x, "x")
        self.y = None if y is None else _checked_axis(y, "y")
        self.z = None if z is None else _checked_axis(z, "z")
        self.period = checked_period(period, self.axes)
        self.layout = layout
        for axis, length, name in zip(self.axes, self.period or (), "xyz", strict=False):
            if length and length - np.ptp(axis) > _WIDEST_SEAM * max(abs(np.diff(axis)), default=length):
                raise InputError(
                    f"The period of {name} is {length:g}, but the nodes span only {np.ptp(axis):g} along "
                    "it. A periodic grid must cover a whole period. Check the units."
                )

    @classmethod
    def of_pixels(cls, shape: tuple[int, ...]) -> "Grid":
        """The grid of an array of this shape, with coordinates that are its indices."""
        if not 1 <= len(shape) <= 3:
            raise InputError(f"An image has 1 to 3 axes, but this one has shape {shape}.")
        return cls(*(np.arange(size) for size in shape))

    @cached_property
    def axes(self) -> tuple[Floats, ...]:
        """The coordinate arrays, one for each dimension."""
        return tuple(axis for axis in (self.x, self.y, self.z) if axis is not None)

    @cached_property
    def edges(self) -> tuple[Floats, ...]:
        """Where the cells begin and end along each axis: one more entry than there are nodes."""
        return tuple((axis[1:] + axis[:-1]) / 2 for axis in self.padded_axes)

    @cached_property
    def padded_axes(self) -> tuple[Floats, ...]:
        """The axes with one more node at each end: across the seam if periodic, else a step farther on."""
        return tuple(map(_padded, self.axes, self.period or [None] * self.ndim))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of a scalar field."""
        return tuple(len(axis) for axis in self.axes)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.axes)

    @property
    def n_long_axes(self) -> int:
        """The number of axes with more than one node, and at least 1."""
        return max(sum(size > 1 for size in self.shape), 1)

    @property
    def is_image(self) -> bool:
        """Whether this is the grid of an image's rows and columns, which is drawn with its rows downwards."""
        return self.ndim == 2 and all(np.array_equal(axis, np.arange(len(axis))) for axis in self.axes)

    @cached_property
    def points(self) -> Floats:
        """(n, d) coordinates of the nodes, in the order of a flattened field."""
        return np.stack(np.meshgrid(*self.axes, indexing="ij", copy=False), axis=-1).reshape(-1, self.ndim)

    @cached_property
    def volumes(self) -> Floats:
        """(n,) length, area or volume of each node's cell."""
        if getattr(self.layout, "volumes", None) is not None:
            return self.layout.volumes
        widths = [np.abs(axis[2:] - axis[:-2]) / 2 for axis in self.padded_axes]
        return reduce(np.multiply.outer, widths).ravel()

    def with_period(self, period: PeriodLike) -> "Grid":
        """The same grid with another `period`, as for one that was read from a file."""
        return Grid(*self.axes, period=period, layout=self.layout)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Grid, period=self.period, layout=self.layout), self.axes

    def __repr__(self) -> str:
        spans = " x ".join(f"[{axis[0]:.4g}, {axis[-1]:.4g}]" for axis in self.axes)
        return f"<Grid of {' x '.join(map(str, self.shape))} nodes on {spans}{describe_period(self.period)}>"


def _padded(axis: Floats, period: float | None) -> Floats:
    if period:
        turn = np.copysign(period, axis[-1] - axis[0])
        return np.concatenate([axis[-1:] - turn, axis, axis[:1] + turn])
    return np.pad(axis, 1, "reflect", reflect_type="odd") if len(axis) > 1 else np.array([-1, 0, 1]) + axis


def _checked_axis(coordinates: ArrayLike, name: str) -> Floats:
    axis = finite_array(coordinates, name)
    if axis.ndim != 1 or axis.size == 0:
        raise InputError(
            f"The grid's {name} must list the coordinates along one axis, but has shape {axis.shape}."
        )
    steps = np.diff(axis)
    if not ((steps > 0).all() or (steps < 0).all()):
        raise InputError(f"The grid's {name} must rise or fall throughout. Sort it and remove repeats.")
    return axis
