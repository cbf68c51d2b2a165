"""The smooth regions of a boundary, between its sharp edges, and which of another boundary's each is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barchan.geometry.shapes.boundary import Boundary
from barchan.geometry.shapes.cells import place_keys
from barchan.runtime.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Regions:
    """A boundary, the region (f,) of each facet, and each region's centroid (R, d), size and mean normal."""

    boundary: Boundary
    labels: Integers
    centroids: Floats
    radii: Floats
    normals: Floats

    @classmethod
    def split(cls, boundary: Boundary, degrees: float) -> "Regions":
        """Join the facets that touch, and whose normals differ by less than this angle."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        count, normals = len(boundary.facets), boundary.normals
        places = np.unique(place_keys(boundary.vertices[boundary.facets]), return_inverse=True)[1].ravel()
        incidence = csr_array((np.ones(3 * count), (np.arange(3 * count) // 3, places)))
        first, second = (incidence @ incidence.T).nonzero()
        smooth = np.einsum("kd,kd->k", normals[first], normals[second]) > np.cos(np.radians(degrees)) - 1e-9
        smooth &= boundary.n_corners[first] == boundary.n_corners[second]
        graph = csr_array((np.ones(smooth.sum()), (first[smooth], second[smooth])), (count, count))
        labels = connected_components(graph, directed=False)[1]
        areas = np.maximum(boundary.areas, np.finfo(float).tiny)
        means = csr_array((areas / np.bincount(labels, areas)[labels], (labels, np.arange(count))))
        centroids = means @ boundary.centres
        spreads = np.square(boundary.vertices[boundary.facets] - centroids[labels, None]).sum(axis=2)
        return cls(boundary, labels, centroids, np.sqrt(means @ spreads.mean(axis=1)), means @ normals)

    def __len__(self) -> int:
        return len(self.centroids)

    @cached_property
    def parts(self) -> list[Boundary]:
        """Each region's facets."""
        return [self.boundary.take(np.flatnonzero(self.labels == label)) for label in range(len(self))]

    def numbered_like(self, other: "Regions") -> "Regions":
        """The same regions, each with the number of the one in `other` that it is most like."""
        from scipy.optimize import linear_sum_assignment
        from scipy.spatial.distance import cdist

        order = linear_sum_assignment(cdist(other._traits(), self._traits(), "sqeuclidean"))[1]
        labels = np.argsort(order)[self.labels]
        return Regions(self.boundary, labels, self.centroids[order], self.radii[order], self.normals[order])

    def _traits(self) -> Floats:
        low, high = self.boundary.vertices.min(axis=0), self.boundary.vertices.max(axis=0)
        size = np.linalg.norm(high - low)
        return np.column_stack([(self.centroids - (low + high) / 2) / size, self.radii / size, self.normals])
