"""From a PyVista dataset to a domain: its nodes, their volumes, and the dimensions that it really has."""

import warnings
from typing import Any

import numpy as np

from barchan.geometry import Domain, Facets, Grid, GridLayout, Mesh, MeshLayout
from barchan.geometry.extent import rounding
from barchan.io.readers.scattered import scattered_domain, spanned_frame
from barchan.io.readers.snapshots import Request
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

# Values count as equal below this share of a field's range, which allows for a solver's tolerance.
_EQUAL_SHARE = 1e-3
# The front of a thin mesh reaches this far through it, so as to hold the middle vertices of quadratic cells.
FRONT_SHARE = 0.501


class ThicknessError(InputError):
    """Values differ across a mesh that was taken to be flat. Read it again with `keep_thickness`."""


def dataset_domain(dataset: Any, on_cells: bool, request: Request) -> Domain:
    """The domain of a dataset's cells or points: the request's own if it came from the same mesh."""
    pyvista, known = require("pyvista", "mesh"), request.domain
    if isinstance(dataset, pyvista.ImageData | pyvista.RectilinearGrid):
        grid = _as_grid(dataset, on_cells, request)
        if grid is not None:
            return grid
    if dataset.n_cells == 0 or dataset.max_cell_dimensionality == 0:
        return scattered_domain(np.asarray(dataset.points), None, request)
    cells = dataset if isinstance(dataset, pyvista.UnstructuredGrid) else dataset.cast_to_unstructured_grid()
    layout: Any = known and known.layout
    if (
        known
        and isinstance(layout, MeshLayout)
        and layout.on_cells == on_cells
        and np.array_equal(layout.vertices, cells.points)
        and np.array_equal(
            layout.connectivity, pyvista.convert_array(cells.GetCells().GetConnectivityArray())
        )
    ):
        return known
    return _as_mesh(cells, on_cells, getattr(dataset, "dimensions", None), request)


def node_fields(fields: dict[str, Floats], domain: Domain, request: Request) -> dict[str, Floats]:
    """Fields in a mesh file's order, on `domain`. Values that share a node must agree, or get a notice."""
    on_nodes = {}
    for name, values in fields.items():
        on_nodes[name], deviation = _averaged(values, domain)
        largest = np.fmax.reduce(abs(deviation), axis=None, initial=0)
        if largest and largest > _tolerance(values):
            reason = f"Values of {name!r} differ where points coincide, or face each other across a flat mesh"
            if not request.keep_thickness:
                raise ThicknessError(f"{reason}.")
            warnings.warn(f"{reason}, and were averaged.", stacklevel=2)
    return on_nodes


def _tolerance(values: Floats) -> float:
    """How much values may differ and count as equal, allowing for single precision at a large offset."""
    return float(_EQUAL_SHARE * np.ptp(values[np.isfinite(values)]) + 1e-6 * np.nanmax(abs(values)))


def node_values(values: Floats, domain: Domain) -> Floats:
    """As `node_fields`, for one array on a domain that is settled."""
    return node_fields({"field": values}, domain, Request(keep_thickness=True))["field"]


def _averaged(values: Floats, domain: Domain) -> tuple[Floats, Floats]:
    """The mean of the values at each node, and each value's deviation from it."""
    layout = domain.layout
    if isinstance(layout, GridLayout):
        # VTK runs through x first. Axes that the domain lacks have one layer of values, or two.
        sizes = [max(len(planes) - layout.on_cells, 1) for planes in layout.planes]
        block = values.reshape(*sizes[::-1], *values.shape[1:]).swapaxes(0, 2)
        lacking = tuple(axis for axis in range(3) if "xyz"[axis] not in layout.axis_names)
        mean = block.mean(axis=lacking)
        return mean, block - np.expand_dims(mean, lacking)
    if not isinstance(layout, MeshLayout) or layout.nodes is None:
        return values, np.zeros(0)
    used = layout.nodes >= 0
    nodes = layout.nodes[used]
    sums = [np.bincount(nodes, column) for column in values[used].reshape(len(nodes), -1).T]
    mean = (sums / np.bincount(nodes)).T.reshape(-1, *values.shape[1:]).astype(values.dtype)
    return mean, values[used] - mean[nodes]


