"""Putting fields back on their mesh, as files that ParaView opens."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd

from barchan.geometry import ArrayLayout, Domain, Grid, GridLayout, MeshLayout
from barchan.geometry.layout import axis_direction, axis_names
from barchan.io.readers.cells import is_even
from barchan.io.writers.labelled import swept_parameter
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.atomic import atomic_path, replace_file
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

if TYPE_CHECKING:
    import pyvista

VTK_SUFFIXES = (".vtu", ".vtk", ".vtp", ".vts", ".vtr", ".vti")


def to_pyvista(domain: Domain, fields: Mapping[str, Floats] | None = None) -> "pyvista.DataSet":
    """The mesh that `domain` was read from, as a PyVista dataset that holds `fields`.

    Parameters
    ----------
    domain : Grid or Mesh
        A `Mesh` that was not read from a file gives a cloud of points.
    fields : dict of arrays of shape (*domain.shape[, components]), optional
        They become cell data or point data, whichever was read.

    Examples
    --------
    >>> bc.io.to_pyvista(bc.Grid([0, 1, 2], [0, 1]), {"T": np.zeros((3, 2))}).dimensions
    (3, 2, 1)
    """
    dataset = _geometry(domain)
    _attach(dataset, domain, fields or {})
    return dataset


def _geometry(domain: Domain) -> Any:
    pyvista = require("pyvista", "mesh")
    layout = domain.layout
    if isinstance(layout, MeshLayout):
        return _lattice(layout.vertices, layout.lattice) if layout.lattice else _cells(layout)
    if isinstance(layout, GridLayout):
        return pyvista.RectilinearGrid(*layout.planes)
    if isinstance(domain, Grid):
        axes = dict(zip(_directions(domain), domain.axes, strict=True))
        return pyvista.RectilinearGrid(*(np.sort(axes.get(direction, [0.0])) for direction in range(3)))
    vertices = np.pad(domain.points, [(0, 0), (0, 3 - domain.ndim)])
    if isinstance(layout, ArrayLayout):
        return _lattice(vertices, (*reversed(layout.sizes.values()), 1)[:3])
    return pyvista.PolyData(vertices).cast_to_unstructured_grid()


def _lattice(vertices: Floats, dimensions: tuple[int, ...]) -> Any:
    lattice = require("pyvista", "mesh").StructuredGrid()
    lattice.points, lattice.dimensions = vertices.copy(), dimensions
    return lattice


def _cells(layout: MeshLayout) -> Any:
    pyvista = require("pyvista", "mesh")

    def cell_array(offsets: Integers, connectivity: Integers) -> Any:
        return pyvista.CellArray.from_arrays(offsets, connectivity, deep=True)

    grid = pyvista.UnstructuredGrid()
    grid.points = layout.vertices.copy()
    types = pyvista.convert_array(layout.cell_types, deep=True)
    cells = cell_array(layout.offsets, layout.connectivity)
    if layout.polyhedra:
        grid.SetPolyhedralCells(
            types, cells, cell_array(*layout.polyhedra[2:]), cell_array(*layout.polyhedra[:2])
        )
    else:
        grid.SetCells(types, cells)
    return grid


def _directions(grid: Grid) -> list[int]:
    """Which of VTK's x, y and z each axis runs along."""
    names = axis_names(grid)
    if isinstance(grid.layout, GridLayout):
        return ["xyz".index(name) for name in names]
    return np.argsort(np.argsort(list(map(axis_direction, names)), kind="stable")).tolist()


def _attach(dataset: Any, domain: Domain, fields: Mapping[str, Floats]) -> None:
    on_cells = getattr(domain.layout, "on_cells", False)
    data = dataset.cell_data if on_cells else dataset.point_data
    for name, field in fields.items():
        values = field.reshape(*domain.shape, -1)
        if isinstance(domain, Grid):
            values = _in_vtk_order(values, domain, np.maximum(np.subtract(dataset.dimensions, on_cells), 1))
        elif (nodes := getattr(domain.layout, "nodes", None)) is not None:
            values = np.where(nodes[:, None] < 0, np.nan, values[nodes])
        data[name] = values[:, 0] if values.shape[1] == 1 else values
    if fields:
        data.active_scalars_name = next(iter(fields))


def _in_vtk_order(values: Floats, grid: Grid, sizes: Integers) -> Floats:
    if not isinstance(grid.layout, GridLayout):
        values = np.flip(values, tuple(index for index, axis in enumerate(grid.axes) if axis[0] > axis[-1]))
    padded = values.reshape(*grid.shape, *[1] * (3 - grid.ndim), -1)
    block = np.moveaxis(padded, range(grid.ndim), _directions(grid))
    return np.broadcast_to(block, (*sizes, values.shape[-1])).swapaxes(0, 2).reshape(-1, values.shape[-1])


def vtk_suffix(domain: Domain) -> str:
    """The kind of VTK file that suits the domain."""
    if isinstance(domain, Grid):
        return ".vti" if all(map(is_even, getattr(domain.layout, "planes", domain.axes))) else ".vtr"
    return (
        ".vts"
        if getattr(domain.layout, "lattice", None) or isinstance(domain.layout, ArrayLayout)
        else ".vtu"
    )


