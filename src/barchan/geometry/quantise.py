"""Summarising a measure by fewer particles."""

import numpy as np

from barchan.geometry.footprints import OFFSET, RAMP, WIDTH
from barchan.geometry.grid import Grid
from barchan.geometry.measure import Measure

_LLOYD_STEPS = 8
_NEGLIGIBLE_MASS = 1e-4
_FINEST_ZOOM = 4


def quantise(measure: Measure, n_points: int, rng: np.random.Generator) -> Measure:
    """At most `n_points` particles with the same total and centre of mass, by weighted k-means."""
    from scipy.spatial import KDTree

    measure = measure.select(np.flatnonzero(measure.masses))
    if len(measure) <= n_points:
        return measure
    points, masses = measure.points, measure.masses
    # Seeding by the root of the mass, without replacement, gives the tails their share of particles.
    centres = points[np.argsort(rng.exponential(size=len(masses)) / np.sqrt(masses))[:n_points]]
    for _ in range(_LLOYD_STEPS):
        owners = np.unique(KDTree(centres).query(points)[1], return_inverse=True)[1]
        totals = np.bincount(owners, masses)
        shares = masses / totals[owners]
        centres = np.stack([np.bincount(owners, shares * column) for column in points.T], axis=1)
    if measure.footprints is None:
        return Measure(centres, totals, measure.domain)
    boxes = measure.footprints
    squares = 12 * (points + boxes[:, OFFSET] - centres[owners]) ** 2 + boxes[:, WIDTH] ** 2
    footprints = np.zeros((len(centres), 3, measure.ndim))
    np.add.at(footprints[:, WIDTH], owners, shares[:, None] * squares)
    footprints[:, WIDTH] = footprints[:, RAMP] = np.sqrt(footprints[:, WIDTH])
    return Measure(centres, totals, measure.domain, footprints)


def resample(measure: Measure, grid: Grid, n_points: int) -> Measure:
    """The measure on at most `n_points` cells of a finer or coarser copy of `grid`."""
    ndim = max(sum(size > 1 for size in grid.shape), 1)
    zoom = min((n_points / len(_heavy_cells(measure, grid))) ** (1 / ndim), _FINEST_ZOOM)
    while len(cells := _heavy_cells(measure, _zoomed(grid, zoom))) > n_points:
        zoom *= 0.97 * (n_points / len(cells)) ** (1 / ndim)
    # A whole number of cells in a cell cannot beat against the grid, which is worth some of the points.
    whole = np.floor(zoom) if zoom >= 1 else 1 / np.ceil(1 / zoom)
    if (whole / zoom) ** ndim > 0.4 and len(
        aligned := _heavy_cells(measure, _zoomed(grid, whole))
    ) <= n_points:
        cells = aligned
    return Measure(cells.points, cells.masses * (measure.total / cells.total), grid, cells.footprints)


def _zoomed(grid: Grid, zoom: float) -> Grid:
    axes = []
    for size, edges in zip(grid.shape, grid.edges, strict=True):
        count = max(round(size * zoom), 1) if size > 1 else 1
        axes.append(np.interp((np.arange(count) + 0.5) * size / count, np.arange(size + 1), edges))
    return Grid(*axes)


def _heavy_cells(measure: Measure, grid: Grid) -> Measure:
    """The cells that hold all but a negligible part of the mass."""
    field = Measure.from_field(measure.to_field(grid), grid)
    order = np.argsort(field.masses, kind="stable")
    lightest = order[np.searchsorted(np.cumsum(field.masses[order]), _NEGLIGIBLE_MASS * field.total)]
    return field.select(np.flatnonzero(field.masses >= field.masses[lightest]))