def _as_grid(dataset: Any, on_cells: bool, request: Request) -> Grid | None:
    """None if a `Grid` would misstate the geometry: a rotated image, or cells of unequal width."""
    if not np.array_equal(getattr(dataset, "direction_matrix", np.eye(3)), np.eye(3)):
        return None
    box = dataset.cast_to_rectilinear_grid() if hasattr(dataset, "spacing") else dataset
    planes = tuple(np.array(axis, dtype=np.float64) for axis in (box.x, box.y, box.z))
    kept = {name: axis for name, axis in zip("xyz", planes, strict=True) if len(axis) > 2}
    if not request.allows(len(kept)):
        kept = {name: axis for name, axis in zip("xyz", planes, strict=True) if len(axis) > 1}
    if not kept or (on_cells and not all(map(is_even, kept.values()))):
        return None
    axes = [(axis[1:] + axis[:-1]) / 2 if on_cells else axis for axis in kept.values()]
    return Grid(*axes, layout=GridLayout(tuple(kept), planes, on_cells))


def is_even(axis: Floats) -> bool:
    """Whether coordinates are evenly spaced, up to rounding."""
    return bool(np.allclose(np.diff(axis), np.diff(axis[:2]), rtol=1e-4, atol=0))


def _as_mesh(dataset: Any, on_cells: bool, lattice: tuple[int, ...] | None, request: Request) -> Mesh:
    cells = require("pyvista", "mesh").UnstructuredGrid()
    cells.CopyStructure(dataset)
    vertices = np.array(cells.points)
    offsets, connectivity = index_arrays(cells.GetCells())
    if not np.isfinite(vertices).all() or connectivity.min() < 0 or connectivity.max() >= len(vertices):
        raise InputError("Its mesh is damaged: some cells have no valid corners. Export it again.")
    dimension = cells.max_cell_dimensionality
    # Cells of a lower dimension, such as a solid's boundary triangles, measure zero here and get no node.
    measured = cells.compute_cell_sizes(length=dimension == 1, area=dimension == 2, volume=dimension == 3)
    sizes = np.abs(np.asarray(measured.cell_data[("Length", "Area", "Volume")[dimension - 1]]))
    if not sizes.any():
        raise InputError("All its cells have zero size. Export it again.")
    centres = cell_centres(cells)
    if len(centres) != len(sizes):
        raise InputError("Its mesh has empty or blanked cells. Remove them, as ParaView's Threshold does.")
    frame, across = _frame(vertices, centres[sizes > 0], dimension)
    if across.size and not request.allows(frame.shape[1]):
        frame, across = spanned_frame(vertices, rounding(vertices), tilted=dimension < 3), np.empty((3, 0))
    sizes = sizes / _even_thickness(vertices @ across)
    owners: Integers
    if on_cells:
        points, volumes, owners = centres @ frame, sizes, np.arange(len(sizes))
    else:
        corners = np.diff(offsets)
        points, owners = vertices @ frame, _front_vertices(vertices, frame, across)
        volumes = np.bincount(owners[connectivity], np.repeat(sizes / corners, corners), len(vertices))
    live = volumes > 0
    nodes = np.where(live, np.cumsum(live) - 1, -1)[owners]
    faces = cells.GetPolyhedronFaces()
    layout = MeshLayout(
        vertices=vertices,
        cell_types=np.array(cells.celltypes),
        offsets=offsets,
        connectivity=connectivity,
        polyhedra=index_arrays(faces) + index_arrays(cells.GetPolyhedronFaceLocations()) if faces else (),
        lattice=lattice and tuple(lattice),
        on_cells=on_cells,
        nodes=None if live.all() else nodes,
        frame=frame,
        facets=_facets(cells, frame, across, nodes, on_cells)
        if min(dimension, frame.shape[1]) == 2
        else None,
    )
    return Mesh(points[live], volumes[live], layout=layout)


