"""Writing fields in the format that the file's name asks for."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from barchan.geometry import ArrayLayout, Domain
from barchan.io.names import distinct_names
from barchan.io.points import node_table
from barchan.io.tables import write_table
from barchan.io.writers.arrays import Fields, write_array, write_named
from barchan.io.writers.labelled import rename_clashes, renamed, to_xarray
from barchan.io.writers.meshes import VTK_SUFFIXES, vtk_suffix, write_collection, write_vtk
from barchan.io.writers.parts import write_parts
from barchan.runtime.arrays import Floats, unmasked
from barchan.runtime.atomic import atomic_path, check_suffix
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

TABLE_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet")
_ARRAYS = (".npy", ".npz", ".nc", ".mat", ".h5", ".hdf5", ".tif", ".tiff")
MOST_STACKED, MOST_TABULATED = 500_000_000, 50_000_000


def default_suffix(domain: Domain) -> str:
    """The extension of a file like the one that `domain` was read from."""
    if domain.layout is None:
        return ".npz"
    return domain.layout.suffix if isinstance(domain.layout, ArrayLayout) else vtk_suffix(domain)


def write_field(
    path: str | os.PathLike[str], domain: Domain, fields: Fields, params: Mapping[str, float] | None = None
) -> None:
    """Write one snapshot on the mesh or grid that `domain` was read from.

    Parameters
    ----------
    path : str or path
        Its extension chooses the format: VTK, NumPy, NetCDF, MATLAB, HDF5, TIFF or a table.
        A .vtm file keeps the mesh's blocks and boundary patches by name.
    domain : Grid or Mesh
    fields : dict of arrays of shape (*domain.shape[, components])
        By the names that they are to have in the file.
    params : dict of numbers, optional
        The snapshot's parameters, to record as VTK field data, scalars, a table's columns or a TIFF's
        description. A .npy or .vtm file goes without them.

    Examples
    --------
    >>> bc.io.write_field("T.vtu", model.domain, {"T": values})  # doctest: +SKIP
    """
    path, fields = _checked_path(path), _checked_fields(fields, domain)
    row = pd.DataFrame(params, index=[0], dtype=float)
    if path.suffix.lower() == ".pvd":
        write_collection(path, [(domain, fields)], row, vtk_suffix(domain))
    elif path.suffix.lower() == ".vtm":
        write_parts(path, domain, fields)
    elif path.suffix.lower() in VTK_SUFFIXES:
        write_vtk(path, domain, fields, params or {})
    else:
        _write_plain(path, domain, fields, row, stacked=False)


def write_series(
    path: str | os.PathLike[str],
    domain: Domain,
    frames: Iterable[Fields],
    params: pd.DataFrame | Mapping[str, ArrayLike],
    meshes: Iterable[Domain] | None = None,
) -> Path:
    """Write several snapshots: as a .pvd series that ParaView plays, or stacked along a first axis.

    Parameters
    ----------
    path : str or path
        As for `write_field`. Any VTK extension gives a .pvd file, with steps of that kind in a folder.
        A .pvd file that is there already is replaced only if it is named, or came from the same `path`.
    domain : Grid or Mesh
    frames : iterable of dicts of arrays of shape (*domain.shape[, components])
        A .pvd series takes them one at a time, so a generator keeps memory small.
    params : DataFrame or dict of columns
        A row a frame. ParaView's time is the parameter that rises, if only one varies; else the row's index.
        Each step holds its row as field data.
    meshes : iterable of Mesh, optional
        Where `domain` has moved to in each frame, as `model.domain_at` gives it. A stack of arrays
        gains the fields "position" and "volume".

    Returns
    -------
    Path
        The file to open.

    Examples
    --------
    >>> bc.io.write_series("T.pvd", domain, [{"T": early}, {"T": late}], {"time": [1, 2]})  # doctest: +SKIP
    """
    path, params = _checked_path(path), pd.DataFrame(params)
    frames = (_checked_fields(fields, domain) for fields in frames)
    suffix = path.suffix.lower()
    if suffix in (*VTK_SUFFIXES, ".pvd"):
        step_suffix = vtk_suffix(domain) if suffix in (".pvd", ".vtk") else suffix
        return write_collection(
            path, zip(meshes or repeat(domain), frames, strict=False), params, step_suffix
        )
    if suffix == ".vtm":
        raise InputError("A .vtm file holds one snapshot. End the name in .pvd for a series.", file=path)
    if meshes and suffix in TABLE_FORMATS:
        _check_size(path, len(params) * len(domain.volumes))
        steps = enumerate(zip(meshes, frames, strict=True))
        tables = [value_table(node_table(mesh), fields, params.iloc[[row]]) for row, (mesh, fields) in steps]
        write_table(path, pd.concat(tables, ignore_index=True))
        return path
    if meshes:
        frames = (
            {**fields, **renamed({"position": mesh.points, "volume": mesh.volumes}, fields)}
            for mesh, fields in zip(meshes, frames, strict=True)
        )
    stacks: dict[str, Floats] = {}
    for row, fields in zip(range(len(params)), frames, strict=True):
        for name, values in fields.items():
            if row == 0:
                _check_size(path, len(params) * values.size)
                stacks[name] = np.empty((len(params), *values.shape), values.dtype)
            stacks[name][row] = values
    _write_plain(path, domain, stacks, params, stacked=True)
    return path


def value_table(places: pd.DataFrame, fields: Fields, params: pd.DataFrame | None = None) -> pd.DataFrame:
    """A row for each row of `params` and each place, with a column for each field's components."""
    columns: dict[str, Floats] = {}
    for name, values in fields.items():
        parts = values.reshape(len(places) * (1 if params is None else len(params)), -1).T
        own = {f"{name}:{index}" if len(parts) > 1 else name: part for index, part in enumerate(parts)}
        columns |= renamed(own, [*places, *columns])
    if params is not None:
        places = rename_clashes(params, [*places, *columns]).merge(places, how="cross")
    return pd.concat([places.reset_index(drop=True), pd.DataFrame(columns)], axis=1)


