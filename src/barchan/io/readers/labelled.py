"""NetCDF files and xarray objects, whose dimensions have names."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from barchan.geometry import ArrayLayout, Domain
from barchan.io.readers import cf
from barchan.io.readers.cells import node_fields
from barchan.io.readers.coordinates import flat_lattice, grid_domain, lattice_domain
from barchan.io.readers.scattered import scattered_domain
from barchan.io.readers.snapshots import (
    MOST_COMPONENTS,
    TIME,
    Request,
    Snapshot,
    field_values,
)
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import DAMAGED, InputError
from barchan.runtime.extras import require

_RUNS = ("run", "case", "sample", "snapshot", "member")


def read_netcdf(path: Path, request: Request) -> Iterator[Snapshot]:
    """A NetCDF file, unpacked, with NaN for its fill values and times in its own units."""
    require("netCDF4", "files")
    with require("xarray", "files").open_dataset(path, engine="netcdf4", decode_cf=False) as raw:
        # The library reads zeros past the end of a classic file.
        is_classic = not any("chunksizes" in each.encoding for each in raw.variables.values())
        if is_classic and path.stat().st_size < raw.nbytes:
            raise InputError(f"{DAMAGED} (it is shorter than its variables). Export it again.")
        yield from read_xarray(cf.decoded(raw), request)


def read_xarray(data: Any, request: Request, space: Sequence[str] | None = None) -> Iterator[Snapshot]:
    """A snapshot for each index of the dimensions that are neither `space` nor a vector's components."""
    if not hasattr(data, "data_vars"):
        data = data.to_dataset(name=data.name or next(iter(request.fields or ()), "field"))
    data = cf.with_coordinates(data, request.fields or ()).squeeze()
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
    params, domain = _parameters(model, outer), None
    units = _units({name: data[own] for name, own in chosen.items()}, model)
    # WRF gives its positions for every time, since a nest may move.
    moves = any(
        cf.is_spatial(item) and {*item.dims} & {*outer} and {*item.dims} & {*space}
        for item in model.coords.values()
    )
    for step in request.choose_rows(params):
        place = dict(zip(outer, np.unravel_index(step, [model.sizes[dim] for dim in outer]), strict=True))
        if domain is None or moves:
            domain = _domain(model.isel(place), space, request)
        fields = {name: _field(data[own], place, space) for name, own in chosen.items()}
        if domain is not None and isinstance(domain.layout, ArrayLayout):
            fields = {name: flat_lattice(values, domain) for name, values in fields.items()}
        elif domain is not None:
            fields = node_fields(fields, domain, request)
        yield Snapshot(params.iloc[step].to_dict(), domain, fields, units)


def _units(fields: dict[str, Any], model: Any) -> dict[str, str]:
    """The units of the fields and coordinates. Runs may start on different dates."""
    arrays = {TIME if cf.is_time(item) else name: item for name, item in model.coords.items()} | fields
    return {
        name: str(array.attrs["units"]).partition(" since ")[0]
        for name, array in arrays.items()
        if "units" in array.attrs
    }


def _is_component(array: Any, dim: str, space: Sequence[str]) -> bool:
    """A short dimension that is called so, or that follows space and has no numeric coordinate."""
    numbered = dim in array.coords and array[dim].dtype.kind in "iuf"
    trails = (
        bool(space) and array.dims.index(dim) > array.dims.index(space[-1]) and not cf.is_time(array[dim])
    )
    return array.sizes[dim] <= MOST_COMPONENTS and (str(dim).startswith("comp") or (trails and not numbered))


def _space_dims(array: Any) -> list[str]:
    """The dimensions known to be spatial and those between them; or, unless two are known, those after."""
    timed = {
        item.dims[0] for item in array.coords.values() if item.ndim == 1 < array.ndim and cf.is_time(item)
    }
    free = [dim for dim in array.dims if not cf.is_time(array[dim]) and dim not in (*_RUNS, *timed)]
    spanned = {dim for item in array.coords.values() if cf.is_spatial(item) for dim in item.dims}
    known = [dim for dim in free if dim in spanned or cf.is_spatial(array[dim])]
    first = free.index(known[0]) if known else 0
    rest = free[first : free.index(known[-1]) + 1 if len(known) > 1 else None]
    return [dim for dim in rest if dim in known or not _is_component(array, dim, known)]


def _domain(array: Any, space: list[str], request: Request) -> Domain | None:
    """From the coordinates along each dimension, or from those that are given at every node."""
    sizes = {dim: array.sizes[dim] for dim in space}
    if len(space) > 3:
        raise InputError(
            f"A field has up to 3 dimensions in space, but these look like it: {', '.join(space)}."
        )
    auxiliary = cf.auxiliary_coordinates(array, space)
    if len(space) == 1 and auxiliary and not (space[0] in array.coords and cf.is_spatial(array[space[0]])):
        volumes = array["volume"].values if "volume" in array.coords else None
        points = np.column_stack([item.values for item in auxiliary.values()])
        return scattered_domain(points, volumes, request, list(auxiliary))
    curved = {name: item for name, item in auxiliary.items() if item.ndim > 1}
    is_complete = len(curved) == len(space) and all(np.isfinite(item).all() for item in curved.values())
    if not is_complete and all(dim in array.coords for dim in space):
        return grid_domain({dim: array[dim].values for dim in space}, ".nc")
    covered = {dim for item in curved.values() for dim in item.dims}
    if len(curved) > len(covered):  # A height beside longitude and latitude.
        curved = dict(list(curved.items())[: len(covered)])
    lines = {}
    for dim in space:
        along = [item for item in auxiliary.values() if item.dims == (dim,) and dim not in array.coords]
        lines[dim] = next(iter(along), array[dim])
    if curved and len(curved) == len(covered):
        items = curved | {item.name: item for dim, item in lines.items() if dim not in covered}
        full = {name: item.variable.set_dims(sizes).transpose(*space).values for name, item in items.items()}
        return lattice_domain(full, sizes, ".nc")
    if not any(item.name in array.coords for item in lines.values()):
        return None
    return grid_domain({item.name: item.values for item in lines.values()}, ".nc")


def _parameters(array: Any, outer: list[str]) -> pd.DataFrame:
    """A row for each snapshot, from the coordinates along the `outer` dimensions."""
    sizes = {dim: array.sizes[dim] for dim in outer}
    items = {name: array[name] for name in dict.fromkeys([*outer, *array.coords])}
    numbers = {
        name: cf.as_numbers(item.variable.set_dims(sizes).transpose(*outer).values)
        for name, item in items.items()
        if {*item.dims} <= {*outer} and (item.dims or cf.is_time(item))
    }
    numeric = [name for name in numbers if numbers[name] is not None]
    described = {dim for name in numeric for dim in items[name].dims if dim != name}
    for dim in {*outer} - {*numeric} - described:
        raise InputError(f"Its dimension {dim!r} is labelled with text. Select one, or give numbers.")
    # A dimension that only counts what other coordinates describe is no parameter.
    kept = [name for name in numeric if name not in described or (name in array.coords and name not in _RUNS)]
    time = min(
        (name for name in kept if cf.is_time(items[name])),
        key=lambda name: cf.time_rank(items[name]),
        default=None,
    )
    kept = [name for name in kept if time in (name, None) or not cf.restates(items[name], items[time])]
    columns = {TIME if name == time else str(name): numbers[name] for name in kept}
    return pd.DataFrame(columns, index=range(int(np.prod(list(sizes.values())))))


def _field(array: Any, place: dict[str, Any], space: list[str]) -> Floats:
    if not set(space) <= set(array.dims):
        raise InputError(f"Its field {array.name!r} lies on other dimensions than the rest. Fit it alone.")
    step = array.variable.isel(place, missing_dims="ignore").transpose(*space, ...)
    return field_values(cf.valid_values(step, array.encoding), array.name)
