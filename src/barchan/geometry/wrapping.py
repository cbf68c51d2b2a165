"""Keeping measures within one period of their periodic axes. `periods` (d,) is 0 on any other axis."""

from collections.abc import Sequence

import numpy as np

from barchan.geometry.domain import Domain
from barchan.geometry.grid import Grid
from barchan.geometry.measure import Measure
from barchan.geometry.period import shortest_offsets
from barchan.runtime.arrays import Floats


def nearest_images(points: Floats, near: Floats, periods: Floats) -> Floats:
    """The points (n, d), each moved by whole periods to where it is nearest to its row of `near`."""
    offsets = points - near
    return points - (offsets - shortest_offsets(offsets, periods))


def wrap(measure: Measure, periods: Floats, given: Sequence[Measure]) -> Measure:
    """The measure, moved by whole periods into the range that its domain or the `given` measures use."""
    if not periods.any():
        return measure
    known = [measure.domain.points] if measure.domain else [each.points for each in given]
    low = np.min([points.min(axis=0, initial=np.inf) for points in known], axis=0)
    high = np.max([points.max(axis=0, initial=-np.inf) for points in known], axis=0)
    middle = np.nan_to_num(low / 2, posinf=0) + np.nan_to_num(high / 2, neginf=0)
    if not measure.domain:
        # The usual ranges run from 0 to a period, or half a period either way.
        middle = np.where((low >= -periods / 2) & (high <= periods / 2), 0.0, middle)
        middle = np.where((low >= 0) & (high <= periods), periods / 2, middle)
    points = nearest_images(measure.points, middle, periods)
    return Measure(points, measure.masses, _periodic(measure.domain, periods), measure.footprints)


def _periodic(domain: Domain | None, periods: Floats) -> Domain | None:
    """A grid that is one period wide as a periodic one, on which a footprint can lie across the seam."""
    if not isinstance(domain, Grid) or domain.period:
        return domain
    fits = np.isclose([np.ptp(edges) for edges in domain.edges], periods, 1e-6, 0)
    period = [float(length) if fit else None for length, fit in zip(periods, fits, strict=True)]
    return Grid(*domain.axes, period=period, layout=domain.layout) if fits.any() else domain
