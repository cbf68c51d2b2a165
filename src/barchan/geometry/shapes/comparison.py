"""Whether two meshes have the same shape, and how unlike several shapes are."""

from collections.abc import Sequence

import numpy as np

from barchan.geometry.shapes.boundary import Boundary
from barchan.runtime.arrays import Floats, sobol_points

_LANDMARKS = 256
# Random points leave gaps of twice their local spacing at under one point in a thousand.
_GAP, _STRAYS = 2.0, 0.002


def same_shape(first: Boundary, second: Boundary, rounding: float, remeshed: bool) -> bool:
    """Whether two boundaries coincide: if `remeshed`, as nearly as two meshes of one curved wall do."""
    return _lies_on(first, second, rounding, remeshed) and _lies_on(second, first, rounding, remeshed)


def _lies_on(first: Boundary, second: Boundary, rounding: float, remeshed: bool) -> bool:
    facets, offsets = second.nearest(first.vertices[np.unique(first.facets)])
    own = np.zeros(len(first.vertices))
    np.maximum.at(own, first.facets, _sagittas(first)[:, None])
    allowed = np.maximum(_sagittas(second)[facets], own[np.unique(first.facets)]) * remeshed + rounding
    return bool((np.linalg.norm(offsets, axis=1) <= allowed).all())


def _sagittas(boundary: Boundary) -> Floats:
    """(f,) a bound on how far the true wall may lie from each facet, from how the normals turn there."""
    turns = np.linalg.norm(boundary.corner_normals - boundary.normals[:, None], axis=2)
    # Along a circle the sagitta is about a quarter of the width times this turn, at the farthest corner.
    return 0.5 * boundary.widths * turns.max(axis=1)


def same_cloud(first: Floats, second: Floats) -> bool:
    """Whether neither set of points reaches well into a gap of the other, or beyond it."""
    from scipy.spatial import KDTree

    trees = KDTree(first), KDTree(second)
    for ours, theirs in (trees, trees[::-1]):
        distances, nearest = theirs.query(ours.data)
        # The spacing of either set, where that is wider, or a coarse set would seem to have gaps.
        spacings = [
            tree.query(points, [min(2 * tree.m + 1, tree.n)])[0][:, 0]
            for tree, points in ((ours, ours.data), (theirs, theirs.data[nearest]))
        ]
        if np.mean(distances > _GAP * np.maximum(*spacings)) > _STRAYS:
            return False
    return True


def dissimilarities(shapes: Sequence[Boundary]) -> Floats:
    """(P, P) how much the shapes' signed distances differ, over the box that holds the first."""
    from scipy.spatial.distance import pdist, squareform

    low, high = shapes[0].vertices.min(axis=0), shapes[0].vertices.max(axis=0)
    landmarks = low + (high - low) * sobol_points(_LANDMARKS, len(low), np.random.default_rng(0))
    return squareform(pdist([shape.signed_distances(landmarks)[0] for shape in shapes]))
