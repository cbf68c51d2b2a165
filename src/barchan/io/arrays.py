"""Fields in files of plain arrays: NumPy, HDF5, MATLAB, images, and tables of points."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from barchan.io.axes import find_axes
from barchan.io.cells import node_values
from barchan.io.points import coordinate_columns
from barchan.io.snapshots import TIME, Request, Snapshot, field_values, is_time
from barchan.io.tables import find_column, numbers, read_table
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require


def read_numpy(path: Path, request: Request) -> Iterator[Snapshot]:
    """A .npy file's one array, or the named arrays of a .npz file."""
    loaded = np.load(path, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        yield from _lone(loaded, request)
    else:
        with loaded:
            yield from _named(dict(loaded), request, ".npz")


def read_picture(path: Path, request: Request) -> Iterator[Snapshot]:
    """An image's stored values, unscaled, with row 0 at the top. An ImageJ time-lapse is a series."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        yield from _lone(require("imageio.v3", "images").imread(path), request)
        return
    with require("tifffile", "images").TiffFile(path) as file:
        pixels, axes = file.series[0].asarray(), file.series[0].axes
        interval = (file.imagej_metadata or {}).get("finterval", 1)
    pixels = pixels.transpose(np.argsort([(axis in "CS") - (axis == "T") for axis in axes], kind="stable"))
    yield from _lone(pixels, request, np.arange(len(pixels)) * interval if "T" in axes else None)


def read_matlab(path: Path, request: Request) -> Iterator[Snapshot]:
    """The numeric variables of a MATLAB file, with their axes in MATLAB's order."""
    from scipy.io import matlab

    if matlab.matfile_version(str(path))[0] == 2:  # Version 7.3 is HDF5, with every shape reversed.
        yield from read_hdf5(path, request, lambda dataset: np.asarray(dataset).T)
    else:
        yield from _named(dict(_leaves(matlab.loadmat(str(path), simplify_cells=True))), request, ".mat")


def read_hdf5(path: Path, request: Request, load: Callable[[Any], Any] = np.asarray) -> Iterator[Snapshot]:
    """The numeric datasets of an HDF5 file, in any group."""
    with require("h5py", "files").File(path, "r") as file:
        if "_NCProperties" in file.attrs:
            from barchan.io.labelled import read_netcdf

            yield from read_netcdf(path, request)
        else:
            yield from _named(dict(_leaves(file)), request, ".h5" if load is np.asarray else ".mat", load)


def read_point_table(path: Path, request: Request) -> Iterator[Snapshot]:
    """A table with a row for each point, such as ParaView exports; or a matrix of numbers with no header."""
    table = read_table(path)
    if all(name.startswith("column ") for name in table.columns):
        yield from _lone(numbers(table, list(table.columns)), request)
        return
    coordinates = coordinate_columns(table)
    if not coordinates:
        raise InputError(
            "It has no coordinates. Name those columns x, y and z, or Points:0, Points:1, Points:2."
        )
    clock, volume = (
        next(filter(is_time, table.columns), None),
        find_column(table, "volume", "volumes", "area"),
    )
    groups = _component_columns(
        [name for name in table if name not in (*coordinates.values(), clock, volume)]
    )
    numeric = [name for name, columns in groups.items() if table[columns[0]].dtype.kind in "iuf"]
    chosen = request.choose_fields(groups if request.fields else numeric or groups)
    times, steps = np.unique(numbers(table, [clock]) if clock else np.zeros(len(table)), return_inverse=True)
    for step in request.choose_steps(list(times)):
        rows = table[steps.ravel() == step]
        columns = [numbers(rows, [coordinates[axis]])[:, 0] if axis in coordinates else 0 for axis in "xyz"]
        arrays = {"points": np.column_stack(np.broadcast_arrays(*columns))}
        arrays |= {"volumes": numbers(rows, [volume])} if volume else {}
        arrays |= {name: numbers(rows, groups[own], allow_missing=True) for name, own in chosen.items()}
        (snapshot,) = _named(arrays, Request(list(chosen), domain=request.domain), ".csv")
        request = Request(request.fields, domain=snapshot.domain)
        yield Snapshot({TIME: times[step]} if clock else {}, snapshot.domain, snapshot.fields)


def _component_columns(names: list[str]) -> dict[str, list[str]]:
    """The columns of each field: U:0, U:1 and U:2 make up U."""
    groups = {name: [name] for name in names}
    for name in names:
        if re.fullmatch(r".+[:_]0", name):
            parts = sorted(other for other in names if other[:-1] == name[:-1] and other[-1].isdigit())
            if len(parts) > 1 and name[:-2] not in groups:
                groups = {key: columns for key, columns in groups.items() if key not in parts}
                groups[name[:-2]] = parts
    return groups


def _leaves(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The numeric arrays in nested groups or structs, by their paths."""
    for name, item in group.items():
        if name.startswith(("__", "#")):
            continue
        if isinstance(item, Mapping):
            yield from _leaves(item, f"{prefix}{name}/")
        elif isinstance(item, int | float):
            yield prefix + name, np.asarray(item)
        elif hasattr(item, "size") and getattr(item, "attrs", {}).get("MATLAB_class") != b"char":
            yield prefix + name, item


def _lone(array: np.ndarray, request: Request, times: np.ndarray | None = None) -> Iterator[Snapshot]:
    """An array without a name takes the one that is asked for."""
    if len(request.fields or ()) > 1:
        raise InputError("It holds a single array, so it cannot supply several fields. Use .npz files.")
    name = "field" if request.fields is None else next(iter(request.fields), None)
    if name is None:
        raise InputError("It holds a bare array, and no coordinates.")
    steps = request.choose_steps([] if times is None else list(times))
    for step in steps:
        values = field_values(np.squeeze(array if times is None else array[step]), name)
        yield Snapshot({} if times is None else {TIME: times[step]}, None, {name: values})


def _named(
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
    chosen = request.choose_fields(
        [name for name in arrays if name not in axes.used and arrays[name].size > 1]
    )
    blocks = {name: np.squeeze(load(arrays[own])) for name, own in chosen.items()}
    domain, blocks, doubt = axes.arrange(blocks, request.domain)
    if doubt and request.domain is None:
        warnings.warn(doubt, stacklevel=2)
    for step in request.choose_steps(axes.times):
        fields = {
            name: field_values(block[min(step, len(block) - 1)], name) for name, block in blocks.items()
        }
        if domain is not None:
            fields = {name: node_values(values, domain) for name, values in fields.items()}
        yield Snapshot({TIME: axes.times[step]} if axes.times else {}, domain, fields)
