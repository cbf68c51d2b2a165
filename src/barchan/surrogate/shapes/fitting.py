"""Regressing a mesh's vertices on the parameters, and measuring what its errors cost the fields."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from barchan.geometry import Mesh
from barchan.geometry.shaped_field import ShapedField
from barchan.runtime.arrays import Floats, Integers
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.inputs import distinct_rows
from barchan.surrogate.modes import Modes
from barchan.surrogate.parameters import find_runs
from barchan.surrogate.shapes.conforming import Conformed
from barchan.surrogate.shapes.level_set import Fitter, LevelSet
from barchan.surrogate.shapes.moving import MovingMesh
from barchan.surrogate.shapes.unexplained import warn_if_unexplained
from barchan.surrogate.snapshots import Snapshots, named_fields, norms, variations
from barchan.surrogate.validation import held_out_masks

_MOST_MODES = 48
# The leading modes usually follow one parameter each, so each gets length scales of its own.
_MODES_ALONE = 4
# Held-out shapes are compared on about this many nodes in all, and on at least and at most so many snapshots.
_COMPARED_NODES, _COMPARED_SNAPSHOTS = 300_000, (3, 32)


class HeldOutShapes(NamedTuple):
    """For some `rows` of a study, the `vertices` that a fit without their runs predicted."""

    rows: Integers
    vertices: Floats


def fit_moving_mesh(study: Conformed, unit: Floats) -> tuple[MovingMesh | None, dict[str | None, float]]:
    """The moving mesh of a study at parameters `unit` (P, Q), and what it adds to each field's error."""
    mesh, vertices = study.domain, study.vertices
    if vertices is None:
        return None, {}
    assert isinstance(mesh, Mesh)
    rows = distinct_rows(unit, {"shapes": vertices - vertices[0].mean(axis=0)})
    corners = Mesh(mesh.vertices, np.ones(len(mesh.vertices)))
    shapes = Snapshots(unit[rows], vertices[rows], corners, find_runs(unit[rows]), rows)
    held_out, error, costs, variances = _held_out(shapes), np.nan, {}, {}
    if len(held_out.rows):
        error = _boundary_error(mesh, vertices, held_out)
        for name, stack in named_fields(study.fields).items():
            costs[name], variances[name] = _shape_cost(mesh, held_out, study.own[name], stack)
    extent = np.array([vertices.min(axis=(0, 1)), vertices.max(axis=(0, 1))])
    model, inverted = Modes.fit(shapes, _MOST_MODES, _MODES_ALONE), _ever_inverted(mesh, vertices)
    return MovingMesh(mesh, model, study.remeshed, error, extent, inverted, variances), costs


def fit_level_sets(study: Conformed, unit: Floats, fitter: Fitter) -> dict[str | None, LevelSet]:
    """A level set for each field whose NaN move. Fields with the same NaN share one."""
    rows, fitted = np.sort(np.unique(unit, axis=0, return_index=True)[1]), {}
    for solid in study.solids.values():
        if solid.tobytes() not in fitted:
            fitted[solid.tobytes()] = LevelSet.fit(study.domain, unit[rows], solid[rows], fitter)
    return {name: fitted[solid.tobytes()] for name, solid in study.solids.items()}


def with_shape_error(field: FittedField, costs: dict[str | None, float]) -> FittedField:
    """The field, with errors in its summary that hold in physical space. Its own are on the true shape."""
    summary, cost = field.summary, costs.get(field.summary.name)
    if cost is None:
        return field
    errors = {
        name: float(np.hypot(getattr(summary, name), cost))
        for name in ("validation_error", "pod_error", "run_error")
    }
    errors["relative_l2"] = summary.relative_l2 * errors["validation_error"] / (summary.validation_error or 1)
    return replace(field, summary=replace(summary, **errors))  # type: ignore[arg-type]


def _held_out(shapes: Snapshots) -> HeldOutShapes:
    count = int(np.clip(_COMPARED_NODES // shapes.values.shape[1], *_COMPARED_SNAPSHOTS))
    chosen = np.random.default_rng(0).permutation(len(shapes)) < count
    rows, predicted = [np.empty(0, int)], [shapes.values[:0]]
    for mask in held_out_masks(shapes.runs):
        if (mask & chosen).any():
            rows.append(shapes.rows[mask & chosen])
            predicted.append(
                Modes.fit(shapes.take(np.flatnonzero(~mask)), _MOST_MODES, _MODES_ALONE)(
                    shapes.params[mask & chosen]
                )
            )
    return HeldOutShapes(np.concatenate(rows), np.concatenate(predicted))


def _ever_inverted(mesh: Mesh, vertices: Floats) -> Integers:
    cells = mesh.topology.cells
    if not cells:
        return np.empty(0, int)
    return np.unique(np.concatenate([cells.owners[cells.simplex_sizes(each) <= 0] for each in vertices]))


def _boundary_error(mesh: Mesh, vertices: Floats, held_out: HeldOutShapes) -> float:
    """The mean over held-out snapshots of the boundary's greatest miss, in cells. Warns if it is poor."""
    mean, pairs = vertices.mean(axis=0), list(zip(vertices[held_out.rows], held_out.vertices, strict=True))
    misses = np.array([_distances(mesh, true, predicted) for true, predicted in pairs])
    variation = np.sqrt(np.mean([np.square(_distances(mesh, true, mean)) for true, _ in pairs]))
    warn_if_unexplained(np.sqrt(np.square(misses).mean(axis=1)), variation, held_out.rows)
    return float(misses.max(axis=1).mean())


def _distances(mesh: Mesh, true: Floats, other: Floats) -> Floats:
    """How far the `other` vertices put each boundary facet from its `true` plane, in its cell's size."""
    topology = mesh.topology
    sizes = topology.volumes_at(true) ** (1 / topology.dimension)
    if not topology.cells:
        return np.linalg.norm(other - true, axis=1) / sizes
    boundary = topology.boundary.moved(true)
    heights = abs(np.einsum("fcd,fd->fc", (other - true)[boundary.facets], boundary.normals)).max(axis=1)
    nodes = topology.cells.node_of[boundary.owners if mesh.layout.on_cells else boundary.facets[:, 0]]
    return heights / sizes[nodes]


def _shape_cost(mesh: Mesh, held_out: HeldOutShapes, own: ShapedField, stack: Floats) -> tuple[float, Floats]:
    """The error over the variation, and the variance (n, C), from a wrong shape and resampling alone.

    The true values `stack` (P, n, ...) are put on the held-out shapes, and compared with the `own` ones.
    """
    assert own.meshes
    topology, count, errors = mesh.topology, len(mesh.points), []
    squares, hits = np.zeros((count, stack[0].size // count)), np.zeros((count, 1))
    for row, vertices in zip(*held_out, strict=True):
        stencils = topology.stencils(topology.points_at(vertices), own.meshes[row].points)
        moved, true = stencils(stack[row].reshape(count, -1)), own[row].reshape(len(stencils.nodes), -1)
        live = np.isfinite(moved + true).all(axis=1)
        volumes = own.meshes[row].volumes[live]
        errors.append(norms([(moved - true)[live]], volumes) / variations(true[None, live], volumes))
        np.add.at(squares, stencils.nodes[live, 0], np.square(moved - true)[live])
        np.add.at(hits, stencils.nodes[live, 0], 1)
    around = topology.neighbours.astype(bool)
    return float(np.mean(errors)), (around @ squares / np.maximum(around @ hits, 1)).astype(np.float32)
