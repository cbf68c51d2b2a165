"""Choosing one of a measure's mirror images, so that a classifier need not learn them all."""

import numpy as np

from barchan.geometry import Grid, Measure


def oriented(measure: Measure) -> Measure:
    """The mirror image that is skewed to the positive side of every axis.

    An image is flipped in its frame, and any other measure about its centre of mass.
    """
    shares = measure.masses / (measure.total or 1)
    offsets = measure.points - shares @ measure.points
    flips = shares @ offsets**3 < 0
    grid = measure.domain
    if isinstance(grid, Grid) and measure.is_field_on(grid):
        field = np.flip(measure.to_field(), tuple(np.flatnonzero(flips)))
        return Measure.from_field(field, grid)
    return Measure(measure.points - 2 * flips * offsets, measure.masses)
