"""What a mesh shares with its moved copies, and all that is derived from where its vertices are."""

from dataclasses import replace
from functools import cached_property
from math import factorial
from typing import TYPE_CHECKING, Any

import numpy as np

from barchan.geometry.domain import Domain
from barchan.geometry.layout import MeshLayout
from barchan.geometry.shapes.boundary import Boundary
from barchan.geometry.shapes.cells import Cells
from barchan.geometry.shapes.interpolation import STENCIL_SIZES, Stencils
from barchan.geometry.shapes.patches import named_parts
from barchan.runtime.arrays import Booleans, Floats, Integers

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A point this far outside, in widths of the nearest facet, is on the wall, as a pressure tap is.
WALL_TOLERANCE = 0.1
# Points without cells that spread less than this across a stencil lie on a surface.
CLOUD_FLATNESS = 0.15
# Neighbours among points without cells stay within this factor of their distance when they merely move.
_MOST_STRETCH = 4


class Topology:
    """The connections of a mesh, whose nodes had these `points` (n, d) and `volumes` (n,) when it was read.

    Attributes
    ----------
    cells : Cells or None
        None for bare points.
    vertices : array of shape (v, d)
        The cells' corners, or the points themselves if there are no cells.
    """

    def __init__(self, points: Floats, volumes: Floats, layout: Any) -> None:
        self.points, self.volumes, self.layout = points, volumes, layout
        cells = Cells(layout) if isinstance(layout, MeshLayout) and layout.has_cells else None
        self.cells = cells if cells and len(cells.sides) else None
        self.vertices = self.cells.vertices if self.cells else points

    @cached_property
    def boundary(self) -> Boundary:
        assert self.cells
        return Boundary.of(self.cells)

    @cached_property
    def parts(self) -> dict[str, Boundary]:
        """The boundary's patches, by name."""
        return named_parts(self.boundary) if self.cells else {}

    @cached_property
    def blocks(self) -> dict[str, Integers]:
        """The nodes in each named block."""
        if not self.cells:
            return {}
        shares = self.cells.from_cells
        return {name: np.unique(shares[:, cells].nonzero()[0]) for name, cells in self.layout.blocks.items()}

    def vertices_of(self, mesh: Domain) -> Floats:
        """The vertices (v, d) of another mesh with the same connections."""
        return mesh.layout.vertices.astype(np.float64) @ self.layout.frame if self.cells else mesh.points

    def points_at(self, vertices: Floats) -> Floats:
        """The nodes (n, d) when the vertices are at `vertices` (v, d)."""
        return self.points + self.cells.to_nodes @ (vertices - self.vertices) if self.cells else vertices

    def volumes_at(self, vertices: Floats) -> Floats:
        """The nodes' volumes (n,). Without cells they follow the spread of each node's neighbours."""
        return self.volumes * self._sizes(vertices) / self._own_sizes

    @cached_property
    def _own_sizes(self) -> Floats:
        return self._sizes(self.vertices)

    def _sizes(self, vertices: Floats) -> Floats:
        if self.cells:
            sizes = abs(self.cells.node_sizes(self.cells.simplex_sizes(vertices)))
        else:
            offsets = vertices[self.neighbours.indices].reshape(len(vertices), -1, vertices.shape[1])
            offsets = offsets - offsets.mean(axis=1, keepdims=True)
            spreads = np.sqrt(abs(np.linalg.eigvalsh(offsets.mT @ offsets)))[:, ::-1]
            sizes = spreads[:, : self.dimension].prod(axis=1)
        return np.maximum(sizes, 1e-30 * sizes.max())

    @cached_property
    def dimension(self) -> int:
        """2 for a surface, also in 3-D."""
        if self.cells:
            return self.cells.dimension
        offsets = self.points[self.neighbours.indices].reshape(len(self.points), -1, self.points.shape[1])
        offsets = offsets[:: -(-len(offsets) // 1000)]
        spreads = np.median(np.linalg.svd(offsets - offsets.mean(axis=1, keepdims=True))[1], axis=0)
        return int(np.count_nonzero(spreads > CLOUD_FLATNESS * spreads[0]))

    def layout_at(self, vertices: Floats) -> Any:
        """The file's layout, with its vertices moved."""
        layout = self.layout
        if not isinstance(layout, MeshLayout):
            return layout
        shifts: Floats = vertices - self.vertices
        if not self.cells:
            shifts = self._cloud_shifts(shifts)
        facets = layout.facets and replace(layout.facets, corners=layout.facets.corners + shifts[self._drawn])
        return replace(layout, vertices=layout.vertices + shifts @ layout.frame.T, facets=facets)

    def _cloud_shifts(self, shifts: Floats) -> Floats:
        from scipy.spatial import KDTree

        if self.layout.on_cells:
            return shifts[KDTree(self.points).query(self.layout.vertices @ self.layout.frame)[1]]
        return shifts if self.layout.nodes is None else shifts[self.layout.nodes]

    @cached_property
    def _drawn(self) -> Integers:
        """The vertex at each corner of the triangles that are drawn."""
        from scipy.spatial import KDTree

        return KDTree(self.layout.vertices @ self.layout.frame).query(self.layout.facets.corners)[1]

    def in_frame(self, frame: Floats) -> tuple[Floats, Floats, MeshLayout]:
        """The points, volumes and layout that a mesh with cells has on the wider axes `frame` (3, d)."""
        layout = self.layout
        facets = layout.facets and replace(layout.facets, corners=layout.vertices[self._drawn] @ frame)
        cells = Cells(replace(layout, frame=frame, facets=facets))
        volumes = cells.node_sizes(abs(cells.simplex_sizes(cells.vertices))) / factorial(cells.dimension)
        return cells.to_nodes @ cells.vertices, volumes, cells.layout

    @cached_property
    def neighbours(self) -> "csr_array":
        """(n, n) is nonzero for nodes that are adjacent."""
        from scipy.sparse import csr_array
        from scipy.spatial import KDTree

        if self.cells:
            return self.cells.neighbours
        count, ndim = self.points.shape
        near = KDTree(self.points).query(self.points, range(1, min(STENCIL_SIZES[ndim], count) + 1))[1]
        return csr_array((np.ones(near.size), near.ravel(), np.arange(count + 1) * near.shape[1]))

    def stencils(self, nodes: Floats, points: Floats) -> Stencils:
        """How to interpolate at `points` (k, d), when the nodes are at `nodes` (n, d)."""
        if self.cells:
            return Stencils.find(nodes, self.neighbours, points, self.cells.dimension)
        return Stencils.find(nodes, self.neighbours, points, nodes.shape[1], CLOUD_FLATNESS)

    def outside(self, vertices: Floats, points: Floats, stencils: Stencils, tolerance: float) -> Booleans:
        """Which of `points` (k, d), which have these stencils, lie over `tolerance` facet widths outside."""
        if tolerance == np.inf:
            return np.zeros(len(points), bool)
        if not self.cells:
            around = vertices[stencils.nodes[:, : 2 * points.shape[1] + 1]]
            reach = np.linalg.norm(around - around[:, :1], axis=2).max(axis=1)
            return np.linalg.norm(points - around[:, 0], axis=1) > reach
        doubtful = self.at_wall[stencils.nodes[:, 0]]
        if doubtful.any():
            boundary = self.boundary.moved(vertices)
            distances, facets = boundary.signed_distances(points[doubtful])
            tolerance = tolerance if self.cells.fills_space else 1
            doubtful[doubtful] = distances > tolerance * boundary.widths[facets]
        return doubtful

    @cached_property
    def at_wall(self) -> Booleans:
        """The nodes that touch the boundary, or are next to one that does."""
        assert self.cells
        exposed = np.zeros(len(self.vertices))
        exposed[self.boundary.facets] = 1
        return self.neighbours @ (self.cells.to_nodes @ exposed) > 0


def same_connections(first: Domain, second: Domain) -> bool:
    """Whether one mesh is the other with its vertices moved. Bare points must keep their neighbours."""
    from scipy.spatial import KDTree

    ours, theirs = first.layout, second.layout
    if first.shape != second.shape or getattr(ours, "has_cells", False) != getattr(
        theirs, "has_cells", False
    ):
        return False
    if getattr(ours, "has_cells", False):
        alike = ours.on_cells == theirs.on_cells and ours.vertices.shape == theirs.vertices.shape
        return alike and (
            ours.connectivity is theirs.connectivity or np.array_equal(ours.connectivity, theirs.connectivity)
        )
    if first.ndim != second.ndim or len(first.volumes) < 2:
        return False
    sample = np.arange(0, len(first.volumes), -(-len(first.volumes) // 1000))
    gaps, near = KDTree(first.points).query(first.points[sample], [2])
    stretches = np.linalg.norm(second.points[near[:, 0]] - second.points[sample], axis=1) / (
        gaps[:, 0] + 1e-300
    )
    scale = np.linalg.norm(np.ptp(second.points, axis=0)) / np.linalg.norm(np.ptp(first.points, axis=0))
    return bool(np.quantile(stretches, 0.99) < _MOST_STRETCH * scale)
