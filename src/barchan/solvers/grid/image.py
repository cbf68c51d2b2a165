"""Between an image as given and the cropped, centred image in pixel units that the solver sees."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.solvers.grid.pyramid import Level


class Image:
    """One side of the problem. Shifting or scaling either side changes the cost, but not the best plan.

    Attributes
    ----------
    axes, masses
        The image in the given units, flipped so that its axes rise.
    centre, spacing
        Its centre of mass, and the spacing of its coarsest axis.
    scaled, variance, finest
        In units of `spacing`: the axes and the mean squared distance from the centre, and the finest spacing.
    level
        The image on those axes, without its empty slices.
    """

    def __init__(self, axes: Sequence[Floats], masses: Floats) -> None:
        self.flip = tuple(slice(None, None, 1 if axis[0] <= axis[-1] else -1) for axis in axes)
        self.axes = [axis[flip] for axis, flip in zip(axes, self.flip, strict=True)]
        self.masses = masses[self.flip]
        profiles = [self.masses.sum(axis=tuple(set(range(masses.ndim)) - {k})) for k in range(masses.ndim)]
        self.centre = np.array(list(map(_mean, self.axes, profiles)))
        self.spacing = max(map(_typical_spacing, self.axes, profiles)) or 1.0
        self.scaled = [
            (axis - mean) / self.spacing for axis, mean in zip(self.axes, self.centre, strict=True)
        ]
        self.variance = sum(map(_mean, map(np.square, self.scaled), profiles))
        self.finest = min([1.0, *(float(np.median(np.diff(axis))) for axis in self.scaled if len(axis) > 1)])
        self._kept = np.ix_(*map(np.flatnonzero, profiles))
        cropped = [axis[kept.ravel()] for axis, kept in zip(self.scaled, self._kept, strict=True)]
        self.level = Level(np.ascontiguousarray(self.masses[self._kept]), cropped)

    def coordinates(self, axis: int) -> Floats:
        """One coordinate of each node of `level`, in the given units."""
        return np.broadcast_to(self.axes[axis][self._kept[axis]], self.level.masses.shape).flatten()

    def positions(self, places: Integers) -> Integers:
        """Flat positions in `level` as flat positions in the given image."""
        return np.arange(self.masses.size).reshape(self.masses.shape)[self.flip][self._kept].ravel()[places]

    def offsets(self, other: "Image") -> Floats:
        """Each node's part in the given cost less `spacing * other.spacing` times the scaled cost."""
        terms = [
            self.spacing * axis * ((self.spacing - other.spacing) * axis + 2 * shift) + shift**2 / 2
            for axis, shift in zip(self.scaled, self.centre - other.centre, strict=True)
        ]
        return reduce(np.add.outer, terms)


def _mean(values: Floats, weights: Floats) -> float:
    return float(np.sum(values * weights))


def _typical_spacing(axis: Floats, profile: Floats) -> float:
    """The typical distance between the nodes that have mass."""
    return _mean(np.gradient(axis), profile) if len(axis) > 1 else 0.0
