"""Centring, turning and mirroring samples, so that only their shapes differ."""

from typing import Literal, TypeAlias, TypeVar

import numpy as np

from barchan.geometry.collection import Samples, as_signed_or_not
from barchan.geometry.domain import Domain
from barchan.geometry.grid import Grid
from barchan.geometry.measure import Measure
from barchan.geometry.period import PeriodLike, axis_periods, shortest_offsets
from barchan.geometry.quantise import rasterise
from barchan.geometry.signed import Sample, SignedMeasure, from_parts, magnitude, parts_of
from barchan.runtime.arrays import Floats

Alignment: TypeAlias = bool | Literal["center"]
AnyPeriod = TypeVar("AnyPeriod", bound=PeriodLike)

# Drawing an image on its grid again may push this share of its mass back inside the frame.
_MOST_OUTSIDE = 1e-4


def align(
    samples: Samples, rotate: bool = True, *, grid: Domain | None = None, period: PeriodLike = None
) -> list[Sample]:
    """Centre each sample on its centre of mass, and turn its principal axes onto the coordinate axes.

    The longest axis goes along the last coordinate, and third moments choose which end points forwards.
    No sample is mirrored.

    Parameters
    ----------
    samples : list of Measures, or a stack of images or signals
    rotate : bool, default True
        Whether to turn the samples as well as centre them. Once turned, they have no periodic axis.
    grid : Grid or Mesh, optional
        The domain of array input; pixels by default.
    period : list of float or None, optional
        The length of each periodic axis, so that a sample that lies across the seam stays whole.

    Returns
    -------
    list of Measures, or of SignedMeasures if there are negative values
        A cloud is centred on the origin, and an image on the middle of its frame. `to_field` draws it.

    Examples
    --------
    >>> bc.align([bc.Measure([[5, 1], [8, 1]], [2, 1])])[0].points.round(9).tolist()
    [[0.0, -1.0], [0.0, 2.0]]
    """
    return [aligned(sample, rotate, period) for sample in as_signed_or_not(samples, grid, "samples")]


def aligned(sample: Sample, rotate: bool, period: PeriodLike) -> Sample:
    """`align` for one sample."""
    if not sample.total:
        return sample
    lengths = axis_periods(period, sample.ndim)
    centre, offsets, shares = _about_centre(sample, lengths)
    turn = _principal_axes(offsets, shares) if rotate else np.eye(sample.ndim)
    return from_parts(
        _placed(part, shortest_offsets(part.points - centre, lengths) @ turn) for part in parts_of(sample)
    )


def period_after(alignment: Alignment, period: AnyPeriod) -> AnyPeriod | None:
    """The period of samples that were aligned so. Turning a sample mixes its axes, so none stays periodic."""
    return period if alignment in (False, "center") else None


def oriented(sample: Sample, period: PeriodLike = None) -> Sample:
    """The mirror image that is skewed to the positive side of every axis.

    An image is flipped in its frame, and any other measure about its centre of mass.
    """
    centre, offsets, shares = _about_centre(sample, axis_periods(period, sample.ndim))
    flips = _skews(offsets, shares) < 0

    def flipped(part: Measure) -> Measure:
        if isinstance(part.domain, Grid) and part.is_field_on(part.domain):
            return Measure.from_field(np.flip(part.to_field(), tuple(np.flatnonzero(flips))), part.domain)
        return Measure(np.where(flips, 2 * centre - part.points, part.points), part.masses, part.domain)

    return from_parts(map(flipped, parts_of(sample)))


def _about_centre(sample: Sample, lengths: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre of mass (d,), the points' offsets from it (n, d), and their signed shares of it (n,)."""
    whole = magnitude(sample)
    shares, centre = whole.masses / (whole.total or 1), np.zeros(whole.ndim)
    # The circular mean lies within the sample, so offsets from it do not cross the seam.
    for axis in np.flatnonzero(lengths):
        radians = 2 * np.pi / lengths[axis]
        centre[axis] = np.angle(shares @ np.exp(1j * radians * whole.points[:, axis])) / radians
    centre += shares @ shortest_offsets(whole.points - centre, lengths)
    if isinstance(sample, SignedMeasure):
        shares[sample.positive.support_size :] *= -1
    return centre, shortest_offsets(whole.points - centre, lengths), shares


def _skews(offsets: Floats, shares: Floats) -> Floats:
    """(d,) the third moments, plus dipole moment times variance, since a dipole may have no third moment."""
    dipole = 2 * np.minimum(shares, 0) @ offsets
    return np.abs(shares) @ offsets**3 + dipole * (np.abs(shares) @ offsets**2)


def _principal_axes(offsets: Floats, shares: Floats) -> Floats:
    """(d, d) a rotation whose columns are the principal axes, shortest first."""
    axes = np.linalg.eigh(offsets.T @ (np.abs(shares)[:, None] * offsets))[1]
    skews = _skews(offsets @ axes, shares)
    axes *= np.where(skews < 0, -1, 1)
    # A reflection is undone along the axis on which it shows least.
    axes[:, np.abs(skews).argmin()] *= np.sign(np.linalg.det(axes))
    return axes


def _placed(measure: Measure, offsets: Floats) -> Measure:
    """The measure at these offsets from the origin, or from the middle of its domain."""
    domain = measure.domain
    if domain is None or not measure.has_extent:
        return Measure(offsets, measure.masses)
    low, high = domain.points.min(axis=0), domain.points.max(axis=0)
    moved = Measure((low + high) / 2 + offsets, measure.masses, domain, measure.boxes()).support()
    if not isinstance(domain, Grid):
        return moved
    # An image that no longer fits its frame stays as particles, so that nothing is cut off.
    outside = (np.abs(offsets) > [np.ptp(edges) / 2 for edges in domain.edges]).any(axis=1)
    return rasterise(moved, domain) if measure.masses @ outside <= _MOST_OUTSIDE * measure.total else moved
