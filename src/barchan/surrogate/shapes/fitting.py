"""Regressing a mesh's vertices on the parameters, and measuring what its errors cost the fields."""

from dataclasses import replace
from math import hypot
from typing import NamedTuple

import numpy as np

from barchan.geometry import Mesh
from barchan.geometry.shaped_field import ShapedField
from barchan.runtime.arrays import Floats, Integers
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.inputs import distinct_rows
from barchan.surrogate.modes import Modes
from barchan.surrogate.parameters import ParameterSpace, find_runs, series_axis
from barchan.surrogate.shapes.conforming import Conformed
from barchan.surrogate.shapes.level_set import Fitter, LevelSet
from barchan.surrogate.shapes.moving import MovingMesh
from barchan.surrogate.shapes.unexplained import warn_if_unexplained
from barchan.surrogate.snapshots import Snapshots, named_fields, norms, variations
from barchan.surrogate.subsets import first_occurrences
from barchan.surrogate.validation import NEW_RUN, NEW_TIME, Validation

# The cap on the modes of the vertices' motion, each of which adds to the time of every query.
_MOST_MODES = 48
# Each kept miss costs an evaluation of a quantity's error bar, and this many give their size to a third.
_KEPT_MISSES = 9
# The leading modes usually follow one parameter each, so each gets length scales of its own.
_MODES_ALONE = 4
# Held-out shapes are compared on about this many nodes in all, and on at least and at most so many snapshots.
_COMPARED_NODES, _COMPARED_SNAPSHOTS = 300_000, (4, 36)
# A withheld time lies in a double gap, where the error is over twice that of a query between saved times.
_SINGLE_GAP = 0.5


class HeldOutShapes(NamedTuple):
    """For some `rows` of a study, whether their run or their time was new, and the predicted `vertices`."""

    rows: Integers
    kinds: Integers
    vertices: Floats


class ShapeCost(NamedTuple):
    """What the shape adds to a field's error over its variation, at new runs and at new times.

    `ratio` is that of the field's variation to its norm.
    """

    runs: float
    times: float
    ratio: float


