"""How a domain's source file was laid out, as plain arrays, so that results are written and drawn alike."""

from dataclasses import dataclass

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import storable


@storable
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


@storable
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


@storable
@dataclass(eq=False, repr=False)
class ArrayLayout:
    """The names of the axes of an array file, such as ("y", "x"), in the order of the array's indices."""

    axis_names: tuple[str, ...]
