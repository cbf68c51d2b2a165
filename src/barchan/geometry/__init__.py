"""Grids, meshes and measures, and putting particles onto a domain."""

from barchan.geometry.alignment import align
from barchan.geometry.domain import Domain
from barchan.geometry.grid import Grid
from barchan.geometry.layout import ArrayLayout, Facets, GridLayout, MeshLayout
from barchan.geometry.measure import Measure
from barchan.geometry.mesh import Mesh
from barchan.geometry.signed import SignedMeasure

__all__ = [
    "ArrayLayout",
    "Domain",
    "Facets",
    "Grid",
    "GridLayout",
    "Measure",
    "Mesh",
    "MeshLayout",
    "SignedMeasure",
    "align",
]
