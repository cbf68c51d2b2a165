"""The steps of a mesh file, whichever way its format stores them."""

import glob
import re
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from barchan.io.readers.blocks import MASKS, same_cells
from barchan.io.readers.openfoam import case_readers
from barchan.io.readers.snapshots import Request
from barchan.io.readers.tecplot import is_tecplot, read_zones
from barchan.io.vtk_errors import discarding_stdout
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

EXODUS_SUFFIXES = (".e", ".exo", ".ex2", ".exii")
_SAME_FORMAT = {".xmf": ".xdmf", ".gen": ".e"}


class Step(NamedTuple):
    """A time, if the file states one, and the function that reads its dataset or blocks.

    `axes` are what the file calls the points' coordinates, if it names them.
    """

    time: float | None
    read: Callable[[], Any]
    axes: tuple[str, ...] = ()


def find_steps(path: Path, request: Request, cleanup: ExitStack) -> list[Step]:
    """All the steps of a file or case, in the order in which they were written."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".foam", ".openfoam"):
        openers = case_readers(path if path.is_dir() else path.parent, request, cleanup)
        return [Step(time, partial(_read_case, opener, time, request)) for time, opener in openers.items()]
    if is_tecplot(path):
        return _tecplot_steps(path)
    if suffix in (".xdmf", ".xmf"):
        return _xdmf_steps(path)
    # After a restart or a change of mesh, an Exodus series goes on in out.e-s002 and so on.
    later = sorted(path.parent.glob(f"{glob.escape(path.name)}-s[0-9]*")) if suffix in EXODUS_SUFFIXES else []
    readers = [_open(path), *(_open(file, ".e") for file in later)]
    return [step for reader in readers for step in _reader_steps(reader, request)]


def _open(path: Path, suffix: str | None = None) -> Any:
    pyvista = require("pyvista", "mesh")
    try:
        reader = pyvista.get_reader(path, force_ext=suffix or _SAME_FORMAT.get(path.suffix.lower()))
    except ValueError as error:
        raise InputError(f"It is in no format that barchan reads ({error}). Export it as .vtu.") from error
    if isinstance(reader, pyvista.ExodusIIReader):
        reader.disable_displacements()
        reader.enable_all_side_set_arrays()
    return reader


def _pipeline_times(algorithm: Any) -> list[Any]:
    """The times that a VTK reader announces. PyVista passes them on for some formats only."""
    from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline

    if not hasattr(algorithm, "GetOutputInformation"):
        return []
    return list(algorithm.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS()) or ())


def _reader_steps(reader: Any, request: Request) -> list[Step]:
    times = list(getattr(reader, "time_values", None) or _pipeline_times(reader.reader))

    def read(index: int) -> Any:
        _skip_other_arrays(reader, request)
        # By index where that is possible, since a restart repeats times.
        if len(times) > 1 and hasattr(reader, "set_active_time_point"):
            reader.set_active_time_point(index)
        elif len(times) > 1 and hasattr(reader.reader, "SetStep"):
            reader.reader.SetStep(index)
        elif len(times) > 1:
            reader.reader.UpdateTimeStep(times[index])
        if isinstance(reader, require("pyvista", "mesh").XMLMultiBlockDataReader):
            reader.reader.Update()
            return _wrapped(reader.reader.GetOutputDataObject(0))
        if type(reader).__name__ == "Nek5000Reader":  # It describes the mesh on standard output.
            with discarding_stdout():
                return reader.read()
        return reader.read()

    return [Step(time, partial(read, index)) for index, time in enumerate(times or [None])]


def _wrapped(data: Any, omit: Collection[str | None] = ()) -> Any:
    """VTK's blocks as PyVista's, which by itself fails on the pieces that a parallel run writes."""
    pyvista = require("pyvista", "mesh")
    if not data.IsA("vtkDataObjectTree"):
        return pyvista.wrap(data)
    blocks, children = pyvista.MultiBlock(), data.NewTreeIterator()
    children.VisitOnlyLeavesOff()
    children.TraverseSubTreeOff()
    children.InitTraversal()
    while not children.IsDoneWithTraversal():
        if (name := children.GetCurrentMetaData().Get(data.NAME())) not in omit:
            blocks.append(_wrapped(children.GetCurrentDataObject()), name)
        children.GoToNextItem()
    return blocks


def _read_case(opener: Callable[[], Any], time: float, request: Request) -> Any:
    reader = opener()
    _skip_other_arrays(reader, request)
    reader.reader.UpdateTimeStep(time)
    return reader.read()


def _skip_other_arrays(reader: Any, request: Request) -> None:
    cell_names, point_names = (getattr(reader, f"{kind}_array_names", []) for kind in ("cell", "point"))
    if request.fields and set(request.fields) <= {*cell_names, *point_names}:
        keep = {*request.fields, *MASKS, displacement_name(point_names)}
        for name in set(cell_names) - keep:
            reader.disable_cell_array(name)
        for name in set(point_names) - keep:
            reader.disable_point_array(name)


def displacement_name(names: list[str]) -> str | None:
    """The array that moves the nodes, by Exodus's convention."""
    return next((name for name in names if re.fullmatch(r"(?i)dis(p(l(acements?)?)?)?_?", name)), None)


def _xdmf_steps(path: Path) -> list[Step]:
    """PyVista's own reader fails on a file without times."""
    from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

    root = ElementTree.parse(path).getroot()
    if root.find(".//Attribute[@ItemType='FiniteElementFunction']") is not None:
        raise InputError("It is a FEniCS checkpoint, which VTK cannot read. Save it with write_function.")
    for name in {
        (item.text or "").strip().rpartition(":")[0] for item in root.iterfind(".//*[@Format='HDF']")
    }:
        (path.parent / name).stat()  # VTK would leave the values unset.
    # To a mesh that is listed beside a series, VTK gives the fields of the first step.
    grids = root.findall("Domain/Grid")
    bare = [
        grid.get("Name")
        for grid in grids
        if {item.tag for item in grid} <= {"Topology", "Geometry", "Information"}
    ]
    reader = vtkXdmfReader()
    reader.SetFileName(str(path))
    reader.UpdateInformation()

    def read(time: float | None) -> Any:
        reader.UpdateTimeStep(time or 0)
        return _wrapped(reader.GetOutputDataObject(0), bare if len(bare) < len(grids) else ())

    return [Step(time, partial(read, time)) for time in _pipeline_times(reader) or [None]]


def _tecplot_steps(path: Path) -> list[Step]:
    """A step for each SOLUTIONTIME. A zone without one belongs to every step."""
    first, *later = zones = read_zones(path)
    if later and all(zone.time == first.time and same_cells(first.dataset, zone.dataset) for zone in later):
        # An older series only repeats its zone.
        zones = [zone._replace(time=float(index)) for index, zone in enumerate(zones)]

    def read(time: float | None) -> Any:
        return require("pyvista", "mesh").MultiBlock(
            [zone.dataset for zone in zones if zone.time in (time, None)]
        )

    times: list[Any] = list(dict.fromkeys(zone.time for zone in zones if zone.time is not None))
    return [Step(time, partial(read, time), first.axes) for time in times or [None]]
