"""Values between the nodes of any domain, and whether points lie within it."""

import numpy as np

from barchan.geometry import Domain, Grid, MeshLayout
from barchan.io.points import in_space
from barchan.io.writers.meshes import to_pyvista
from barchan.runtime.arrays import Booleans, Floats

_CHUNK = 100_000


class Cloud:
    """Nodes with a tree over them."""

    def __init__(self, points: Floats) -> None:
        from scipy.spatial import KDTree

        self.points, self.tree = points, KDTree(points, balanced_tree=False)

    def is_near(self, queries: Floats) -> Booleans:
        """Whether each query is no farther from a node than that node's own neighbours are."""
        distances, nearest = self.tree.query(queries)
        rank = min(self.points.shape[1] + 1, len(self.points))
        return distances <= 0.9 * self.tree.query(self.points[nearest], [rank])[0][:, 0]

    def interpolate(self, values: Floats, queries: Floats) -> Floats:
        """The nearest node's value, moved along the local gradient and kept within its neighbours' range."""
        columns = values.reshape(len(values), -1)
        result = np.empty((len(queries), columns.shape[1]), values.dtype)
        ndim = self.points.shape[1]
        for start in range(0, len(queries), _CHUNK):
            chunk = queries[start : start + _CHUNK]
            near = self.tree.query(chunk, range(1, min(4 * ndim, len(self.points)) + 1))[1]
            offsets = self.points[near] - self.points[near[:, :1]]
            weighted = offsets / np.maximum((offsets**2).sum(axis=2, keepdims=True), np.finfo(float).tiny)
            # The ridge leaves no slope in a direction that the neighbours do not span.
            normal = weighted.mT @ offsets + 1e-6 * np.eye(ndim)
            steps = np.linalg.solve(normal, (chunk - self.points[near[:, 0]])[..., None])
            around = columns[near]
            change = ((weighted @ steps) * (around - around[:, :1])).sum(axis=1)
            result[start : start + _CHUNK] = np.clip(
                around[:, 0] + change, around.min(axis=1), around.max(axis=1)
            )
        return result.reshape(-1, *values.shape[1:])


def share_outside(points: Floats, volumes: Floats, cloud: Cloud, domain: Domain, order: np.ndarray) -> float:
    """The share of `volumes` whose `points` lie outside `domain`; its coordinates are `points[:, order]`."""
    outside = ~cloud.is_near(points)
    # Within stretched cells a point can be far from every node, so ask the cells themselves.
    if outside.any():
        outside[outside] = ~_contains(domain, points[outside][:, order])
    return float(volumes[outside].sum() / volumes.sum())


def _contains(domain: Domain, points: Floats) -> Booleans:
    if isinstance(domain, Grid):
        return ((points >= domain.points.min(axis=0)) & (points <= domain.points.max(axis=0))).all(axis=1)
    if not isinstance(domain.layout, MeshLayout) or not domain.layout.has_cells:
        return np.zeros(len(points), dtype=bool)
    return np.atleast_1d(to_pyvista(domain).find_containing_cell(in_space(points, domain.layout))) >= 0
