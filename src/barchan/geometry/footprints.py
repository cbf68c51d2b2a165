"""The box over which each particle's mass is spread, and how transport divides and stretches it.

Drawing a moved pixel as a point leaves holes where the map stretches and moire where it does not quite.
So a particle that came from a field keeps a footprint. Footprints are an (n, 3, d) array that gives, along
each axis, the box's offset from the particle, its width, and the width of the ramp that softens its edges.
"""

import numpy as np

from barchan.geometry.domain import Domain
from barchan.geometry.grid import Grid
from barchan.geometry.mesh import Mesh
from barchan.runtime.arrays import Floats, Integers

OFFSET, WIDTH, RAMP = range(3)

# A neighbour this many times farther than the opposite one lies across a gap in the map's image.
_DISCONTINUITY = 3.0
_SMOOTHING_PASSES = 2
_THINNEST = 1e-3  # of the whole; a part with no width would be drawn as a point mass


def of_cells(domain: Domain, nodes: Integers) -> Floats:
    """The footprints of some of a domain's nodes: a grid's cells, or cubes as wide as a mesh's spacing."""
    footprints = np.zeros((len(nodes), 3, domain.ndim))
    if isinstance(domain, Mesh):
        footprints[:, WIDTH] = domain.spacing[nodes, None]
    elif isinstance(domain, Grid):
        for axis, index in enumerate(np.unravel_index(nodes, domain.shape)):
            start, stop = domain.edges[axis][index], domain.edges[axis][index + 1]
            footprints[:, OFFSET, axis] = (start + stop) / 2 - domain.axes[axis][index]
            footprints[:, WIDTH, axis] = np.abs(stop - start)
    return footprints


def divide(whole: Floats, owners: Integers, shares: Floats, far_points: Floats) -> Floats:
    """Divide footprints among arcs, laying each one's arcs out in the order of their far ends.

    Arc k carries `shares[k]` of particle `owners[k]`, whose footprint is `whole[k]`, to `far_points[k]`.
    Along each axis the arcs get slabs as thick as their shares, and those that end level share a slab.
    """
    parts = whole.copy()
    for axis, ends in enumerate(far_points.T if len(owners) else ()):
        places = owners + (ends - ends.min()) / (2 * np.ptp(ends) or 1.0)
        slabs = np.unique(places, return_inverse=True)[1]
        widths = np.bincount(slabs, shares)
        middles = (np.cumsum(widths) - widths / 2)[slabs]
        middles -= np.bincount(owners, shares * middles)[owners]
        widths = np.clip(widths[slabs], _THINNEST, 1)
        parts[:, OFFSET, axis] += whole[:, WIDTH, axis] * np.clip(middles, (widths - 1) / 2, (1 - widths) / 2)
        parts[:, WIDTH, axis] *= widths
    return parts


def find_neighbours(points: Floats, footprints: Floats, masses: Floats) -> Integers:
    """(2, d, n) the particle with mass that adjoins each one below and above on each axis, else itself."""
    from scipy.spatial import KDTree

    count, ndim = points.shape
    neighbours = np.tile(np.arange(count), (2, ndim, 1))
    support = np.flatnonzero(masses)
    if not len(support):
        return neighbours
    centres, widths = (points + footprints[:, OFFSET])[support], footprints[support, WIDTH]
    unit = np.where(widths.any(axis=0), widths.mean(axis=0), 1.0)
    tree = KDTree(centres / unit, balanced_tree=False)
    for side, sign in enumerate((-1, 1)):
        for axis in range(ndim):
            probes = centres.copy()
            probes[:, axis] += sign * 1.1 * widths[:, axis]
            found = tree.query(probes / unit)[1]
            touches = (np.abs(centres[found] - probes) <= 0.75 * widths[found]).all(axis=1)
            beyond = sign * (centres[found, axis] - centres[:, axis]) > widths[:, axis] / 2
            neighbours[side, axis, support] = support[
                np.where(touches & beyond, found, np.arange(len(support)))
            ]
    return neighbours


def grid_neighbours(masses: Floats) -> Integers:
    """`find_neighbours` for the cells of a grid, given its masses in the grid's shape."""
    cells = np.arange(masses.size).reshape(masses.shape)
    neighbours = np.array(
        [
            [cells.take(np.arange(size) + step, axis, mode="clip") for axis, size in enumerate(masses.shape)]
            for step in (-1, 1)
        ]
    ).reshape(2, masses.ndim, -1)
    return np.where(masses.ravel()[neighbours] > 0, neighbours, cells.ravel())


def stretch(points: Floats, footprints: Floats, neighbours: Integers, shifts: Floats) -> Floats:
    """The footprints after each particle moves by its shift, grown or shrunk so that they still meet."""
    centres = points + footprints[:, OFFSET]
    moved = footprints.copy()
    ramps = np.zeros_like(points)
    for axis in range(points.shape[1]):
        width, sides = footprints[:, WIDTH, axis], neighbours[:, axis]
        gaps = centres[sides, axis] - centres[:, axis]
        slopes = (shifts[sides] - shifts) / np.where(gaps == 0, 1.0, gaps)[..., None]
        slopes = np.where((gaps == 0)[..., None], slopes[::-1], slopes)
        sizes = np.linalg.norm(slopes + np.eye(points.shape[1])[axis], axis=2)
        broken = sizes > _DISCONTINUITY * np.maximum(sizes[::-1], 0.5)
        slopes = np.where(broken[..., None], slopes[::-1], slopes)
        below, above = np.abs(1 + slopes[..., axis]) * width / 2
        moved[:, OFFSET, axis] += np.sign(gaps[1] - gaps[0]) * (above - below) / 2
        moved[:, WIDTH, axis] = above + below
        # Upright boxes cannot tile a sheared or uneven image of the cells; ramps hide the seams.
        seams = 2 * np.abs(slopes).mean(axis=0) * width[:, None]
        seams[:, axis] = 2 * np.abs(above - below)
        ramps += seams**2
    # Ramps of unequal widths would make seams of their own.
    for sides in [*neighbours.swapaxes(0, 1)] * _SMOOTHING_PASSES:
        ramps = (ramps + ramps[sides].sum(axis=0)) / 3
    moved[:, RAMP] = np.maximum(footprints[:, RAMP], np.sqrt(ramps))
    return moved
