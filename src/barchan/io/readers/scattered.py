"""Domains for points without cells: how many dimensions they span, and the volume that each stands for."""

from collections.abc import Sequence
from math import factorial

import numpy as np

from barchan.geometry import Domain, Mesh, MeshLayout
from barchan.geometry.extent import rounding, spanned_axes
from barchan.geometry.layout import is_longitude
from barchan.io.readers.coordinates import off_axis, volume_element, without_seam
from barchan.io.readers.snapshots import Request
from barchan.runtime.arrays import Floats, Integers, finite_array
from barchan.runtime.errors import InputError

_VTK_VERTEX = 1
_NEIGHBOURS = 16
_UNIT_BALL = {1: 2.0, 2: np.pi, 3: 4 * np.pi / 3}
# Beyond these counts a triangulation takes minutes, and the distance to neighbours serves instead.
_MOST_TRIANGULATED = {2: 1_000_000, 3: 100_000}


def spanned_frame(points: Floats, tolerance: Floats, tilted: bool = True) -> Floats:
    """(3, d) axes of the line, plane or space that `points` fill: coordinate axes, unless it is tilted."""
    spanned = spanned_axes(points, tolerance)
    frame = np.eye(3)[:, spanned if spanned.any() else [0]]
    if not tilted:
        return frame
    centred = points - points.mean(axis=0, dtype=np.float64)
    principal = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    principal = principal[:, spanned_axes(centred @ principal, 2 * tolerance @ abs(principal))]
    return principal if 0 < principal.shape[1] < frame.shape[1] else frame


def scattered_domain(
    points: Floats, volumes: Floats | None, request: Request, names: Sequence[str] = "xyz"
) -> Domain:
    """The domain of (n, d) points. Without `volumes`, those that repeat, also in layers, share a node."""
    known = request.domain
    if points.ndim != 2 or points.shape[1] > 3:
        raise InputError(f"Its points must have shape (n, d) with d up to 3, not {points.shape}.")
    vertices = np.pad(finite_array(points, "points"), [(0, 0), (0, 3 - points.shape[1])])
    names = (*names, "", "")[:3]
    for axis in filter(lambda axis: is_longitude(names[axis]), range(3)):
        vertices[:, axis] = without_seam(vertices[:, axis])
    seen = known and known.layout
    if (
        known
        and isinstance(seen, MeshLayout)
        and not seen.on_cells
        and np.array_equal(seen.vertices, vertices)
    ):
        return known
    frame = spanned_frame(vertices, rounding(vertices.astype(np.result_type(points, np.float32))))
    coordinates, nodes = vertices @ frame, None
    if volumes is None:
        flat = _without_layers(vertices, frame)
        frame = flat if request.allows(flat.shape[1]) else frame
        _, first, groups = np.unique(vertices @ frame, axis=0, return_index=True, return_inverse=True)
        nodes = np.argsort(np.argsort(first))[groups.ravel()]  # Numbered in the file's order.
        coordinates = vertices[np.sort(first)] @ frame
        weights = volume_element(dict(zip(names, vertices[np.sort(first)].T, strict=True)))
        volumes = estimated_volumes(coordinates, weights)
    count = np.arange(len(vertices) + 1, dtype=np.int32)
    layout = MeshLayout(
        vertices=vertices,
        cell_types=np.full(len(vertices), _VTK_VERTEX, np.uint8),
        offsets=count,
        connectivity=count[:-1],
        polyhedra=(),
        lattice=None,
        on_cells=False,
        nodes=None if len(coordinates) == len(vertices) else nodes,
        frame=frame,
        facets=None,
        names=names if "r" in names else ("x", "y", "z"),
    )
    return Mesh(coordinates, volumes, layout=layout)


def _without_layers(vertices: Floats, frame: Floats) -> Floats:
    """Drop the axes along which the same points merely repeat, as a 2-D case's do on its front and back."""
    for axis in reversed(range(frame.shape[1])):
        levels = vertices @ frame[:, axis]
        rest = np.delete(frame, axis, axis=1)
        if len(np.unique(levels)) == 2 and 2 < len(np.unique(vertices @ rest, axis=0)) <= len(vertices) / 2:
            frame = rest
    return frame


def estimated_volumes(points: Floats, weights: Floats | float = 1.0) -> Floats:
    """Share each Delaunay simplex among its corners, leaving out those that bridge a gap in the points.

    `weights` is the volume element at each point.
    """
    from scipy.spatial import Delaunay, KDTree

    count, ndim = points.shape
    if count <= ndim:
        raise InputError(f"It has only {count} distinct points, too few for a field.")
    neighbours = min(_NEIGHBOURS, count - 1)
    reach = KDTree(points).query(points, [neighbours + 1], workers=-1)[0][:, 0]
    by_distance = _UNIT_BALL[ndim] * reach**ndim / neighbours
    weights = np.broadcast_to(weights, count)
    by_distance *= off_axis(weights)
    if ndim == 1:
        order = np.argsort(points[:, 0])
        simplices: Integers = np.column_stack([order[:-1], order[1:]])
    elif count <= _MOST_TRIANGULATED[ndim]:
        simplices = Delaunay(points - points.mean(axis=0)).simplices
    else:
        return by_distance
    sizes = np.abs(np.linalg.det(points[simplices[:, 1:]] - points[simplices[:, :1]])) / factorial(ndim)
    sizes[sizes > reach[simplices].max(axis=1) ** ndim / factorial(ndim)] = 0
    # The integral over a simplex of each corner's hat function times the weight, which is linear.
    shares = (weights[simplices] + weights[simplices].sum(axis=1, keepdims=True)) / ((ndim + 1) * (ndim + 2))
    volumes = np.bincount(simplices.ravel(), (sizes[:, None] * shares).ravel(), count)
    return np.where(volumes > 1e-6 * by_distance, volumes, by_distance)
