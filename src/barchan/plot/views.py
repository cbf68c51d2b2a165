"""Where a picture of a domain is taken from, and where its pixels lie."""

from dataclasses import dataclass

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError

_LONGEST_ASPECT = 10


@dataclass(frozen=True)
class View:
    """How to look at a domain. The defaults suit most.

    Parameters
    ----------
    axis : {0, 1, 2}, optional
        For a volume, the axis that the slice cuts across; by default the shortest.
    position : float, optional
        The slice's coordinate on that axis, in your units; by default that of the field's feature.
    azimuth, elevation : float
        For a surface in 3-D, the camera's angles in degrees: about z from the x axis, and above the
        x-y plane.
    image : bool
        Draw the first axis downwards and the second to the right, like the rows and columns of an image.

    Examples
    --------
    >>> across_x = bc.plot.View(axis=0, position=0.25)
    """

    axis: int | None = None
    position: float | None = None
    azimuth: float = -60.0
    elevation: float = 35.0
    image: bool = False

    def cut(self, points: Floats) -> tuple[int, float]:
        """The axis and position of the slice through these 3-D points, with the defaults filled in."""
        axis = 2 - int(np.ptp(points, axis=0)[::-1].argmin()) if self.axis is None else self.axis
        if axis not in (0, 1, 2):
            raise InputError(f"A slice's axis is 0, 1 or 2, not {axis!r}.")
        low, high = points[:, axis].min(), points[:, axis].max()
        position = (low + high) / 2 if self.position is None else self.position
        if not low <= position <= high:
            raise InputError(f"A slice at {position:g} misses the domain, which spans {low:g} to {high:g}.")
        return axis, float(position)

    def camera(self) -> Floats:
        """(3, 3) unit vectors: to the picture's right, to its top, and towards the viewer."""
        azimuth, elevation = np.radians([self.azimuth, self.elevation])
        right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
        towards = np.append(np.cos(elevation) * np.array([right[1], -right[0]]), np.sin(elevation))
        return np.stack([right, np.cross(towards, right), towards])


@dataclass(frozen=True)
class Window:
    """A rectangle of a plane, divided into pixels whose first row is the top."""

    left: float
    right: float
    bottom: float
    top: float
    width: int
    height: int

    @classmethod
    def around(cls, points: Floats, pixels: int, downwards: bool = False) -> "Window":
        """The window of about this many pixels round 2-D points. A very thin one is stretched."""
        (left, bottom), (right, top) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        aspect = cls(left, right, bottom, top, 1, 1).aspect
        if downwards:
            bottom, top = top, bottom
        return cls(left, right, bottom, top, round((pixels * aspect) ** 0.5), round((pixels / aspect) ** 0.5))

    @property
    def aspect(self) -> float:
        """The width over the height with which it is shown."""
        ratio = abs((self.right - self.left) / (self.top - self.bottom))
        return min(max(ratio, 1 / _LONGEST_ASPECT), _LONGEST_ASPECT)

    def centres(self) -> tuple[Floats, Floats]:
        """The coordinates of the pixels' columns and of their rows."""
        across = self.left + (np.arange(self.width) + 0.5) * (self.right - self.left) / self.width
        down = self.top + (np.arange(self.height) + 0.5) * (self.bottom - self.top) / self.height
        return across, down

    def to_pixels(self, points: Floats) -> Floats:
        """(..., 2) points as fractional columns and rows; a pixel's centre has whole ones."""
        per_unit = np.array([self.width / (self.right - self.left), self.height / (self.bottom - self.top)])
        return (points - [self.left, self.top]) * per_unit - 0.5