def fit_moving_mesh(
    study: Conformed, unit: Floats, space: ParameterSpace
) -> tuple[MovingMesh | None, dict[str | None, ShapeCost]]:
    """The moving mesh of a study at parameters `unit` (P, Q), and what it adds to each field's error."""
    mesh, vertices = study.domain, study.vertices
    if vertices is None:
        return None, {}
    assert isinstance(mesh, Mesh)
    rows = distinct_rows(unit, {"shapes": vertices - vertices[0].mean(axis=0)})
    corners = Mesh(mesh.vertices, np.ones(len(mesh.vertices)))
    params, names = unit[rows], space.varying_names
    runs, axis = find_runs(params, names), series_axis(params, names)
    shapes = Snapshots(params, vertices[rows], corners, runs, rows, time_axis=axis)
    held_out, error, costs, variances = _held_out(shapes), np.nan, {}, {}
    if len(held_out.rows):
        error = _boundary_error(mesh, vertices, held_out)
        for name, stack in named_fields(study.fields).items():
            costs[name], variances[name] = _shape_cost(mesh, held_out, study.own[name], stack)
    extent = np.array([vertices.min(axis=(0, 1)), vertices.max(axis=(0, 1))])
    model, inverted = _regress(shapes), _ever_inverted(mesh, vertices)
    misses = (held_out.vertices - vertices[held_out.rows]).astype(np.float32)
    misses = misses[:: len(misses) // _KEPT_MISSES + 1]
    return MovingMesh(mesh, model, study.remeshed, error, extent, inverted, variances, misses), costs


def fit_level_sets(study: Conformed, unit: Floats, fitter: Fitter) -> dict[str | None, LevelSet]:
    """A level set for each field whose NaN move. Fields with the same NaN share one."""
    rows, fitted = first_occurrences(unit), {}
    for solid in study.solids.values():
        if solid.tobytes() not in fitted:
            fitted[solid.tobytes()] = LevelSet.fit(study.domain, unit[rows], solid[rows], fitter)
    return {name: fitted[solid.tobytes()] for name, solid in study.solids.items()}


def with_shape_error(field: FittedField, costs: dict[str | None, ShapeCost]) -> FittedField:
    """The field, with errors in its summary that hold in physical space. Its own are on the true shape."""
    summary, cost = field.summary, costs.get(field.summary.name)
    if cost is None:
        return field
    whole = hypot(cost.runs, cost.times)
    summary = replace(
        summary,
        validation_error=hypot(summary.validation_error, whole),
        pod_error=hypot(summary.pod_error, whole),
        relative_l2=hypot(summary.relative_l2, cost.ratio * whole),
        run_error=hypot(summary.run_error, cost.runs),
        time_error=hypot(summary.time_error, cost.times),
    )
    return replace(field, summary=summary)


def _held_out(shapes: Snapshots) -> HeldOutShapes:
    """Some of the runs and times that each fold goes without."""
    splits = Validation(shapes, 0, 1).splits
    count = int(np.clip(_COMPARED_NODES // shapes.values.shape[1], *_COMPARED_SNAPSHOTS))
    parts, rng = [(np.empty(0, int), np.empty(0, int), shapes.values[:0])], np.random.default_rng(0)
    for split in splits[:count]:
        groups = [np.flatnonzero(split.kinds == kind) for kind in (NEW_RUN, NEW_TIME)]
        chosen = np.concatenate([rng.permutation(group)[: max(count // len(splits), 1)] for group in groups])
        predicted = _regress(shapes.take(split.training))(shapes.params[split.rows[chosen]])
        parts.append((shapes.rows[split.rows[chosen]], split.kinds[chosen], predicted))
    return HeldOutShapes(*map(np.concatenate, zip(*parts, strict=True)))


def _regress(shapes: Snapshots) -> Modes:
    return Modes.fit(shapes, _MOST_MODES, _MODES_ALONE)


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


def _shape_cost(
    mesh: Mesh, held_out: HeldOutShapes, own: ShapedField, stack: Floats
) -> tuple[ShapeCost, Floats]:
    """The error over the variation, and the variance (n, C), from a wrong shape and resampling alone.

    The true values `stack` (P, n, ...) are put on the held-out shapes, and compared with the `own` ones.
    """
    assert own.meshes
    topology, count, errors = mesh.topology, len(mesh.points), []
    squares, hits = np.zeros((count, stack[0].size // count)), np.zeros((count, 1))
    for row, vertices in zip(held_out.rows, held_out.vertices, strict=True):
        stencils = topology.stencils(topology.points_at(vertices), own.meshes[row].points)
        moved, true = stencils(stack[row].reshape(count, -1)), own[row].reshape(len(stencils.nodes), -1)
        live = np.isfinite(moved + true).all(axis=1)
        volumes = own.meshes[row].volumes[live]
        miss, size = norms([(moved - true)[live], true[live]], volumes)
        variation = variations(true[None, live], volumes)[0]
        errors.append((miss / variation, variation / (size or 1)))
        np.add.at(squares, stencils.nodes[live, 0], np.square(moved - true)[live])
        np.add.at(hits, stencils.nodes[live, 0], 1)
    around = topology.neighbours.astype(bool)
    # The median is that of a typical query: runs on the edge of the design had to be extrapolated.
    shares, ratios = np.transpose(errors)
    runs, times = (
        float(np.median(shares[held_out.kinds == kind])) if kind in held_out.kinds else 0.0
        for kind in (NEW_RUN, NEW_TIME)
    )
    cost = ShapeCost(runs, _SINGLE_GAP * times, float(ratios.mean()))
    return cost, (around @ squares / np.maximum(around @ hits, 1)).astype(np.float32)
