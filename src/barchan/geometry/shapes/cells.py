"""How a mesh's cells join: their sides, which of those are exposed, and their sizes once vertices move."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from barchan.geometry.layout import MeshLayout
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import vector_kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# From VTK's cell types to the corners of their polygons. Higher-order cells list their corners first.
Table = dict[tuple[int, ...], tuple[str, ...]]
_SOLIDS: Table = {
    (10, 24, 71, 78): ("013", "123", "203", "021"),
    (11,): ("0462", "1375", "0154", "2673", "0231", "4576"),
    (12, 25, 29, 33, 72, 79): ("0473", "1265", "0154", "3762", "0321", "4567"),
    (13, 26, 31, 32, 73, 80): ("012", "354", "0341", "1452", "2530"),
    (14, 27, 37): ("0321", "014", "124", "234", "304"),
}
_SHEETS: Table = {(5, 22, 34, 69, 76): ("012",), (8,): ("0132",), (9, 23, 28, 30, 70, 77): ("0123",)}
_LINES: Table = {(3, 21, 35, 68, 75): ("01",)}
_POLYGON = 7

# Polygons with one number of corners: their vertices (f, corners), and the cell (f,) of each.
Faces = list[tuple[Integers, Integers]]


class Cells:
    """The cells of a layout, each as the simplices between its sides and its centre. Moved copies share it.

    A mesh that is one cell thick counts as its front.

    Attributes
    ----------
    vertices : array of shape (v, d)
        The layout's, in the domain's coordinates.
    sides, owners : arrays of shape (s, k) and (s,)
        The triangles, edges or ends that bound the cells of dimension k, and the cell of each.
        Both are empty if the cells are of no known type.
    exposed : array of shape (s,)
        Whether a side lies on the boundary.
    """

    def __init__(self, layout: MeshLayout) -> None:
        self.layout = layout
        self.vertices: Floats = layout.vertices.astype(np.float64) @ layout.frame
        faces = _sides(layout)
        exposed = _unshared(faces, layout.vertices)
        # A polygon becomes a fan of triangles.
        parts = [
            (corners[:, [0, second, second + 1][: corners.shape[1]]], cells.astype(np.int32), alone)
            for (corners, cells), alone in zip(faces, exposed, strict=True)
            for second in range(1, max(corners.shape[1] - 1, 2))
        ] or [(np.empty((0, 1), np.int32), np.empty(0, np.int32), np.empty(0, bool))]
        self.sides, self.owners, self.exposed = map(np.concatenate, zip(*parts, strict=True))

    @property
    def dimension(self) -> int:
        """1 for lines, 2 for sheets and 3 for solids."""
        return self.sides.shape[1]

    @property
    def fills_space(self) -> bool:
        """False for a surface in 3-D, or a curve."""
        return self.dimension == self.vertices.shape[1]

    @cached_property
    def corners(self) -> "csr_array":
        """(cells, v) the weights that make each cell's centre the mean of its vertices."""
        from scipy.sparse import csr_array

        layout, counts = self.layout, np.diff(self.layout.offsets)
        weights = np.repeat(1 / counts, counts)
        return csr_array((weights, layout.connectivity, layout.offsets), (len(counts), len(self.vertices)))

    @cached_property
    def node_of(self) -> Integers:
        """The domain's node for each cell, or each vertex if values lie there; -1 for none."""
        count = len(self.layout.cell_types if self.layout.on_cells else self.vertices)
        return np.arange(count) if self.layout.nodes is None else self.layout.nodes

    @cached_property
    def _members(self) -> "csr_array":
        """(n, cells or v) the weights that average values over those that share a node."""
        from scipy.sparse import csr_array

        used = np.flatnonzero(self.node_of >= 0)
        nodes = self.node_of[used]
        return csr_array((1 / np.bincount(nodes)[nodes], (nodes, used)), (nodes.max() + 1, len(self.node_of)))

    @cached_property
    def to_nodes(self) -> "csr_array":
        """(n, v) takes values at the vertices to the nodes."""
        return self._members @ self.corners if self.layout.on_cells else self._members

    @cached_property
    def from_cells(self) -> "csr_array":
        """(n, cells) shares the cells' volumes among the nodes."""
        return self._members if self.layout.on_cells else (self._members @ self.corners.T).tocsr()

    @cached_property
    def neighbours(self) -> "csr_array":
        """(n, n) is nonzero for cells that share a vertex, or for vertices that share a cell."""
        incidence = self.to_nodes if self.layout.on_cells else self.from_cells
        return (incidence.astype(bool) @ incidence.T.astype(bool)).tocsr()

    def simplex_sizes(self, vertices: Floats) -> Floats:
        """(s,) the simplices' sizes at these `vertices` (v, d), up to a factor; negative if turned over."""
        sizes = self._signed_sizes(vertices)
        return sizes * self._orientation if self.fills_space else sizes

    def node_sizes(self, simplex_sizes: Floats) -> Floats:
        """(n,) the nodes' volumes, up to a factor."""
        return self.from_cells @ np.bincount(self.owners, simplex_sizes, len(self.layout.cell_types))

    @cached_property
    def _orientation(self) -> Floats:
        return np.sign(self._signed_sizes(self.vertices)).astype(np.int8)

    def _signed_sizes(self, vertices: Floats) -> Floats:
        centres = self.corners @ vertices
        return _simplex_sizes(in_3d(vertices), in_3d(centres), self.sides, self.owners, vertices.shape[1])


