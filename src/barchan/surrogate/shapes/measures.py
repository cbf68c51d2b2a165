"""The faces, nodes and volumes of a mesh whose vertices (M, v, d) have moved, as arrays or expressions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from barchan.export.expression import Expression
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from barchan.geometry.shapes.topology import Topology


def faces(vertices: Floats, corners: Integers) -> tuple[Floats, Floats, Floats]:
    """The centres, areas and area vectors (up to sign) of the points, edges or triangles `corners` (f, k)."""
    first, *others = (vertices[:, column] for column in corners.T)
    centres, edges = sum(others, first) / corners.shape[1], [other - first for other in others]
    if not edges:
        vectors = 0 * first + np.eye(vertices.shape[2])[0]
    elif len(edges) == 2:
        vectors = _cross(*edges) / 2
    else:
        vectors = edges[0][..., [1, 0]] * np.array([1.0, -1.0]) if vertices.shape[2] == 2 else edges[0]
    return centres, _lengths(vectors), vectors


def nodes(topology: "Topology", vertices: Floats) -> Floats:
    """The nodes (M, n, d)."""
    if not isinstance(vertices, Expression):
        return np.array([topology.points_at(each) for each in vertices])
    if topology.cells is None:
        return vertices
    return topology.points + _times(topology.cells.to_nodes, vertices - topology.vertices)


def volumes(topology: "Topology", vertices: Floats) -> Floats:
    """The nodes' volumes (M, n)."""
    if not isinstance(vertices, Expression):
        return np.array([topology.volumes_at(each) for each in vertices])
    return topology.volumes / _sizes(topology, topology.vertices[None]) * _sizes(topology, vertices)


def _sizes(topology: "Topology", vertices: Floats) -> Floats:
    """(M, n) the volumes up to a factor, from the simplices between each cell's centre and its sides."""
    from scipy.sparse import csr_array

    cells = topology.cells
    if cells is None:
        raise InputError("The volumes of moving points without cells cannot be exported. Use min or max.")
    centres = _times(cells.corners, vertices)[:, cells.owners]
    spanned, *edges = (_in_3d(vertices[:, column] - centres) for column in cells.sides.T)
    if edges:
        spanned = _cross(spanned, edges[0])
    sizes = abs((spanned * edges[1]).sum(axis=2)) if len(edges) == 2 else _lengths(spanned)
    count = len(cells.owners)
    owned = csr_array((np.ones(count), (cells.owners, range(count))), (cells.from_cells.shape[1], count))
    return _times(cells.from_cells, _times(owned, sizes[..., None]))[..., 0]


def _times(matrix: Any, values: Floats) -> Floats:
    """A sparse `matrix` (r, c) times `values` (M, c, d), as a gather from rows padded to one length."""
    counts = np.diff(matrix.indptr)
    used = np.arange(counts.max()) < counts[:, None]
    columns, weights = np.zeros(used.shape, np.int64), np.zeros(used.shape)
    columns[used], weights[used] = matrix.indices, matrix.data
    return (values[:, columns] * weights[..., None]).sum(axis=2)


def _in_3d(vectors: Floats) -> Floats:
    return np.concatenate([vectors, np.zeros((*vectors.shape[:2], 3 - vectors.shape[2]))], axis=2)


def _cross(a: Floats, b: Floats) -> Floats:
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.square(vectors).sum(axis=-1))
