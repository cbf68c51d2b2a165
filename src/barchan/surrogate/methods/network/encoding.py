"""The network's inputs: coordinates and parameters, without units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from barchan.geometry import Domain
from barchan.geometry.extent import spanned_axes
from barchan.geometry.period import period_lengths
from barchan.runtime.arrays import Floats, Integers, round_to_24_bits
from barchan.storage import stored

# Inputs span these ranges about zero. Wider ones make the field wiggle between the runs.
_COORDINATE_SPAN, PARAMETER_SPAN = 1.4, 0.7
# The domain keeps its proportions up to this factor, since its axes may have different units.
_MOST_STRETCH = 2.5


@stored("coordinate_encoding", "axes center factors periodic")
@dataclass(frozen=True, eq=False)
class Encoding:
    """Coordinates along `axes`, less `center` and times `factors`; along a periodic axis, that is an angle.

    `periodic` is the radius of the circle that each axis is wrapped round, or 0 if it is not periodic.
    """

    axes: Integers
    center: Floats
    factors: Floats
    periodic: Floats

    @classmethod
    def of(cls, domains: Sequence[Domain]) -> "Encoding":
        """The encoding of the box around `domains`, whose flat axes are dropped."""
        corners = np.vstack([(domain.points.min(axis=0), domain.points.max(axis=0)) for domain in domains])
        axes = np.flatnonzero(spanned_axes(corners))
        low, high = corners[:, axes].min(axis=0), corners[:, axes].max(axis=0)
        periods = period_lengths(domains[0].period, domains[0].ndim)[axes]
        lengths = np.where(periods > 0, periods, high - low)
        stretch = lengths / np.exp(np.log(lengths).sum() / max(len(axes), 1))
        spans = _COORDINATE_SPAN * np.clip(stretch, 1 / _MOST_STRETCH, _MOST_STRETCH)
        factors = np.where(periods > 0, 2 * np.pi, spans) / lengths
        return cls(axes, (low + high) / 2, factors, np.where(periods > 0, spans / 4, 0.0))

    def __call__(self, points: Floats) -> Floats:
        """The inputs (n, F) at `points` (n, d), after a column of ones."""
        scaled = (points[:, self.axes] - self.center) * self.factors
        columns = [np.ones(len(points))]
        for index, radius in enumerate(self.periodic):
            column = scaled[:, index]
            columns += [radius * np.cos(column), radius * np.sin(column)] if radius else [column]
        return round_to_24_bits(np.stack(columns, axis=1)).astype(np.float32)


def encode_params(params: Floats) -> Floats:
    """The inputs (..., Q) at `params` of the unit cube."""
    return (PARAMETER_SPAN * (params - 0.5)).astype(np.float32)
