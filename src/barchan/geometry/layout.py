"""How a domain's source file was laid out, as plain arrays, so that results are written and drawn alike."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import stored

if TYPE_CHECKING:
    from barchan.geometry.domain import Domain


@stored("facets", "corners triangles nodes per_corner")
@dataclass(eq=False, repr=False)
class Facets:
    """Triangles that tile a plane mesh, or a surface in 3-D, for drawing.

    Attributes
    ----------
    corners : array of shape (m, d)
        In the domain's coordinates.
    triangles : array of shape (t, 3)
        Indices into `corners`.
    nodes : array of shape (m,) if `per_corner`, else (t,)
        The domain's node whose value each corner, or each triangle, shows.
    per_corner : bool
        True for point data, false for cell data.
    """

    corners: Floats
    triangles: Integers
    nodes: Integers
    per_corner: bool


@stored(
    "mesh_layout",
    "vertices cell_types offsets connectivity polyhedra lattice on_cells nodes frame facets "
    "patches blocks part names",
)
@dataclass(eq=False, repr=False)
class MeshLayout:
    """The cells of a mesh file, in VTK's terms.

    Attributes
    ----------
    vertices : array of shape (v, 3)
        The file's points.
    cell_types, offsets, connectivity : arrays
        Cell `i` has the type `cell_types[i]` and the vertices `connectivity[offsets[i]:offsets[i + 1]]`.
    polyhedra : tuple of arrays
        Empty, or the offsets and connectivity of the faces, and then of each cell's list of faces.
    lattice : tuple of int or None
        The number of vertices along each direction, if the file was structured.
    on_cells : bool
        Whether values belong to cells or to vertices.
    nodes : array or None
        The domain's node for each of the file's values, or -1 for none. None if the order is the same.
    frame : array of shape (3, d)
        The domain's axes in space: its coordinates are `vertices @ frame`.
    facets : Facets or None
        What to draw, unless the mesh is a line or a solid.
    patches : dict of arrays of shape (f, 4)
        The file's named boundaries. Each row is a triangle's three vertices, of which an edge repeats
        its last, and the cell behind it.
    blocks : dict of arrays
        The cells of each of the file's named blocks.
    part : str or None
        The patch or block of the file that this mesh is, if it is not the whole.
    names : three str
        What the columns of `vertices` are called.
    """

    vertices: Floats
    cell_types: Integers
    offsets: Integers
    connectivity: Integers
    polyhedra: tuple[Integers, ...]
    lattice: tuple[int, ...] | None
    on_cells: bool
    nodes: Integers | None
    frame: Floats
    facets: Facets | None
    patches: dict[str, Integers] = field(default_factory=dict)
    blocks: dict[str, Integers] = field(default_factory=dict)
    part: str | None = None
    names: tuple[str, ...] = ("x", "y", "z")

    @property
    def has_cells(self) -> bool:
        """False for scattered points, each of which is a cell of one vertex."""
        return len(self.connectivity) > len(self.cell_types)

    @property
    def axis_names(self) -> tuple[str, ...]:
        """The domain's coordinates: some of `names`, or u and v on a tilted plane."""
        if np.count_nonzero(self.frame) > self.frame.shape[1]:
            return ("u", "v")[: self.frame.shape[1]]
        return tuple(self.names[axis] for axis in self.frame.argmax(axis=0))


@stored("grid_layout", "axis_names planes on_cells")
@dataclass(eq=False, repr=False)
class GridLayout:
    """A VTK image or rectilinear grid.

    Attributes
    ----------
    axis_names : tuple of str
        Which of x, y and z the domain's axes are.
    planes : three arrays
        The coordinates of the vertices along x, y and z.
    on_cells : bool
        Whether values belong to cells or to vertices.
    """

    axis_names: tuple[str, ...]
    planes: tuple[Floats, ...]
    on_cells: bool


@stored("array_layout", "axis_names sizes suffix volumes")
@dataclass(eq=False, repr=False)
class ArrayLayout:
    """An array with coordinates, as in a NetCDF or MATLAB file.

    Attributes
    ----------
    axis_names : tuple of str
        The domain's coordinates. On a grid they are in the order of the array's indices, such as ("y", "x").
    sizes : dict
        The length of each of the array's dimensions, by name and in order.
    suffix : str
        The file's extension.
    volumes : array or None
        The true volumes of a grid's nodes, if its coordinates are cylindrical.
    """

    axis_names: tuple[str, ...]
    sizes: dict[str, int]
    suffix: str
    volumes: Floats | None = None


def axis_names(domain: "Domain") -> tuple[str, ...]:
    """What the domain's coordinates are called, in the order of the columns of its points."""
    return getattr(domain.layout, "axis_names", ("x", "y", "z")[: domain.ndim])


def is_longitude(name: str) -> bool:
    """Whether a coordinate is called lon, longitude, XLONG, nav_lon or the like."""
    return bool(re.fullmatch(r"(?i)(\w*_|[xr])?lon(g|gitude)?([_ (\[].*)?", name))


def axis_direction(name: str) -> int:
    """0 for a coordinate that runs to the right or east, 1 for up or north, and 2 for any other."""
    if is_longitude(name) or re.fullmatch(r"(?i)x([_ (\[].*)?", name):
        return 0
    return 1 if re.fullmatch(r"(?i)(y|(\w*_|[xr])?lat(itude)?)([_ (\[].*)?", name) else 2
