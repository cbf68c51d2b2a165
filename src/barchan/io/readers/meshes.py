"""Reading whatever PyVista reads: VTK files and series, XDMF, Exodus, EnSight, CGNS and OpenFOAM cases."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from barchan.io.readers.cells import dataset_domain, node_values
from barchan.io.readers.snapshots import TIME, Request, Snapshot, field_values
from barchan.runtime.errors import DAMAGED, InputError
from barchan.runtime.extras import require

_thread = threading.local()


@contextmanager
def catching_vtk_errors() -> Iterator[None]:
    """VTK reports a damaged file to one global log, and carries on. Give each thread its own reports."""
    pyvista = require("pyvista", "mesh")
    from vtkmodules.vtkCommonCore import VTK_STRING, vtkCommand, vtkOutputWindow, vtkStringOutputWindow

    def record(window: Any, event: str, message: str) -> None:
        # The legacy reader only warns when a file ends early.
        if event == "ErrorEvent" or re.search("Error reading|Premature EOF", message):
            getattr(_thread, "errors", []).append(message)

    record.CallDataType = VTK_STRING  # type: ignore[attr-defined]
    log, previous = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    for event in (vtkCommand.ErrorEvent, vtkCommand.WarningEvent):
        log.AddObserver(event, record)
    vtkOutputWindow.SetInstance(log)
    logging.root.addFilter(_is_not_vtks)
    try:
        with pyvista.vtk_verbosity("off"):
            yield
    finally:
        vtkOutputWindow.SetInstance(previous)
        logging.root.removeFilter(_is_not_vtks)


def _is_not_vtks(record: logging.LogRecord) -> bool:
    """PyVista repeats to the root logger what we raise."""
    return record.module != "observers"


def read_mesh(path: Path, request: Request) -> Iterator[Snapshot]:
    """The wanted steps of a mesh file. Call this inside `catching_vtk_errors`."""
    _thread.errors = []
    reader = _open(path, request)
    times = list(getattr(reader, "time_values", []))
    domain = request.domain
    for step in request.choose_steps(times):
        if len(times) > 1:
            reader.set_active_time_value(times[step])
        dataset = _read(reader, request)
        chosen = request.choose_fields(_field_names(dataset))
        dataset, on_cells = _gather(dataset, list(chosen.values()), request.on_cells)
        domain = dataset_domain(dataset, on_cells, domain)
        data = dataset.cell_data if on_cells else dataset.point_data
        fields = {name: node_values(field_values(data[own], own), domain) for name, own in chosen.items()}
        yield Snapshot({TIME: times[step]} if times else {}, domain, fields)


def _open(path: Path, request: Request) -> Any:
    pyvista = require("pyvista", "mesh")
    if path.is_dir() or path.suffix.lower() in (".foam", ".openfoam"):
        return _open_case(path if path.is_dir() else path.parent, request)
    try:
        return pyvista.get_reader(path, force_ext=".xdmf" if path.suffix.lower() == ".xmf" else None)
    except ValueError as error:
        raise InputError(f"It is in no format that barchan reads ({error}). Export it as .vtu.") from error


def _open_case(case: Path, request: Request) -> Any:
    control = case / "system" / "controlDict"
    if not control.is_file():
        raise InputError("It is no OpenFOAM case, since there is no system/controlDict. Name a file.")
    reader = require("pyvista", "mesh").POpenFOAMReader(control)
    latest = _latest_time(case)
    if _latest_time(case / "processor0") > latest:
        reader.case_type, latest = "decomposed", _latest_time(case / "processor0")
        _thread.errors.clear()  # The reader has looked for an undivided mesh already.
    # As in ParaView, the initial conditions are left out, unless they are asked for or are all there is.
    reader.skip_zero_time = latest > 0 and 0 not in (request.times or ())
    reader.cell_to_point_creation = request.on_cells is False
    reader.disable_all_patch_arrays()
    reader.enable_patch_array("internalMesh")
    return reader


def _latest_time(case: Path) -> float:
    names = [folder.name for folder in case.glob("[0-9]*")]
    return max((float(name) for name in names if re.fullmatch(r"\d+(\.\d+)?(e[-+]?\d+)?", name)), default=0)


def _read(reader: Any, request: Request) -> Any:
    if request.fields and hasattr(reader, "disable_cell_array"):
        _skip_other_arrays(reader, request)
    try:
        dataset = reader.read()
    except RuntimeError as error:
        _thread.errors.append(str(error))
    if _thread.errors:
        reason = re.sub(r"^vtk\w+ \(\w+\): | \(0x\w+\)", "", _thread.errors[0].strip().splitlines()[-1])
        raise InputError(f"{DAMAGED} ({reason}). Export it again.")
    if isinstance(dataset, require("pyvista", "mesh").DataSet):
        return _without_ghosts(dataset)
    return _main_blocks(dataset, request)


def _skip_other_arrays(reader: Any, request: Request) -> None:
    cell_names, point_names = reader.cell_array_names, reader.point_array_names
    if set(request.fields or ()) <= {*cell_names, *point_names}:
        keep = {*(request.fields or ()), "vtkGhostType"}
        for name in set(cell_names) - keep:
            reader.disable_cell_array(name)
        for name in set(point_names) - keep:
            reader.disable_point_array(name)


def _without_ghosts(dataset: Any) -> Any:
    """Leave out the cells that a parallel solver's pieces copy from each other, and those that are hidden."""
    if "vtkGhostType" in dataset.cell_data and dataset.cell_data["vtkGhostType"].any():
        real = dataset.cell_data.pop("vtkGhostType") == 0
        return dataset.extract_cells(real)
    return dataset