def _checked_path(path: str | os.PathLike[str]) -> Path:
    check_suffix(Path(path), (*VTK_SUFFIXES, ".vtm", ".pvd", *_ARRAYS, *TABLE_FORMATS))
    return Path(path)


def _check_size(path: Path, count: int) -> None:
    limit = MOST_TABULATED if path.suffix.lower() in TABLE_FORMATS else MOST_STACKED
    if count > limit:
        raise InputError(
            f"{path} would hold {count:,} values of one field, over the limit of {limit:,}. "
            "Write fewer snapshots, or a .pvd series."
        )


def _checked_fields(fields: Fields, domain: Domain) -> Fields:
    if not isinstance(fields, Mapping):
        raise InputError('Give the fields by name, such as {"T": values}.')
    for name, values in fields.items():
        if np.shape(values)[: len(domain.shape)] != domain.shape or np.ndim(values) > len(domain.shape) + 1:
            raise InputError(f"{name} has shape {np.shape(values)}, but the domain has shape {domain.shape}.")
    return {name: np.asarray(unmasked(values, np.nan)) for name, values in fields.items()}


def _write_plain(path: Path, domain: Domain, fields: Fields, params: pd.DataFrame, stacked: bool) -> None:
    """If `stacked`, the fields have a first axis for the rows of `params`; if not, there is one row."""
    suffix = path.suffix.lower()
    if suffix in TABLE_FORMATS:
        write_table(path, value_table(node_table(domain), fields, params))
        return
    with atomic_path(path) as draft:
        if suffix == ".nc":
            dataset = to_xarray(domain, fields, params if stacked else None)
            if not stacked:
                taken = {*map(str, [*dataset.variables, *dataset.dims])}
                dataset = dataset.assign_coords(dict(rename_clashes(params, taken).iloc[0]))
            _write_netcdf(draft, dataset)
        elif suffix in (".npy", ".tif", ".tiff"):
            write_array(draft, domain, fields, {} if stacked else params.iloc[0].to_dict())
        else:
            write_named(draft, domain, fields, params, stacked)


def _write_netcdf(path: Path, dataset: Any) -> None:
    require("netCDF4", "files")
    names = distinct_names(dataset.variables, spell=lambda name: re.sub(r"^\W|/|\s$", "_", name))
    try:
        dataset.rename(names).to_netcdf(path)
    except RuntimeError as error:  # As the library reports any failure to write.
        raise OSError(f"{error}, as when a quota is used up") from error
