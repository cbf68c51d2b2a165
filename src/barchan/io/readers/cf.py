"""The CF conventions: which values are missing, and which variables are positions and times."""

import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from barchan.geometry.layout import axis_direction
from barchan.io import names
from barchan.io.readers.snapshots import AXIS_NAMES
from barchan.runtime.arrays import Floats
from barchan.runtime.extras import require

_VERTICAL = (
    "depth",
    "height",
    "altitude",
    "level",
    "lev",
    "plev",
    "pressure_level",
    "bottom_top",
    "bottom_top_stag",
)
_EAST, _NORTH = r"degrees?[_ ]?(east|E|longitude)", r"degrees?[_ ]?(north|N|latitude)"
_STANDARD_NAMES = (
    ("longitude", "grid_longitude", "projection_x_coordinate"),
    ("latitude", "grid_latitude", "projection_y_coordinate"),
    ("depth", "height", "altitude", "model_level_number"),
)


def decoded(raw: Any) -> Any:
    """A dataset unpacked, with NaN for its fill values, and times left in their own units."""
    xarray, fills = require("xarray", "files"), require("netCDF4", "files").default_fillvals
    for array in raw.data_vars.values():
        # Where a variable names no fill value the format's own applies, but not to bytes.
        if array.dtype.kind in "iuf" and array.dtype.itemsize > 1 and "_Unsigned" not in array.attrs:
            array.attrs.setdefault("_FillValue", array.dtype.type(fills[array.dtype.str[1:]]))
    with warnings.catch_warnings():
        # xarray warns that it applies every fill value, and of bounds that are named but absent.
        warnings.simplefilter("ignore", xarray.SerializationWarning)
        warnings.filterwarnings("ignore", module="xarray|barchan", category=UserWarning)
        dataset = xarray.decode_cf(raw, decode_times=False, decode_timedelta=False, decode_coords="all")
    for name, array in dataset.data_vars.items():
        if {"valid_range", "valid_min", "valid_max"} & {*array.attrs}:
            array.encoding["valid"] = _valid_range(raw[name])
    return dataset


def _valid_range(packed: Any) -> Floats:
    """In unpacked units. It is given in packed ones, unless as floats beside packed integers."""
    attributes = packed.attrs
    ends = [attributes.get("valid_min", -np.inf), attributes.get("valid_max", np.inf)]
    stated = next(
        attributes[name] for name in ("valid_range", "valid_min", "valid_max") if name in attributes
    )
    limits = np.array(attributes.get("valid_range", ends), float)
    scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
    if packed.dtype.kind == "f":
        return np.sort(limits.astype(packed.dtype) * scale + offset)
    if np.asarray(stated).dtype.kind == "f":
        limits = np.sort((limits - offset) / scale)
    elif "_Unsigned" in attributes:
        limits[np.isfinite(limits)] %= 256**packed.dtype.itemsize
    return np.sort((limits + np.array([-0.5, 0.5])) * scale + offset)


def valid_values(array: Any, encoding: Mapping[str, Any]) -> np.ndarray:
    """The values of a `decoded` variable, masked outside its valid range."""
    return np.ma.masked_outside(array.values, *encoding["valid"]) if "valid" in encoding else array.values


def direction(coordinate: Any) -> int | None:
    """0 for east, 1 for north, 2 for the vertical or another axis of space, and None for the rest."""
    attributes, name = coordinate.attrs, names.split_unit(str(coordinate.name))[0].lower()
    for axis, units in enumerate((_EAST, _NORTH, "(?!)")):
        if (
            attributes.get("axis") == "XYZ"[axis]
            or attributes.get("standard_name") in _STANDARD_NAMES[axis]
            or re.fullmatch(units, str(attributes.get("units")))
        ):
            return axis
    is_named = name in (*AXIS_NAMES, *_VERTICAL, "xlong", "xlat", "nav_lon", "nav_lat")
    return axis_direction(name) if is_named or "positive" in attributes else None


def is_spatial(coordinate: Any) -> bool:
    return direction(coordinate) is not None


def is_time(coordinate: Any) -> bool:
    attributes = coordinate.attrs
    marked = attributes.get("axis") == "T" or " since " in str(attributes.get("units"))
    dated = coordinate.dtype.kind in "mM" or (coordinate.dtype == object and _is_calendar(coordinate.values))
    return marked or dated or names.is_time(str(coordinate.name)) or attributes.get("standard_name") == "time"


def _is_calendar(values: np.ndarray) -> bool:
    """Whether these are dates of cftime's, as in a year of 360 days."""
    return values.size > 0 and hasattr(values.flat[0], "calendar")


def time_rank(coordinate: Any) -> tuple[bool, bool, bool]:
    """A key that puts first the time at which the fields hold, before a forecast's start and the like."""
    is_plain = coordinate.attrs.get("standard_name") == "time" or names.is_time(str(coordinate.name))
    return coordinate.ndim != 1, coordinate.name not in coordinate.dims, not is_plain


def restates(coordinate: Any, time: Any) -> bool:
    """Whether a coordinate is only another measure of `time`, such as a forecast's period."""
    is_timelike = is_time(coordinate) or coordinate.attrs.get("standard_name") == "forecast_period"
    return is_timelike and {*coordinate.dims} <= {*time.dims}


def as_numbers(values: np.ndarray) -> Floats | None:
    """Flat values, with dates in seconds from the first. None for text."""
    values = values.ravel()
    if values.dtype.kind == "M" or _is_calendar(values):
        values = np.asarray(pd.to_timedelta(values - values.min()))
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    return values.astype(float) if values.dtype.kind in "biuf" else None


def with_coordinates(data: Any, fields: Collection[str]) -> Any:
    """The dataset with positions and times as coordinates, also where its attributes do not list them."""
    others = {name: item for name, item in data.data_vars.items() if name not in fields}
    listed = {direction(item) for item in data.coords.values() if item.name not in item.dims}
    found = {name for name, item in others.items() if direction(item) in {0, 1} - listed or name == "volume"}
    found |= {name for name, item in others.items() if item.ndim == 1 and is_time(item)}
    # A z that spans other dimensions than x does is a field, such as a height or the geopotential.
    across = [item.dims for item in (*data.coords.values(), *others.values()) if direction(item) == 0]
    if "z" in others and (data["z"].ndim == 1 or (data["z"].ndim == 3 and data["z"].dims in across)):
        found.add("z")
    data = data.set_coords(found)
    if "Times" in found and data["Times"].dtype.kind == "S":  # WRF's dates, for want of XTIME.
        dates = pd.to_datetime(data["Times"].values.astype(str), format="%Y-%m-%d_%H:%M:%S", errors="coerce")
        if "XTIME" not in data.coords and not dates.hasnans:
            data = data.assign_coords(Times=(data["Times"].dims, dates.values))
    return data


def auxiliary_coordinates(array: Any, space: Collection[str]) -> dict[str, Any]:
    """The positions that are no dimension's own: east, north and then the rest."""
    items = [item for item in array.coords.values() if item.name not in item.dims and item.dims]
    items = [item for item in items if is_spatial(item) and {*item.dims} <= {*space}]
    # Of x and longitude on the same dimensions, one is enough.
    roles: dict[Any, Any] = {}
    for item in sorted(items, key=lambda item: (direction(item), _place_in_space(item.name))):
        roles.setdefault((direction(item), item.dims) if direction(item) != 2 else item.name, item)
    return {item.name: item for item in roles.values()}


def _place_in_space(name: str) -> int:
    return AXIS_NAMES.index(name.lower()) if name.lower() in AXIS_NAMES else len(AXIS_NAMES)
