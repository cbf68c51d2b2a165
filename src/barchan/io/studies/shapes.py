"""Telling a shape that changes from another mesh of the same shape."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from barchan.geometry import ArrayLayout, Domain, Grid, Mesh, MeshLayout
from barchan.geometry.extent import rounding, spanned_axes
from barchan.geometry.layout import axis_names
from barchan.geometry.shapes.comparison import dissimilarities, same_cloud, same_shape
from barchan.geometry.shapes.topology import same_connections
from barchan.io.readers.snapshots import Snapshot
from barchan.io.studies.resample import Target, same_nodes
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import in_file

# A mesh that is this many times as large as another is in other units, not of another design.
_MOST_SIZE_RATIO = 20
# The most central shape is sought among this many.
_MOST_COMPARED = 64


def kept_snapshot(snapshot: Snapshot, target: Target) -> Snapshot:
    """The snapshot on the target's domain, or on its own until it is known whether the shape changes."""
    source, domain = snapshot.domain, target.domain
    if isinstance(source, Grid) and _is_stretched(source, domain):
        return Snapshot(snapshot.params, _as_mesh(source), _flattened(snapshot.fields, source))
    if not (isinstance(source, Mesh) and isinstance(domain, Mesh)):
        return Snapshot(snapshot.params, None, target.fields_of(snapshot))
    own = None if source is domain or same_nodes(source, domain) else _own_mesh(source, target, snapshot)
    kept = Snapshot(snapshot.params, own, snapshot.fields if own else target.fields_of(snapshot))
    if snapshot.displaced and (own or same_nodes(source, domain)):
        displaced = _sharing_cells(snapshot.displaced(), own or domain)
        kept.displaced = lambda: displaced
    return kept


def settle_shapes(
    snapshots: Sequence[Snapshot], labels: Sequence[str], target: Target, chosen: bool
) -> Domain:
    """The study's domain. If the shape changes, it has `snapshot_meshes`; else all are put on the target's.

    Unless the user has `chosen` the target's, the domain of a changing shape is the most central run's.
    """
    domain = target.domain
    if isinstance(domain, Grid) and any(snapshot.domain for snapshot in snapshots):
        for snapshot in snapshots:
            snapshot.fields = snapshot.fields if snapshot.domain else _flattened(snapshot.fields, domain)
        domain = _as_mesh(domain)
    if not isinstance(domain, Mesh):
        return domain
    meshes: list[Any] = [snapshot.domain or domain for snapshot in snapshots]
    displaced: list[Any] = [
        each.displaced() if each.displaced else mesh for each, mesh in zip(snapshots, meshes, strict=True)
    ]
    if displaced != meshes and _changes_shape(displaced, displaced[0]):
        meshes, chosen = displaced, True
    elif not _changes_shape(meshes, domain):
        for snapshot, label in zip(snapshots, labels, strict=True):
            if snapshot.domain:
                with in_file(label):
                    snapshot.fields = target.fields_of(snapshot)
        return domain
    domain, *meshes = _in_common_frame([domain, *meshes])
    central = domain if chosen else _most_central(meshes)
    reference = Mesh(central.points, central.volumes, period=central.period, layout=central.layout)
    reference.topology, reference.snapshot_meshes = central.topology, meshes
    return reference


def _is_stretched(grid: Grid, domain: Domain) -> bool:
    """Whether a grid has the domain's number of nodes along each axis, over a region that differs."""
    shape = domain.shape if isinstance(domain, Grid) else tuple(getattr(domain.layout, "sizes", {}).values())
    if grid is domain or grid.shape != shape or axis_names(grid) != axis_names(domain):
        return False
    if isinstance(domain, Mesh):
        return _alike_in_size(grid, domain)
    assert isinstance(domain, Grid)
    # Less than a step is another placing of the nodes, such as on the cells' corners.
    pairs = zip(grid.axes, domain.axes, strict=True)
    shifted = (
        len(ours) > 1 and abs(np.sort(ours) - np.sort(theirs))[[0, -1]].max() > abs(np.diff(theirs)).max()
        for ours, theirs in pairs
    )
    return any(shifted) and _alike_in_size(grid, domain)


def _as_mesh(grid: Grid) -> Mesh:
    """The grid as a lattice of points, which can move."""
    names = axis_names(grid)
    sizes = {f"{name}_index": size for name, size in zip(names, grid.shape, strict=True)}
    return Mesh(
        grid.points, grid.volumes, layout=ArrayLayout(names, sizes, getattr(grid.layout, "suffix", ".vts"))
    )


def _flattened(fields: dict[str, Floats], grid: Grid) -> dict[str, Floats]:
    return {name: values.reshape(-1, *values.shape[grid.ndim :]) for name, values in fields.items()}


