"""Comparing predictions with runs whose shapes differ, each on its own nodes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain, Mesh
from barchan.geometry.shaped_field import in_frame_of, meshes_of
from barchan.geometry.shapes.masks import solid_nodes
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.inputs import field_stack
from barchan.surrogate.scoring import Case
from barchan.surrogate.shapes.level_set import filled
from barchan.surrogate.shapes.probe import ShapedProbe


def own_mesh_cases(
    probe_at: Callable[[Floats], ShapedProbe], domain: Domain, params: Floats, given: ArrayLike
) -> Iterator[Case]:
    """A case for each snapshot, on the nodes where it has values.

    Where the predicted shape falls short of the true one, the prediction is continued to it.
    """
    snapshots, meshes = _snapshots(given, domain, len(params))
    for row, (point, values, mesh) in enumerate(zip(params[:, None], snapshots, meshes, strict=True)):
        true = values.reshape(len(mesh.volumes), -1)
        live = np.flatnonzero(~np.isnan(true).all(axis=1))
        if not len(live) or not np.isfinite(true[live]).all():
            raise InputError(
                "It is NaN or infinite. Repair that run or leave it out.", argument="fields", row=row
            )
        probe = probe_at(mesh.points[live])
        if probe.shape[1] != true.shape[1]:
            raise InputError(
                f"A snapshot has {true.shape[1]} components, but the model's have {probe.shape[1]}."
            )
        mean = probe(point)
        kept = np.isfinite(mean[0]).all(axis=1)
        std = partial(_std, probe, point, kept)
        yield Case(mean[:, kept], std, true[None, live[kept]], mesh.volumes[live[kept]])


def _std(probe: ShapedProbe, point: Floats, kept: np.ndarray, level: float) -> Floats:
    return probe.std(point, True, level)[:, kept]


def _snapshots(given: ArrayLike, domain: Domain, count: int) -> tuple[np.ndarray, list[Any]]:
    if not (meshes := meshes_of(given)):
        return field_stack(given, None, domain, count), [domain] * count
    if len(meshes) != count:
        raise InputError(f"There are {count} rows of parameters but {len(meshes)} snapshots.")
    return np.asarray(given), [in_frame_of(domain, mesh) for mesh in meshes]


def on_model_nodes(
    field: FittedField,
    domain_at: Callable[[Floats], Domain],
    domain: Domain,
    params: Floats,
    given: ArrayLike,
) -> Floats:
    """The snapshots at the predicted places of the model's nodes, continued into solids as in training."""
    snapshots, meshes = _snapshots(given, domain, len(params))
    if meshes_of(given):
        flat = np.array(
            [
                _sampled(mesh, values, domain_at(point).points)
                for point, values, mesh in zip(params, snapshots, meshes, strict=True)
            ]
        )
    else:
        flat = snapshots.reshape(len(meshes), len(domain.volumes), -1)
    return filled(domain, flat, solid_nodes(flat)).reshape(len(flat), *field.shape)


def _sampled(mesh: Mesh, values: Floats, points: Floats) -> Floats:
    return mesh.topology.stencils(mesh.points, points)(values.reshape(len(mesh.points), -1))