def in_3d(points: Floats) -> Floats:
    """Points (k, d) with zeros for the coordinates that they lack."""
    padded = np.zeros((len(points), 3))
    padded[:, : points.shape[1]] = points
    return padded


@vector_kernel
def _simplex_sizes(vertices: Floats, centres: Floats, sides: Integers, owners: Integers, ndim: int) -> Floats:
    sizes, dimension = np.empty(len(sides)), sides.shape[1]
    for side in range(len(sides)):
        cell, a, b, c = owners[side], sides[side, 0], sides[side, 1 % dimension], sides[side, dimension - 1]
        x, y, z = centres[cell, 0], centres[cell, 1], centres[cell, 2]
        ax, ay, az = vertices[a, 0] - x, vertices[a, 1] - y, vertices[a, 2] - z
        bx, by, bz = vertices[b, 0] - x, vertices[b, 1] - y, vertices[b, 2] - z
        nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
        if dimension == 3:
            sizes[side] = nx * (vertices[c, 0] - x) + ny * (vertices[c, 1] - y) + nz * (vertices[c, 2] - z)
        elif dimension == 2:
            sizes[side] = nz if ndim == 2 else np.sqrt(nx * nx + ny * ny + nz * nz)
        else:
            sizes[side] = ax if ndim == 1 else np.sqrt(ax * ax + ay * ay + az * az)
    return sizes


def _sides(layout: MeshLayout) -> Faces:
    """The faces of the solids, or else the edges of the sheets, or else the ends of the lines."""
    ndim = layout.frame.shape[1]
    faces = _tabulated(layout, _SOLIDS) + _polyhedron_faces(layout)
    if faces and ndim == 3:
        return faces
    polygons = np.flatnonzero(layout.cell_types == _POLYGON)
    faces = _front(faces, layout) if faces else _tabulated(layout, _SHEETS)
    faces += _by_size(layout.offsets, layout.connectivity, polygons, polygons)
    if faces:
        return _edges(faces) if ndim > 1 else []
    return [(ends[:, [end]], cells) for ends, cells in _tabulated(layout, _LINES) for end in (0, 1)]


def _tabulated(layout: MeshLayout, table: Table) -> Faces:
    groups = ((np.flatnonzero(np.isin(layout.cell_types, types)), sides) for types, sides in table.items())
    return [
        (layout.connectivity[layout.offsets[cells, None] + np.array(list(side), int)], cells)
        for cells, sides in groups
        for side in sides
        if len(cells)
    ]


def _polyhedron_faces(layout: MeshLayout) -> Faces:
    if not layout.polyhedra:
        return []
    offsets, connectivity, starts, faces = layout.polyhedra
    return _by_size(offsets, connectivity, faces, np.repeat(np.arange(len(starts) - 1), np.diff(starts)))


def _by_size(offsets: Integers, connectivity: Integers, polygons: Integers, cells: Integers) -> Faces:
    sizes = np.diff(offsets)[polygons]
    return [
        (connectivity[offsets[polygons[sizes == size], None] + np.arange(size)], cells[sizes == size])
        for size in np.unique(sizes)
    ]


def _front(faces: Faces, layout: MeshLayout) -> Faces:
    if layout.frame.shape[1] != 2:
        return faces
    depth = layout.vertices @ np.cross(*layout.frame.T)
    # The middle counts as the front, for the vertices on the axis of a wedge.
    in_front = depth <= depth.min() + 0.501 * np.ptp(depth)
    return [(corners[kept], cells[kept]) for corners, cells in faces for kept in [in_front[corners].all(1)]]


def _edges(polygons: Faces) -> Faces:
    return [
        (corners[:, [end - 1, end]], cells) for corners, cells in polygons for end in range(corners.shape[1])
    ]


def _unshared(faces: Faces, vertices: Floats) -> list[Booleans]:
    """Which faces no other coincides with. Blocks that touch need not share their vertices' numbers."""
    if not faces:
        return []
    places = place_keys(vertices)
    keys = [places[corners].sum(axis=1) for corners, _ in faces]
    _, group, counts = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    return np.split(counts[group] == 1, np.cumsum([len(key) for key in keys])[:-1])


def place_keys(points: Floats) -> Integers:
    """A 64-bit hash of each point (..., d), whose sum over a face's corners identifies the face."""
    keys = np.zeros(points.shape[:-1], np.uint64)
    for bits in np.moveaxis((points.astype(np.float64) + 0.0).view(np.uint64), -1, 0):
        keys = keys + bits
        # The mixing step of SplitMix64.
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys
