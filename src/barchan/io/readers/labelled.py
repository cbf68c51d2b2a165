"""NetCDF files and xarray objects, whose dimensions have names."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from barchan.geometry import ArrayLayout, Domain, Grid
from barchan.io.readers.axes import flat_lattice, lattice_domain
from barchan.io.readers.cells import node_values
from barchan.io.readers.scattered import scattered_domain
from barchan.io.readers.snapshots import (
    AXIS_NAMES,
    MOST_COMPONENTS,
    TIME,
    Request,
    Snapshot,
    field_values,
    is_time,
)
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

_SPACE = (*AXIS_NAMES, "depth", "height", "altitude", "level", "lev")
_RUNS = ("run", "case", "sample", "snapshot", "member")


def read_netcdf(path: Path, request: Request) -> Iterator[Snapshot]:
    """A NetCDF file, unpacked, with NaN for its fill values and times in its own units."""
    xarray = require("xarray", "files")
    fills = require("netCDF4", "files").default_fillvals
    with xarray.open_dataset(path, engine="netcdf4", decode_cf=False) as raw:
        # Where a variable names no fill value the format's own applies, which xarray leaves in as a number.
        for array in raw.data_vars.values():
            if array.dtype.kind == "f" and "missing_value" not in array.attrs:
                array.attrs.setdefault("_FillValue", array.dtype.type(fills[array.dtype.str[1:]]))
        dataset = xarray.decode_cf(raw, decode_times=False, decode_timedelta=False, decode_coords="all")
        yield from read_xarray(dataset, request)


def read_xarray(data: Any, request: Request, space: Sequence[str] | None = None) -> Iterator[Snapshot]:
    """A snapshot for each index of the dimensions that are neither `space` nor a vector's components."""
    if not hasattr(data, "data_vars"):
        data = data.to_dataset(name=data.name or next(iter(request.fields or ()), "field"))
    places = {"x", "y", "z", "lon", "lat", "longitude", "latitude", "volume"} - {*(request.fields or ())}
    data = data.set_coords(places & {*data.data_vars}).squeeze()
    widest = max((array.ndim for array in data.data_vars.values()), default=0)
    available = [
        name for name, array in data.data_vars.items() if array.ndim > (widest > 1 and not request.fields)
    ]
    chosen = request.choose_fields(available)
    model = min(
        (data[own] for own in chosen.values() or available), key=lambda array: array.ndim, default=data
    )
    space = list(space or _space_dims(model))
    if not space or not set(space) <= set(model.dims):
        raise InputError(
            f"Name the dimensions that span space; the field has {', '.join(map(str, model.dims))}."
        )
    outer = [dim for dim in model.dims if dim not in space and not _is_component(model, dim, space)]
    domain = _domain(model, space, request.domain)
    params = _parameters(model, outer)
    steps = np.arange(len(params))
    if request.times is not None and TIME in params:
        if len(params.columns) > 1 and len(params) > 1:
            raise InputError("It holds parameters besides time, so the table must not have a time column.")
        steps = np.array(request.choose_steps(params[TIME].tolist()))
    elif request.times is not None:
        steps = np.tile(steps, len(request.times))
    units = _units({name: data[own] for name, own in chosen.items()}, model)
    for step in steps:
        place = dict(zip(outer, np.unravel_index(step, [model.sizes[dim] for dim in outer]), strict=True))
        fields = {name: _field(data[own], place, space, domain) for name, own in chosen.items()}
        yield Snapshot(params.iloc[step].to_dict(), domain, fields, units)


def _units(fields: dict[str, Any], model: Any) -> dict[str, str]:
    """The units of the fields and coordinates. Runs may start on different dates."""
    arrays = {
        TIME if _is_time_coordinate(item) else name: item for name, item in model.coords.items()
    } | fields
    return {
        name: str(array.attrs["units"]).partition(" since ")[0]
        for name, array in arrays.items()
        if "units" in array.attrs
    }


def _is_spatial(coordinate: Any) -> bool:
    attributes = coordinate.attrs
    return (
        str(coordinate.name).lower() in _SPACE
        or attributes.get("axis") in ("X", "Y", "Z")
        or "positive" in attributes
        or attributes.get("units") in ("degrees_east", "degrees_north")
    )


