"""Making the cells along a curved wall as deep as a run's own.

Values in those cells, such as a body's greatest temperature, depend on how far from the wall they are.
"""

from collections.abc import Sequence

import numpy as np

from barchan.geometry.shapes.boundary import Boundary
from barchan.geometry.shapes.regions import Regions
from barchan.runtime.arrays import Floats

# The change fades over this many depths of a wall cell's centre, which is three layers of cells.
_FADING = 6
# Runs whose wall cells differ by more than this factor were meshed by other rules.
_MOST_STRETCH = 1.3
# The mean normal of a flat region has length one.
_FLAT = 0.99


class WallLayers:
    """For a reference mesh, the wall facet that each vertex near a curved wall follows."""

    def __init__(self, reference: Regions, targets: Sequence[Regions]) -> None:
        self._reference, boundary = reference, reference.boundary
        self._depths = _depths(boundary)
        # Depth is taken as a power of the region's size, since a mesher's counts of cells make it jump.
        sizes = np.log([target.radii / reference.radii for target in targets])
        ratios = np.log(
            [_means(each, _depths(each.boundary)) / _means(reference, self._depths) for each in targets]
        )
        self._laws = np.array(
            [np.linalg.lstsq(np.vander(x, 2), y, 1e-3)[0] for x, y in zip(sizes.T, ratios.T, strict=True)]
        ).T
        facets, offsets = boundary.nearest(boundary.vertices)
        levels = np.linalg.norm(offsets, axis=1) / self._depths[facets]
        curved = np.linalg.norm(reference.normals, axis=1)[reference.labels[facets]] < _FLAT
        self._vertices = np.flatnonzero(curved & (levels < 3 * _FADING))
        self._facets, levels = facets[self._vertices], levels[self._vertices]
        self._shares = levels * np.exp(-np.square(levels / _FADING))

    def deepened(self, vertices: Floats, target: Regions) -> Floats:
        """The morphed `vertices` (v, d), with each region's wall cells as deep on average as the target's."""
        if not len(self._vertices):
            return vertices
        reference = self._reference
        boundary = reference.boundary.moved(vertices)
        # The facets are chords of the wall, which lie a little off it on average.
        gaps = _means(reference, target.boundary.signed_distances(boundary.centres)[0])
        present = abs(_depths(boundary) - gaps[reference.labels])
        ratios = (target.radii / reference.radii) ** self._laws[0] * np.exp(self._laws[1])
        wanted = np.clip(
            self._depths * ratios[reference.labels], present / _MOST_STRETCH, present * _MOST_STRETCH
        )
        shifts = (present - wanted)[:, None] * boundary.normals
        result = vertices.copy()
        result[self._vertices] += self._shares[:, None] * shifts[self._facets]
        return result


def _depths(boundary: Boundary) -> Floats:
    """(f,) how far the centre of each facet's cell lies behind it."""
    behind = boundary.centres - (boundary.cells.corners @ boundary.vertices)[boundary.owners]
    return np.maximum(np.einsum("fd,fd->f", behind, boundary.normals), np.finfo(float).tiny)


def _means(regions: Regions, values: Floats) -> Floats:
    return np.bincount(regions.labels, values) / np.bincount(regions.labels)
