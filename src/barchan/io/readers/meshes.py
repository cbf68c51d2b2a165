"""Reading whatever PyVista reads: VTK files and series, XDMF, Exodus, EnSight, CGNS and OpenFOAM cases."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from barchan.geometry import Domain
from barchan.io.readers.blocks import main_mesh
from barchan.io.readers.cells import dataset_domain, node_fields
from barchan.io.readers.coordinates import cylindrical_mesh
from barchan.io.readers.parts import cut_part, stored_part, with_names
from barchan.io.readers.series import EXODUS_SUFFIXES, Step, displacement_name, find_steps
from barchan.io.readers.snapshots import (
    STEPS_LEFT_OUT,
    TIME,
    MissingFieldError,
    Request,
    Snapshot,
    field_values,
)
from barchan.io.vtk_errors import take_vtk_errors
from barchan.runtime.errors import DAMAGED, InputError


def read_mesh(path: Path, request: Request) -> Iterator[Snapshot]:
    """The wanted steps of a mesh file. Call this inside `catching_vtk_errors`."""
    take_vtk_errors()
    lacking = []
    with ExitStack() as cleanup:
        steps = find_steps(path, request, cleanup)
        wanted = request.choose_steps([step.time for step in steps if step.time is not None])
        for index in wanted:
            try:
                snapshot = _part(_read(steps[index]), request, path.suffix.lower() in EXODUS_SUFFIXES)
            except MissingFieldError as error:
                lacking.append(error)
            else:
                snapshot.params = {} if (time := steps[index].time) is None else {TIME: time}
                if "r" in steps[index].axes and snapshot.domain and snapshot.domain is not request.domain:
                    snapshot.domain = cylindrical_mesh(snapshot.domain, steps[index].axes)
                request = replace(request, domain=snapshot.domain)
                yield snapshot
    if lacking and (request.times is not None or len(lacking) == len(wanted)):
        raise lacking[0]
    if lacking:
        warnings.warn(STEPS_LEFT_OUT, stacklevel=2)


def _part(data: Any, request: Request, has_displacements: bool) -> Snapshot:
    """The whole, or the wanted part: as the file stores it, or with the values of the cells behind it."""
    part = stored_part(data, request) if request.part else data
    if request.part and part is None:
        whole = _snapshot(data, replace(request, domain=None, part=None), False)
        part = cut_part(whole.domain, whole.fields, request.part)
    return _snapshot(part, request, has_displacements)


def _snapshot(blocks: Any, request: Request, has_displacements: bool) -> Snapshot:
    dataset, chosen, on_cells = main_mesh(blocks, request)
    domain = with_names(dataset_domain(dataset, on_cells, request), blocks, request)
    data = dataset.cell_data if on_cells else dataset.point_data
    fields = node_fields(
        {name: field_values(data[own], own) for name, own in chosen.items()}, domain, request
    )
    snapshot = Snapshot({}, domain, fields)
    if has_displacements and (name := displacement_name(dataset.point_data.keys())):
        shift = np.array(dataset[name])
        snapshot.displaced = partial(
            _displaced_domain, dataset, shift, on_cells, replace(request, domain=domain)
        )
    return snapshot


def _read(step: Step) -> Any:
    try:
        data, errors = step.read(), take_vtk_errors()
    except RuntimeError as error:
        errors = [*take_vtk_errors(), str(error)]
    if errors:
        raise InputError(f"{DAMAGED} ({errors[0]}). Export it again.")
    return data


def _displaced_domain(dataset: Any, shift: np.ndarray, on_cells: bool, request: Request) -> Domain:
    moved = dataset.copy()
    moved.points = dataset.points + np.pad(shift, [(0, 0), (0, 3 - shift.shape[1])])
    return dataset_domain(moved, on_cells, request)