def cell_centres(dataset: Any) -> Floats:
    """(n, 3) the middle of each cell."""
    if require("pyvista", "mesh").CellType.CONVEX_POINT_SET not in dataset.distinct_cell_types:
        return np.asarray(dataset.cell_centers(vertex=False).points)
    offsets, connectivity = index_arrays(dataset.GetCells())  # VTK's own filter crashes on these cells.
    return (
        np.add.reduceat(np.asarray(dataset.points, float)[connectivity], offsets[:-1])
        / np.diff(offsets)[:, None]
    )


def _even_thickness(depths: Floats) -> float:
    """What turns a flat mesh's volumes into areas. A wedge of an axisymmetric case keeps its true volumes."""
    thickness = np.ptp(depths, axis=0)
    on_a_face = np.minimum(depths - depths.min(axis=0), depths.max(axis=0) - depths) <= 0.01 * thickness
    # Quadratic cells have vertices halfway through.
    halfway = abs(depths - depths.min(axis=0) - thickness / 2) <= 0.01 * thickness
    return float(thickness.prod()) if (on_a_face | halfway).all() else 1.0


def index_arrays(cell_array: Any) -> tuple[Integers, ...]:
    """The offsets and the connectivity of a VTK cell array."""
    convert = require("pyvista", "mesh").convert_array
    arrays = convert(cell_array.GetOffsetsArray()), convert(cell_array.GetConnectivityArray())
    return tuple(array.astype(np.int32 if len(arrays[1]) < 2**31 else np.int64) for array in arrays)


def _frame(vertices: Floats, centres: Floats, dimension: int) -> tuple[Floats, Floats]:
    """The domain's axes, and those across which the mesh is one cell thick."""
    tolerance = rounding(vertices)
    whole = spanned_frame(vertices, tolerance, tilted=dimension < 3)
    if whole.shape[1] > dimension:  # A curve or a surface.
        return whole, np.empty((3, 0))
    frame = spanned_frame(centres, tolerance, tilted=False)
    if frame.shape[1] == 3 and (plane := spanned_frame(centres, tolerance)).shape[1] == 2:
        frame = plane
    if frame.shape[1] >= whole.shape[1]:
        return whole, np.empty((3, 0))
    weights, directions = np.linalg.eigh(whole @ whole.T - frame @ frame.T)
    return frame, directions[:, weights > 0.5]


def _front_vertices(vertices: Floats, frame: Floats, across: Floats) -> Integers:
    """For each vertex of a mesh that is one cell thick, the one facing it on the front; otherwise itself."""
    owners = np.arange(len(vertices))
    if across.size:
        from scipy.spatial import KDTree

        depth = vertices @ across
        front = (depth <= depth.min(axis=0) + FRONT_SHARE * np.ptp(depth, axis=0)).all(axis=1)
        owners[~front] = owners[front][KDTree(vertices[front] @ frame).query(vertices[~front] @ frame)[1]]
    return owners


def _facets(cells: Any, frame: Floats, across: Floats, nodes: Integers, on_cells: bool) -> Facets:
    (cells.cell_data if on_cells else cells.point_data)["node"] = nodes
    surface = cells.extract_surface(algorithm="dataset_surface").triangulate(
        pass_verts=False, pass_lines=False
    )
    if across.size:
        # The front faces of the cells are those that look towards the viewer.
        normal = across[:, 0]
        corners = surface.points[surface.regular_faces]
        facing = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        depth = corners.mean(axis=1) @ normal
        shown = (np.abs(facing @ normal) > 0.5 * np.linalg.norm(facing, axis=1)) & (depth < depth.mean())
    else:
        shown = np.ones(surface.n_cells, dtype=bool)
    owners = np.asarray(surface["node"], dtype=np.int32)
    if on_cells:
        shown &= owners >= 0
    used, triangles = np.unique(surface.regular_faces[shown], return_inverse=True)
    return Facets(
        corners=np.asarray(surface.points[used]) @ frame,
        triangles=triangles.reshape(-1, 3).astype(np.int32),
        nodes=owners[shown if on_cells else used],
        per_corner=not on_cells,
    )