def _is_time_coordinate(coordinate: Any) -> bool:
    marked = coordinate.attrs.get("axis") == "T" or " since " in str(coordinate.attrs.get("units"))
    return marked or is_time(str(coordinate.name)) or coordinate.dtype.kind in "mM"


def _is_component(array: Any, dim: str, space: Sequence[str]) -> bool:
    """A short dimension that is called so, or that follows space and has no numeric coordinate."""
    numbered = dim in array.coords and array[dim].dtype.kind in "iuf"
    trails = (
        bool(space)
        and array.dims.index(dim) > array.dims.index(space[-1])
        and not _is_time_coordinate(array[dim])
    )
    return array.sizes[dim] <= MOST_COMPONENTS and (str(dim).startswith("comp") or (trails and not numbered))


def _space_dims(array: Any) -> list[str]:
    """The dimensions known to be spatial and those between them; or, unless two are known, those after."""
    free = [dim for dim in array.dims if not _is_time_coordinate(array[dim]) and dim not in _RUNS]
    spanned = {dim for item in array.coords.values() if _is_spatial(item) for dim in item.dims}
    known = [dim for dim in free if dim in spanned or _is_spatial(array[dim])]
    first = free.index(known[0]) if known else 0
    rest = free[first : free.index(known[-1]) + 1 if len(known) > 1 else None]
    return [dim for dim in rest if dim in known or not _is_component(array, dim, known)]


def _domain(array: Any, space: list[str], known: Domain | None) -> Domain | None:
    sizes = {dim: array.sizes[dim] for dim in space}
    spread = {
        name: item.transpose(*space).values
        for name, item in sorted(array.coords.items(), key=lambda pair: _place_in_space(pair[0]))
        if _is_spatial(item) and set(item.dims) == set(space)
    }
    if len(space) == 1 and spread and space[0] not in spread:
        volumes = array["volume"].values if "volume" in array.coords else None
        return scattered_domain(np.column_stack(list(spread.values())), volumes, known)
    if len(spread) == len(space) > 1:
        return lattice_domain(spread, sizes, ".nc")
    if not any(dim in array.coords for dim in space):
        return None
    if len(space) > 3:
        raise InputError(
            f"A field has up to 3 dimensions in space, but these look like it: {', '.join(space)}."
        )
    return Grid(*(array[dim].values for dim in space), layout=ArrayLayout(tuple(space), sizes, ".nc"))


def _place_in_space(name: str) -> int:
    return _SPACE.index(name.lower()) if name.lower() in _SPACE else len(_SPACE)


def _parameters(array: Any, outer: list[str]) -> pd.DataFrame:
    """A row for each snapshot, from the coordinates along the `outer` dimensions."""
    sizes = {dim: array.sizes[dim] for dim in outer}
    described = {dim for name, item in array.coords.items() for dim in item.dims if name != dim}
    columns = {}
    for name in dict.fromkeys([*outer, *array.coords]):
        item = array[name]
        is_label = name in _RUNS and name in described
        if set(item.dims) <= set(outer) and (item.dims or _is_time_coordinate(item)) and not is_label:
            values = item.variable.set_dims(sizes).transpose(*outer).values.ravel()
            if values.dtype.kind in "mM":
                values = (values - (values.min() if values.dtype.kind == "M" else 0)) / np.timedelta64(1, "s")
            if values.dtype.kind in "biuf":
                columns[TIME if _is_time_coordinate(item) and TIME not in columns else str(name)] = (
                    values.astype(float)
                )
            elif name in outer and name not in described:
                raise InputError(
                    f"Its dimension {name!r} is labelled with text. Select one, or give numbers."
                )
    return pd.DataFrame(columns, index=range(int(np.prod(list(sizes.values())))))


def _field(array: Any, place: dict[str, Any], space: list[str], domain: Domain | None) -> Floats:
    if not set(space) <= set(array.dims):
        raise InputError(f"Its field {array.name!r} lies on other dimensions than the rest. Fit it alone.")
    values = field_values(array.isel(place, missing_dims="ignore").transpose(*space, ...).values, array.name)
    if domain is None:
        return values
    return (
        flat_lattice(values, domain)
        if isinstance(domain.layout, ArrayLayout)
        else node_values(values, domain)
    )