def write_vtk(path: Path, domain: Domain, fields: Mapping[str, Floats], params: Mapping[str, float]) -> None:
    """Write one snapshot, in the format that the name of `path` asks for."""
    dataset = to_pyvista(domain, fields)
    _record(dataset, params)
    with atomic_path(path) as draft:
        _save(dataset, draft, domain)


def _record(dataset: Any, params: "Mapping[str, float] | pd.Series") -> None:
    dataset.field_data.update({str(name): [value] for name, value in params.items()})


def _save(dataset: Any, path: Path, domain: Domain) -> None:
    suffix = path.suffix.lower()
    if suffix == ".vtu":
        dataset = dataset.cast_to_unstructured_grid()
    elif suffix == ".vtp" and dataset.max_cell_dimensionality < 3:
        dataset = _surface(dataset.cast_to_unstructured_grid())
    elif suffix == ".vts" and isinstance(domain, Grid):
        dataset = dataset.cast_to_structured_grid()
    elif suffix == ".vti" == vtk_suffix(domain):
        dataset = _image(dataset)
    elif suffix not in (".vtk", vtk_suffix(domain)) and not (suffix == ".vtr" and isinstance(domain, Grid)):
        raise InputError(f"A {suffix} file cannot hold this mesh. End the name in {vtk_suffix(domain)}.")
    path.write_bytes(vtk_bytes(dataset, legacy=suffix == ".vtk"))


def vtk_bytes(dataset: Any, legacy: bool = False) -> bytes:
    """A dataset's file, made in memory, because VTK's own writing aborts the process on a full disk."""
    from vtkmodules.vtkIOLegacy import vtkDataSetWriter
    from vtkmodules.vtkIOXML import vtkXMLDataObjectWriter

    writer: Any = (
        vtkDataSetWriter() if legacy else vtkXMLDataObjectWriter.NewWriter(dataset.GetDataObjectType())
    )
    writer.SetFileTypeToBinary() if legacy else writer.SetDataModeToBinary()
    writer.SetInputData(dataset)
    writer.WriteToOutputStringOn()
    writer.Write()
    content = writer.GetOutputStdString() if legacy else writer.GetOutputString()
    return content if isinstance(content, bytes) else content.encode()


def _surface(grid: Any) -> Any:
    pyvista = require("pyvista", "mesh")
    kinds = pyvista.CellType
    if not np.isin(grid.celltypes, [kinds.TRIANGLE, kinds.QUAD, kinds.POLYGON]).all():
        return grid.extract_surface(algorithm="dataset_surface", pass_pointid=False, pass_cellid=False)
    # Extracting the surface would renumber its points.
    surface = pyvista.PolyData(grid.points, grid.cells)
    surface.CopyAttributes(grid)
    return surface


def _image(grid: Any) -> Any:
    planes = grid.x, grid.y, grid.z
    image = require("pyvista", "mesh").ImageData(
        dimensions=grid.dimensions,
        spacing=[np.ptp(axis) / (len(axis) - 1) if len(axis) > 1 else 1 for axis in planes],
        origin=[axis[0] for axis in planes],
    )
    image.CopyAttributes(grid)
    return image


def write_collection(
    path: Path, frames: Iterable[tuple[Domain, Mapping[str, Floats]]], params: pd.DataFrame, suffix: str
) -> Path:
    """Write a .pvd series, with one file a step in a folder beside it. None appears until all are written."""
    index_file, folder = _series_paths(path)
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1", written_as=path.name)
    steps = ElementTree.SubElement(root, "Collection")
    geometry: Callable[..., Any] = lru_cache(1)(_geometry)
    sweep = swept_parameter(params)
    times = params[sweep] if sweep else range(len(params))
    with atomic_path(index_file) as draft:
        names = []
        for index, ((domain, fields), time) in enumerate(zip(frames, times, strict=True)):
            names.append(f"{path.stem}_{index:04d}{suffix}")
            _attach(dataset := geometry(domain), domain, fields)
            _record(dataset, params.iloc[index])
            _save(dataset, draft.with_name(names[-1]), domain)
            file = f"{folder.name}/{names[-1]}"
            ElementTree.SubElement(steps, "DataSet", timestep=repr(float(time)), part="0", file=file)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(draft, encoding="utf-8", xml_declaration=True)
        folder.mkdir(exist_ok=True)
        for name in names:
            replace_file(draft.with_name(name), folder / name)
    return index_file


def _series_paths(path: Path) -> tuple[Path, Path]:
    """The .pvd file, and a folder for its steps in which no other series loses any."""
    index_file = path if path.suffix.lower() == ".pvd" else path.with_suffix(".pvd")
    earlier = index_file.read_text("utf-8", errors="replace") if index_file.is_file() else ""
    if index_file != path and index_file.exists() and f"written_as={quoteattr(path.name)}" not in earlier:
        reason = (
            f"The series would replace it, though you named {path.name}. Name it, or choose another name."
        )
        raise InputError(reason, file=index_file)
    names = (f"{path.stem}_steps{f'_{number}' * (number > 1)}" for number in count(1))
    folders = map(index_file.resolve().with_name, names)
    return index_file, next(
        each for each in folders if not each.exists() or f'"{escape(each.name)}/' in earlier
    )
