"""Grids, meshes and measures, and putting particles onto a domain."""

from barchan.geometry.domain import Domain
from barchan.geometry.grid import Grid
from barchan.geometry.measure import Measure
from barchan.geometry.mesh import Mesh

__all__ = ["Domain", "Grid", "Measure", "Mesh"]
