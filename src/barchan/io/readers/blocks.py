"""From the blocks of one step to a single dataset that holds the wanted fields."""

import warnings
from typing import Any

import numpy as np

from barchan.io.readers.cells import cell_centres
from barchan.io.readers.snapshots import Request, field_values
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

MASKS = _GHOSTS, VALID = "vtkGhostType", "vtkValidPointMask"
# Bits of vtkGhostType. The others mark real cells, such as those on the exterior.
_DUPLICATE_CELL, _REFINED_CELL, _HIDDEN_CELL, _HIDDEN_POINT = 1, 8, 32, 2


def main_mesh(data: Any, request: Request) -> tuple[Any, dict[str, str], bool]:
    """The blocks that hold the fields as one dataset, the fields' names in it, and whether they are on cells.

    Boundary patches are left out. Where a block lacks one of the fields, that field is NaN.
    """
    pyvista = require("pyvista", "mesh")
    parts = _leaves(data)
    if not parts:
        raise InputError("It holds no mesh.")
    parts = [part for part in parts if field_names(part)] or parts
    if not request.fields:
        parts = _of_highest_dimension(parts, parts)
    chosen = request.choose_fields(dict.fromkeys(name for part in parts for name in field_names(part)))
    names = list(dict.fromkeys(chosen.values()))
    parts = _merged([part for part in parts if {*names} & {*field_names(part)}] or parts, names)
    parts = _of_highest_dimension(
        parts, [part for part in parts if {*names} <= {*field_names(part)}] or parts
    )
    on_cells = request.on_cells
    if on_cells is None:
        on_cells = not names or any(name in part.cell_data for part in parts for name in names)
    on_cells = on_cells and dimension_of(parts[0]) > 0
    parts = [_with_fields(_without_ghosts(part, names), names, on_cells) for part in parts]
    if len(parts) == 1:
        return parts[0], chosen, on_cells
    arrays = [part.cell_data if on_cells else part.point_data for part in parts]
    for name in names:
        held = [data[name] for data in arrays if name in data]
        dtype = np.result_type(np.float32, *held)  # VTK joins only arrays that every block has, in one type.
        for part, data in zip(parts, arrays, strict=True):
            shape = (part.n_cells if on_cells else part.n_points, *held[0].shape[1:])
            data[name] = data[name].astype(dtype) if name in data else np.full(shape, np.nan, dtype)
    return pyvista.MultiBlock(parts).combine(), chosen, on_cells


def _leaves(data: Any) -> list[Any]:
    """Shallow copies of the datasets in any nesting of blocks, since readers reuse their own."""
    if isinstance(data, require("pyvista", "mesh").DataSet):
        return [data.copy(deep=False)] if data.n_points else []
    return [] if data is None else [leaf for block in data for leaf in _leaves(block)]


def field_names(dataset: Any) -> list[str]:
    return [*dataset.cell_data.keys(), *dataset.point_data.keys()]


def dimension_of(dataset: Any) -> int:
    return dataset.max_cell_dimensionality if dataset.n_cells else 0


def _of_highest_dimension(parts: list[Any], among: list[Any]) -> list[Any]:
    if len(parts) == 1:
        return parts
    dimension = max(map(dimension_of, among))
    return [part for part in parts if dimension_of(part) == dimension]


def same_cells(first: Any, second: Any) -> bool:
    return first.bounds == second.bounds and np.array_equal(cell_centres(first), cell_centres(second))


def _merged(parts: list[Any], names: list[str]) -> list[Any]:
    """Blocks on the same cells become one, as when XDMF lists the mesh again for each function."""
    merged: dict[Any, list[Any]] = {}
    for part in parts:
        alike = merged.setdefault(part.bounds, [])
        twin = next((other for other in alike if same_cells(part, other)), None)
        if twin is None:
            alike.append(part)
            continue
        for ours, theirs in (twin.cell_data, part.cell_data), (twin.point_data, part.point_data):
            for name in {*names} & {*theirs.keys()}:
                if name in ours and not np.array_equal(ours[name], theirs[name], equal_nan=True):
                    warnings.warn(
                        f"A file gives {name!r} twice on one mesh; the later is used.", stacklevel=2
                    )
                ours[name] = theirs[name]
    return [part for alike in merged.values() for part in alike]


def _without_ghosts(dataset: Any, names: list[str]) -> Any:
    """Leave out cells that are hidden or that another piece holds. What is marked invalid becomes NaN."""
    for data in dataset.point_data, dataset.cell_data:
        for name in {*names} & {*data.keys()} if VALID in data else ():
            data[name] = np.where(data[VALID] == 0, np.nan, data[name].T).T
    hidden = np.asarray(dataset.point_data.pop(_GHOSTS, np.zeros(0, np.uint8))) & _HIDDEN_POINT > 0
    ghosts = np.asarray(dataset.cell_data.pop(_GHOSTS, np.zeros(0, np.uint8)))
    if hidden.any():
        dataset.point_data["vtkHidden"] = hidden.astype(float)
        touching = dataset.point_data_to_cell_data()["vtkHidden"] > 0
        for data, missing in (dataset.point_data, hidden), (dataset.cell_data, touching):
            for name in {*names} & {*data.keys()}:
                data[name] = np.where(missing, np.nan, data[name].T).T
    real = ghosts & (_DUPLICATE_CELL | _REFINED_CELL | _HIDDEN_CELL) == 0
    if not (types := getattr(dataset, "celltypes", np.ones(1))).all():  # A blanked cell becomes an empty one.
        real = (real if len(real) else True) & (types != 0)
    return dataset if real.all() else dataset.extract_cells(real)


def _with_fields(dataset: Any, names: list[str], on_cells: bool) -> Any:
    """The dataset with those of the named fields that it has all on its cells, or all on its points."""
    here = dataset.cell_data if on_cells else dataset.point_data
    if elsewhere := {*names} & {*field_names(dataset)} - {*here.keys()}:
        there = dataset.point_data if on_cells else dataset.cell_data
        # As floats, because VTK would round the means of integers.
        there.update({name: field_values(there[name], name) for name in elsewhere})
        moved = dataset.point_data_to_cell_data() if on_cells else dataset.cell_data_to_point_data()
        here.update({name: (moved.cell_data if on_cells else moved.point_data)[name] for name in elsewhere})
    return dataset
