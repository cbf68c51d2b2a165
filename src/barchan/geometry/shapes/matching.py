"""Where each boundary vertex of one mesh lies on the boundary of another.

This is non-rigid iterative closest points. Each control vertex must land on the tangent plane of the
matching region, along which it is free to slide, and the smoothest displacement that does so is taken.
A vertex on a sharp edge or a corner has one such condition for each side.
"""

from typing import NamedTuple

import numpy as np

from barchan.geometry.shapes.regions import Regions
from barchan.geometry.shapes.splines import JITTER, similarity, spread_out
from barchan.runtime.arrays import Floats, Integers

# The cost of a step is cubic in this.
_CONTROLS = 500
# The steps that slide the controls, and then those that project every boundary vertex onto its planes.
_STEPS, _PROJECTIONS = 12, 3
# The size of displacement, in units of the domain's, beside which the facets' ripple is weighed.
_DISPLACEMENT = 0.1
# The cosine between normals below which they are on different sides of an edge.
_SHARP = 0.5


class Match(NamedTuple):
    """The `regions` of a shape, and where the matcher's sites (s, d) lie on it, with its normals there."""

    regions: Regions
    places: Floats
    normals: Floats


class Matcher:
    """Matches the boundary of a reference mesh to others with the same regions.

    A site is a vertex, as seen from one of the regions that meet there.

    Attributes
    ----------
    vertices : array of shape (b,)
        The reference's boundary vertices.
    controls : array of shape (m,)
        Indices into `vertices` of those that steer the displacement.
    """

    def __init__(self, reference: Regions, length: float) -> None:
        boundary = reference.boundary
        self.vertices, first, corners = np.unique(boundary.facets, return_index=True, return_inverse=True)
        corners, normals = corners.ravel(), np.repeat(boundary.normals, 3, axis=0)
        # The two sides of a trailing edge are one region, but need a condition each.
        turned = np.einsum("kd,kd->k", normals, normals[first[corners]]) < _SHARP
        keys = np.column_stack([corners, np.repeat(reference.labels, 3), turned])
        keys, sites, site_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        self._vertex, self._region = keys[:, 0], keys[:, 1]
        self._points = boundary.vertices[self.vertices]
        self.itself = Match(reference, self._points[self._vertex], normals[sites])
        # Spreading by normal too puts more of the controls where the boundary curves.
        spread = np.hstack([self.itself.places / length, 0.1 * self.itself.normals])
        self.controls = np.unique(self._vertex[spread_out(spread, _CONTROLS)])
        self._steering = np.flatnonzero(np.isin(self._vertex, self.controls))
        # Facets miss a curved wall by their sagitta. Matched exactly, that ripple would steer the sliding.
        sagittas = np.zeros(len(sites))
        turns = np.linalg.norm(normals - normals[sites[site_of.ravel()]], axis=1)
        np.maximum.at(sagittas, site_of.ravel(), np.repeat(boundary.widths, 3) * turns / 8)
        self._noise = np.diag(JITTER + np.square(sagittas[self._steering] / (_DISPLACEMENT * length)))
        self._similarity = similarity(self._points, self.itself.places[self._steering], length)

    def match(self, regions: Regions, near: Match) -> tuple[Floats, Match]:
        """The vertices (b, d) on another shape, starting from the match with one that is `near` it."""
        regions, steering = regions.numbered_like(near.regions), self._steering
        scales = (regions.radii / np.maximum(near.regions.radii, np.finfo(float).tiny))[self._region, None]
        offsets = near.places - near.regions.centroids[self._region]
        places = offsets * scales + regions.centroids[self._region]
        start, gram = self.itself.places[steering], self._similarity[self._vertex[steering]]
        moved = places[steering]
        for step in range(_STEPS):
            targets, normals = self._nearest(regions, moved, near.normals, steering)
            heights = np.einsum("sd,sd->s", targets - start, normals)
            system = gram * (normals @ normals.T) + self._noise
            weights = np.linalg.solve(system, heights)[:, None] * normals
            # Whole steps would overshoot along a curved boundary.
            moved = moved + (1 if step == 0 else 0.5) * (start + gram @ weights - moved)
        points = self._points + self._similarity @ weights
        for _ in range(_PROJECTIONS):
            targets, normals = self._nearest(regions, points[self._vertex], near.normals, slice(None))
            points += self._least_moves(targets - points[self._vertex], normals)
        return points, Match(regions, points[self._vertex], normals)

    def _nearest(
        self, regions: Regions, places: Floats, facing: Floats, sites: Integers | slice
    ) -> tuple[Floats, Floats]:
        """The nearest point to each site on its own region, and the normal there."""
        targets, normals, labels = places.copy(), facing[sites].copy(), self._region[sites]
        for label in np.unique(labels):
            own, part = np.flatnonzero(labels == label), regions.parts[label]
            facets, offsets = part.nearest(places[own], normals[own])
            targets[own] -= offsets
            own, facets = own[facets >= 0], facets[facets >= 0]
            normals[own] = part.smooth_normals(facets, targets[own])
        return targets, normals

    def _least_moves(self, offsets: Floats, normals: Floats) -> Floats:
        """The shortest moves (b, d) that take each vertex onto the planes of all its sites."""
        projections = normals[:, :, None] * normals[:, None]
        starts = np.searchsorted(self._vertex, np.arange(len(self.vertices)))
        pulls = np.add.reduceat(projections @ offsets[..., None], starts)
        # The ridge leaves a vertex where it is along the planes.
        systems = np.add.reduceat(projections, starts) + 1e-6 * np.eye(normals.shape[1])
        return np.linalg.solve(systems, pulls)[..., 0]
