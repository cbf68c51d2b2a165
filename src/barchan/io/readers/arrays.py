"""Fields in files of plain arrays: NumPy, HDF5, MATLAB and images."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from barchan.geometry import Grid
from barchan.io.images import decode
from barchan.io.readers.axes import find_axes
from barchan.io.readers.cells import node_fields
from barchan.io.readers.cf import decoded, valid_values
from barchan.io.readers.coordinates import grid_domain
from barchan.io.readers.labelled import read_netcdf
from barchan.io.readers.snapshots import TIME, Request, Snapshot, field_values
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

_CF_ENCODING = (
    "_FillValue",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "scale_factor",
    "add_offset",
)


def read_npy(path: Path, request: Request) -> Iterator[Snapshot]:
    """A file of one array."""
    with path.open("rb") as file:
        yield from unnamed_snapshots(np.lib.format.read_array(file, allow_pickle=False), request)


def read_npz(path: Path, request: Request) -> Iterator[Snapshot]:
    """The named arrays of a .npz file. Pickled ones, such as a dict of settings, are left unread."""
    arrays = {}
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        for name in archive:
            with suppress(ValueError):
                arrays[name] = archive[name]
    yield from named_snapshots(dict(_leaves(arrays)), request, ".npz")


def read_picture(path: Path, request: Request) -> Iterator[Snapshot]:
    """An image's stored values. Its channels are components, and a time-lapse is a series."""
    picture, *others = decode(path)
    if any(other.pixels.shape == picture.pixels.shape for other in others):
        raise InputError(
            f"It holds {1 + len(others)} separate images. Save each in a file, or all as one stack."
        )
    axes, units = picture.axes, {TIME: picture.time_unit} if picture.time_unit else {}
    order = np.argsort([(axis in "CS") - (axis == "T") for axis in axes], kind="stable")
    shape = tuple(
        size for size, axis in zip(picture.pixels.shape, axes, strict=True) if axis not in "TCS" and size > 1
    )
    domain = None if request.domain else Grid.of_pixels(shape)
    if picture.positions and len(shape) == 2:
        domain = grid_domain(picture.positions, ".nc")
    for snapshot in unnamed_snapshots(picture.pixels.transpose(order), request, picture.times):
        yield replace(snapshot, domain=domain, units=units)


def read_matlab(path: Path, request: Request) -> Iterator[Snapshot]:
    """The numeric variables of a MATLAB file, with their axes in MATLAB's order."""
    from scipy.io import matlab

    if matlab.matfile_version(str(path))[0] == 2:  # Version 7.3 is HDF5, with every shape reversed.
        with require("h5py", "files").File(path, "r") as file:
            yield from named_snapshots(_datasets(file), request, ".mat", lambda data: np.asarray(data).T)
    else:
        variables = matlab.loadmat(str(path), simplify_cells=True)
        yield from named_snapshots(dict(_leaves(variables)), request, ".mat")


def read_hdf5(path: Path, request: Request) -> Iterator[Snapshot]:
    """The numeric datasets of an HDF5 file, in any group."""
    with require("h5py", "files").File(path, "r") as file:
        if "_NCProperties" in file.attrs:
            yield from read_netcdf(path, request)
        else:
            yield from named_snapshots(_datasets(file), request, ".h5", _unpacked)


def _unpacked(dataset: Any) -> np.ndarray:
    """An HDF5 dataset's values, with the attributes for packing and missing values that NetCDF defines."""
    values, attributes = np.asarray(dataset), dataset.attrs
    if values.dtype.kind not in "iuf" or not {*attributes} & {*_CF_ENCODING}:
        return values
    xarray = require("xarray", "files")
    encoding = {name: np.squeeze(attributes[name])[()] for name in _CF_ENCODING if name in attributes}
    raw = xarray.Dataset({"values": xarray.DataArray(values, attrs=encoding)})
    array = decoded(raw)["values"]
    return valid_values(array, array.encoding)


def _datasets(file: Any) -> dict[str, Any]:
    """The datasets of an HDF5 file by their paths, unread, without MATLAB's text and internal groups."""
    names: list[str] = []
    file.visit(names.append)
    return {
        name: file[name]
        for name in names
        if getattr(file[name], "size", None)
        and not name.startswith("#")
        and file[name].attrs.get("MATLAB_class") != b"char"
    }


def _leaves(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The arrays and numbers in nested structs, by their paths."""
    for name, item in variables.items():
        if isinstance(item, Mapping):
            yield from _leaves(item, f"{prefix}{name}/")
        elif isinstance(item, np.ndarray | int | float) and not name.startswith("__"):
            yield prefix + name, np.asarray(item)


def unnamed_snapshots(
    array: np.ndarray, request: Request, times: np.ndarray | None = None
) -> Iterator[Snapshot]:
    """An array without a name takes the one that is asked for."""
    if len(request.fields or ()) > 1:
        raise InputError("It holds a single array, so it cannot supply several fields. Use .npz files.")
    name = "field" if request.fields is None else next(iter(request.fields), None)
    if name is None:
        raise InputError("It holds a bare array, and no coordinates.")
    for step in request.choose_steps([] if times is None else list(times)):
        values = field_values(np.squeeze(array if times is None else array[step]), name)
        yield Snapshot({} if times is None else {TIME: times[step]}, None, {name: values})


def named_snapshots(
    stored: dict[str, Any], request: Request, suffix: str, load: Callable[[Any], Any] = np.asarray
) -> Iterator[Snapshot]:
    """Sort named arrays into coordinates, times and fields."""
    short = [name.rpartition("/")[2] for name in stored]
    arrays = {
        brief if short.count(brief) == 1 and name not in (request.fields or ()) else name: array
        for brief, (name, array) in zip(short, stored.items(), strict=True)
        if array.dtype.kind in "biufcV"
    }
    others = {name: array for name, array in arrays.items() if name not in (request.fields or ())}
    axes = find_axes(others, load, suffix)
    candidates = [name for name in arrays if name not in axes.used and arrays[name].size > 1]
    chosen = request.choose_fields(candidates)
    blocks = {name: load(arrays[own]).squeeze() for name, own in chosen.items()}
    domain, blocks = axes.arrange(blocks, request)
    if domain is None and len(candidates) > len(chosen):
        axes.assumptions.append("No array is called x, y, z or points, so the indices serve as coordinates.")
    for assumption in axes.assumptions if request.domain is None else ():
        warnings.warn(assumption, stacklevel=2)
    for step in request.choose_steps(axes.times):
        fields = {
            name: field_values(block[min(step, len(block) - 1)], name) for name, block in blocks.items()
        }
        if domain is not None:
            fields = node_fields(fields, domain, request)
        yield Snapshot({TIME: axes.times[step]} if axes.times else {}, domain, fields, axes.units)
