"""Bringing snapshots that each have a mesh of their own onto one set of nodes."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from barchan.geometry import Domain, Grid, Mesh
from barchan.geometry.shaped_field import ShapedField, meshes_of
from barchan.geometry.shapes.masks import shows_changing_shape, solid_nodes
from barchan.geometry.shapes.morphing import morphed_onto
from barchan.geometry.shapes.topology import same_connections
from barchan.runtime.arrays import Booleans, Floats
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map
from barchan.surrogate.inputs import field_stack
from barchan.surrogate.shapes.level_set import filled
from barchan.surrogate.snapshots import named_fields

# A grid that stands in for the meshes has at most this many times their nodes.
_GRID_NODES_PER_NODE = 4


class Conformed(NamedTuple):
    """Fields on a `domain`, as `fit` takes them on a fixed shape.

    If the domain moves, `vertices` (P, v, d) says where to. `own` holds the fields as they were given.
    `solids` (P, n) marks where each field was NaN before it was filled in, if that changes.
    """

    domain: Domain
    fields: Any
    vertices: Floats | None = None
    own: Mapping[str | None, ShapedField] = {}
    remeshed: bool = False
    solids: Mapping[str | None, Booleans] = {}


def conform(domain: Domain, fields: Any, n_jobs: int | None) -> Conformed:
    """The user's fields on the nodes of one domain, with no NaN but for holes that stay put."""
    if not isinstance(domain, Grid | Mesh):
        return Conformed(domain, fields)
    study = _on_one_domain(domain, fields, n_jobs)
    stacks, solids = dict(named_fields(study.fields)), {}
    for name, values in stacks.items():
        stacks[name] = stack = field_stack(values, name, study.domain)
        flat = stack.reshape(len(stack), len(study.domain.volumes), -1)
        if flat.size and np.isnan(flat.min()) and shows_changing_shape(solid := solid_nodes(flat)):
            stacks[name], solids[name] = filled(study.domain, flat, solid).reshape(stack.shape), solid
    return study._replace(fields=stacks.get(None, stacks), solids=solids)


def _on_one_domain(domain: Domain, fields: Any, n_jobs: int | None) -> Conformed:
    """Carry values over node by node if the cells are the same, and else morph `domain` onto each mesh."""
    given = named_fields(fields)
    meshes = next(filter(None, map(meshes_of, given.values())), getattr(domain, "snapshot_meshes", ()))
    if not meshes:
        return Conformed(domain, fields)
    own = {name: _on(meshes, values, name) for name, values in given.items()}
    if odd := [row for row, mesh in enumerate(meshes) if mesh.ndim != domain.ndim]:
        raise InputError(
            f"Its mesh is not in {domain.ndim}-D, as the domain is.", argument="fields", row=odd[0]
        )
    if isinstance(domain, Mesh) and all(same_connections(domain, mesh) for mesh in set(meshes)):
        stacks = {name: np.asarray(values) for name, values in own.items()}
        vertices = np.array([domain.topology.vertices_of(mesh) for mesh in meshes])
        return Conformed(domain, stacks.get(None, stacks), vertices, own)
    moved = _morphed(domain, meshes, n_jobs) if isinstance(domain, Mesh) else None
    if moved is None:
        grid = domain if isinstance(domain, Grid) else _covering_grid(meshes)
        stacks = _sampled(own, meshes, [grid.points] * len(meshes), True, n_jobs)
        stacks = {
            name: stack.reshape(len(stack), *grid.shape, *stack.shape[2:]) for name, stack in stacks.items()
        }
        return Conformed(grid, stacks.get(None, stacks))
    assert isinstance(domain, Mesh)
    stacks = _sampled(own, meshes, list(map(domain.topology.points_at, moved)), False, n_jobs)
    return Conformed(domain, stacks.get(None, stacks), moved, own, remeshed=True)


def _on(meshes: Sequence[Mesh], values: Any, name: str | None) -> ShapedField:
    """A field without meshes lies on those of the other fields, or of the study."""
    carried = meshes_of(values)
    if len(values) != len(meshes) or (carried and list(map(id, carried)) != list(map(id, meshes))):
        raise InputError(
            f"The shape changes between snapshots, and {name or 'the field'} does not have the same "
            f"{len(meshes)} meshes as the rest of the study. Give it as bc.ShapedField(values, meshes)."
        )
    return values if carried else ShapedField(values, meshes)


def _morphed(domain: Mesh, meshes: Sequence[Mesh], n_jobs: int | None) -> Floats | None:
    distinct = {mesh: index for index, mesh in enumerate(dict.fromkeys(meshes))}
    if not all(mesh.topology.cells for mesh in (domain, *distinct)):
        return None
    moved = morphed_onto(domain.topology.boundary, [mesh.topology.boundary for mesh in distinct], n_jobs)
    return None if moved is None else moved[[distinct[mesh] for mesh in meshes]]


def _covering_grid(meshes: Sequence[Mesh]) -> Grid:
    """An even grid round all the shapes, as fine as their smaller cells if that takes few enough nodes."""
    first = meshes[0]
    reason = (
        "One mesh cannot be morphed onto all these shapes: they differ too much, or in their number of "
        "holes, or were saved without their cells."
    )
    if first.topology.dimension < first.ndim:
        raise InputError(f"{reason} Fit each kind of surface apart.")
    corners = np.concatenate([[mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)] for mesh in meshes])
    low, spans = corners.min(axis=0), np.ptp(corners, axis=0)
    volume = max(np.quantile(first.volumes, 0.1), spans.prod() / (_GRID_NODES_PER_NODE * len(first.volumes)))
    counts = np.ceil(spans / volume ** (1 / first.ndim)).astype(int)
    grid = Grid(
        *(start + (np.arange(n) + 0.5) * span / n for start, span, n in zip(low, spans, counts, strict=True))
    )
    warnings.warn(
        f"{reason} The model's domain is now a {repr(grid).strip('<>')}, with NaN outside each shape.",
        stacklevel=4,
    )
    return grid


def _sampled(
    own: Mapping[str | None, ShapedField],
    meshes: Sequence[Mesh],
    points: Sequence[Floats],
    masked: bool,
    n_jobs: int | None,
) -> dict[str | None, Floats]:
    """Each snapshot at its `points`, and NaN at those outside its mesh if `masked`."""
    stacks = {
        name: np.empty(
            (len(meshes), len(points[0]), *field[0].shape[1:]), np.result_type(field[0], np.float32)
        )
        for name, field in own.items()
    }
    rows_of: dict[Mesh, list[int]] = {}
    for row, mesh in enumerate(meshes):
        rows_of.setdefault(mesh, []).append(row)

    def sample(mesh: Mesh) -> None:
        rows, topology = rows_of[mesh], mesh.topology
        stencils = topology.stencils(mesh.points, points[rows[0]])
        outside = topology.outside(mesh.vertices, points[rows[0]], stencils, 0 if masked else np.inf)
        for name, stack in stacks.items():
            for row in rows:
                stack[row] = stencils(own[name][row].reshape(len(mesh.points), -1)).reshape(stack.shape[1:])
                stack[row, outside] = np.nan
        del mesh.topology  # It is several times the mesh's size, and is derived again if it is needed.

    parallel_map(sample, list(rows_of), n_jobs, "Sampling")
    return stacks