def _alike_in_size(first: Domain, second: Domain) -> bool:
    sizes = [np.linalg.norm(np.ptp(each.points, axis=0)) for each in (first, second)]
    return bool(max(sizes) <= _MOST_SIZE_RATIO * min(sizes))


def _own_mesh(source: Mesh, common: Target, snapshot: Snapshot) -> Mesh | None:
    """The `source`, if it is the common mesh moved, or may have another shape."""
    target: Any = common.domain
    if not _alike_in_size(source, target):
        return None
    if same_connections(source, target):
        return _sharing_cells(source, target)
    if _in_one_frame([source, target]):
        # Bare points show their shape only roughly, so they wait for the verdict on the whole study.
        if snapshot.displaced or not (source.topology.cells or target.topology.cells):
            return source
        if source not in common.differs:
            common.differs[source] = _shapes_differ(source, target)
        return source if common.differs[source] else None
    # A surface or a curve may be flat in one run, and bent or turned in the next.
    dimensions = {mesh.topology.cells and mesh.topology.dimension for mesh in (source, target)}
    turned = any(mesh.topology.dimension < mesh.ndim or "u" in axis_names(mesh) for mesh in (source, target))
    return source if turned and dimensions in ({1}, {2}) else None


def _sharing_cells(source: Any, target: Mesh) -> Mesh:
    """A long series holds its cells once."""
    if not isinstance(source.layout, MeshLayout) or not isinstance(target.layout, MeshLayout):
        return source
    shared = ("cell_types", "offsets", "connectivity", "polyhedra", "patches", "blocks", "part")
    layout = replace(source.layout, **{name: getattr(target.layout, name) for name in shared})
    return Mesh(source.points, source.volumes, period=source.period, layout=layout)


def _changes_shape(meshes: Sequence[Mesh], target: Mesh) -> bool:
    """False if the meshes are merely graded otherwise than the `target`, within the same outline."""
    return any(
        mesh is not target and (not _in_one_frame([mesh, target]) or _shapes_differ(mesh, target))
        for mesh in meshes
    )


def _shapes_differ(source: Mesh, target: Mesh) -> bool:
    ours = target.topology
    if ours.cells and same_connections(source, target):
        moved = ours.boundary.moved(ours.vertices_of(source))
        return not ours.cells.fills_space or not same_shape(moved, ours.boundary, _rounding(target), False)
    if ours.cells and source.topology.cells:
        return not same_shape(source.topology.boundary, ours.boundary, _rounding(target), True)
    # Points that keep their neighbours have moved with the shape, unless they fill just the same region.
    if same_connections(source, target) and _box_shift(source, target) > rounding(target.points).max():
        return True
    return not same_cloud(source.points, target.points)


def _box_shift(first: Domain, second: Domain) -> float:
    ends = [extreme(first.points, axis=0) - extreme(second.points, axis=0) for extreme in (np.min, np.max)]
    return float(np.abs(ends).max())


def _rounding(mesh: Mesh) -> float:
    return 4 * float(rounding(mesh.layout.vertices).max())


def _in_one_frame(meshes: Sequence[Mesh]) -> bool:
    frames = [getattr(mesh.layout, "frame", np.eye(3, mesh.ndim)) for mesh in meshes]
    return all(
        frame.shape == frames[0].shape and np.allclose(frame, frames[0], atol=1e-5) for frame in frames
    )


def _in_common_frame(meshes: Sequence[Mesh]) -> list[Mesh]:
    """The meshes, on the axes that they span together: a flat plate that bends or turns needs all three."""
    if _in_one_frame(meshes):
        return list(meshes)
    corners = [extreme(mesh.layout.vertices, axis=0) for mesh in set(meshes) for extreme in (np.min, np.max)]
    frame = np.eye(3)[:, spanned_axes(np.array(corners))]
    raised = {mesh: mesh.in_frame(frame) for mesh in set(meshes)}
    return [raised[mesh] for mesh in meshes]


def _most_central(meshes: Sequence[Mesh]) -> Mesh:
    """The mesh that needs the least morphing to become the others."""
    distinct = list(dict.fromkeys(meshes))
    distinct = distinct[:: -(-len(distinct) // _MOST_COMPARED)]
    if all(same_connections(mesh, distinct[0]) for mesh in distinct):
        mean = sum(mesh.points for mesh in distinct) / len(distinct)
        return min(distinct, key=lambda mesh: np.square(mesh.points - mean).sum())
    if not all(mesh.topology.cells for mesh in distinct):
        return distinct[0]
    return distinct[
        int(np.square(dissimilarities([mesh.topology.boundary for mesh in distinct])).sum(0).argmin())
    ]
