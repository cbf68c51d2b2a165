"""Summarising a measure by fewer particles: free ones, or the cells of a grid."""

from dataclasses import replace

import numpy as np

from barchan.geometry.footprints import OFFSET, RAMP, WIDTH
from barchan.geometry.grid import Grid
from barchan.geometry.measure import Measure, on_nodes
from barchan.geometry.pooling import pooled
from barchan.runtime.arrays import Floats, Integers

_LLOYD_STEPS = 8
_MOST_TREE_DIMENSIONS = 8
_NEGLIGIBLE_MASS = 1e-4
_FINEST_ZOOM = 4
_MOST_HALVED_CELLS = 20_000


def nearest(sites: Floats, points: Floats, periods: Floats | None = None) -> Integers:
    """(n,) the index of the site that is nearest to each of n points. `periods` (d,) may have zeros."""
    from scipy.spatial import KDTree

    if periods is not None and periods.any():
        # The tree wraps every axis or none, so the others get a period that no offset comes near.
        box = np.where(periods > 0, periods, 4 * np.ptp(np.concatenate([sites, points]), axis=0) + 1)
        # The first remainder of a tiny negative number rounds to the period itself.
        return KDTree(sites % box % box, boxsize=box).query(points % box % box)[1]
    if sites.shape[1] > _MOST_TREE_DIMENSIONS:
        from sklearn.metrics import pairwise_distances_argmin

        return pairwise_distances_argmin(points - sites[0], sites - sites[0])
    return KDTree(sites).query(points)[1]


def quantise(measure: Measure, n_points: int, rng: np.random.Generator) -> Measure:
    """At most `n_points` particles with the same total and centre of mass, by weighted k-means."""
    measure = measure.support()
    if len(measure) <= n_points:
        return measure
    points, masses, boxes = measure.points, measure.masses, measure.footprints
    # Seeding by the root of the mass, without replacement, gives the tails their share of particles.
    centres = points[np.argsort(rng.exponential(size=len(masses)) / np.sqrt(masses))[:n_points]]
    for _ in range(_LLOYD_STEPS):
        owners = np.unique(nearest(centres, points), return_inverse=True)[1]
        totals, centres = pooled(owners, masses, points)
    if boxes is None:
        return Measure(centres, totals, measure.domain)
    squares = 12 * (points + boxes[:, OFFSET] - centres[owners]) ** 2 + boxes[:, WIDTH] ** 2
    footprints = np.zeros((len(centres), 3, measure.ndim))
    footprints[:, WIDTH] = footprints[:, RAMP] = np.sqrt(pooled(owners, masses, squares)[1])
    return Measure(centres, totals, measure.domain, footprints)


def rasterise(measure: Measure, grid: Grid) -> Measure:
    """The measure as a field on `grid`."""
    return Measure.from_field(measure.to_field(grid), grid)


def trimmed(measure: Measure) -> Measure:
    """The measure with a negligible part of its mass, the lightest points', shared among the rest."""
    rising = np.sort(measure.masses)
    lightest = rising[np.searchsorted(np.cumsum(rising), _NEGLIGIBLE_MASS * measure.total)]
    kept = np.where(measure.masses >= lightest, measure.masses, 0.0)
    return measure.with_masses(kept * (measure.total / (kept.sum() or 1.0)))


def resample(measure: Measure, grid: Grid, n_points: int) -> Measure:
    """The measure on at most `n_points` cells of a finer or coarser copy of `grid`."""
    ndim = grid.n_long_axes

    def cells_at(zoom: float) -> Measure:
        return trimmed(rasterise(measure, _zoomed(grid, zoom)))

    # The count is taken on a coarse copy, since a large image costs much to draw at full size.
    zoom = min((n_points / len(grid.volumes)) ** (1 / ndim), 1)
    zoom = min(zoom * (n_points / max(cells_at(zoom).support_size, 1)) ** (1 / ndim), _FINEST_ZOOM)
    while (cells := cells_at(zoom)).support_size < n_points / 2 and zoom < _FINEST_ZOOM:
        zoom = min(zoom * 2 ** (1 / ndim), _FINEST_ZOOM)
    while cells.support_size > n_points:
        zoom *= 0.97 * (n_points / cells.support_size) ** (1 / ndim)
        cells = cells_at(zoom)
    # A whole number of cells in a cell cannot beat against the grid, which is worth some of the points.
    whole = np.floor(zoom) if zoom >= 1 else 1 / np.ceil(1 / zoom)
    if (whole / zoom) ** ndim > 0.4 and (aligned := cells_at(whole)).support_size <= n_points:
        cells = aligned
    return replace(cells.support(), domain=grid)


def subdivide(measure: Measure, grid: Grid, size: float) -> Measure:
    """The measure on halves of the grid's cells; or on the cells, for images with a large support `size`."""
    if size * 2**grid.n_long_axes > _MOST_HALVED_CELLS:
        return rasterise(measure, grid)
    return replace(rasterise(measure, _zoomed(grid, 2)).support(), domain=grid)


def coarsen(fields: list[Measure], grid: Grid, block: int) -> list[Measure]:
    """Fields on `grid` summed over blocks of cells, `block` a side."""
    starts = [np.arange(0, size, block) for size in grid.shape]
    walls = (edges[[*first, -1]] for edges, first in zip(grid.edges, starts, strict=True))
    coarse = Grid(*((wall[1:] + wall[:-1]) / 2 for wall in walls))
    summed = [field.masses.reshape(grid.shape) for field in fields]
    for axis, first in enumerate(starts):
        summed = [np.add.reduceat(masses, first, axis) for masses in summed]
    return [on_nodes(coarse, masses.ravel()) for masses in summed]


def _zoomed(grid: Grid, zoom: float) -> Grid:
    axes = []
    for size, edges in zip(grid.shape, grid.edges, strict=True):
        count = max(round(size * zoom), 1) if size > 1 else 1
        axes.append(np.interp((np.arange(count) + 0.5) * size / count, np.arange(size + 1), edges))
    return Grid(*axes)
