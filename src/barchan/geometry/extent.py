"""Which axes a set of points really extends along."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats

# Coordinates that have passed through single precision are off by a few parts in 1e7 of the domain's size.
_RELATIVE_ROUNDING = 1e-6


def rounding(points: Floats) -> Floats:
    """(d,) the distance along each axis below which (n, d) points count as level.

    An offset matters only to an array in single precision, and only along its own axis.
    """
    low, high = points.min(axis=0), points.max(axis=0)
    return np.maximum(_RELATIVE_ROUNDING * float((high - low).max()), 2 * np.spacing(np.maximum(-low, high)))


def spanned_axes(points: Floats, tolerance: Floats | None = None) -> Booleans:
    """(d,) the axes along which the points differ by more than `tolerance`, by default their rounding."""
    return np.asarray(np.ptp(points, axis=0) > (rounding(points) if tolerance is None else tolerance))