def _main_blocks(blocks: Any, request: Request) -> Any:
    """The blocks that hold the fields, as one dataset, without boundary patches."""
    pyvista = require("pyvista", "mesh")
    parts = list(pyvista.MultiBlock(list(blocks)).recursive_iterator(skip_none=True, skip_empty=True))
    if not parts:
        raise InputError("It holds no mesh.")
    wanted = {name.casefold() for name in request.fields or ()}
    parts = [part for part in parts if _field_names(part)] or parts
    parts = [part for part in parts if wanted <= set(map(str.casefold, _field_names(part)))] or parts
    dimension = max(part.max_cell_dimensionality for part in parts)
    parts = [_without_ghosts(part) for part in parts if part.max_cell_dimensionality == dimension]
    # An XDMF series may list its mesh again beside the steps.
    parts = [parts[0], *(part for part in parts[1:] if not _same_cells(part, parts[0]))]
    return parts[0] if len(parts) == 1 else pyvista.MultiBlock(parts).combine()


def _same_cells(first: Any, second: Any) -> bool:
    return first.bounds == second.bounds and np.array_equal(
        first.cell_centers().points, second.cell_centers().points
    )


def _field_names(dataset: Any) -> list[str]:
    return list(dict.fromkeys([*dataset.cell_data.keys(), *dataset.point_data.keys()]))


def _gather(dataset: Any, names: list[str], on_cells: bool | None) -> tuple[Any, bool]:
    """The dataset with all the named fields in one place: on its cells, unless all are only on its points."""
    if on_cells is None:
        on_cells = any(name in dataset.cell_data for name in names) or not names
    on_cells = on_cells and dataset.n_cells > 0 and dataset.max_cell_dimensionality > 0
    here = dataset.cell_data if on_cells else dataset.point_data
    elsewhere = [name for name in names if name not in here]
    if elsewhere:
        moved = (
            dataset.point_data_to_cell_data().cell_data
            if on_cells
            else dataset.cell_data_to_point_data().point_data
        )
        for name in elsewhere:
            here[name] = moved[name]
    return dataset, on_cells
