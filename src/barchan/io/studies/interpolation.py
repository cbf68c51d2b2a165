"""Whether points lie within a domain."""

import numpy as np

from barchan.geometry import Domain, Grid, MeshLayout
from barchan.geometry.stencils import Cloud
from barchan.io.points import in_space
from barchan.io.writers.meshes import to_pyvista
from barchan.runtime.arrays import Booleans, Floats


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
    return (
        np.atleast_1d(to_pyvista(domain).find_containing_cell(in_space(points, domain.layout).tolist())) >= 0
    )
