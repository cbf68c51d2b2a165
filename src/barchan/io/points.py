"""Tables of positions: sensors, probes and the points of an exported field."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from barchan.geometry import Domain, MeshLayout
from barchan.geometry.layout import axis_names, is_longitude
from barchan.io.names import split_unit
from barchan.io.tables import find_column, numbers, table_error
from barchan.runtime.arrays import Floats

# As ParaView writes them, and as Fluent, CFD-Post and people do.
_NUMBERED = re.compile(r"(?:points|coordinates|cellcenters?)[:_ ]?([012])", re.IGNORECASE)
_SUFFIX = re.compile(r"[-_ ]coordinate$")
# The first system that has two of its coordinates in a table is the table's.
_SYSTEMS = (("x", "y", "z"), ("lon", "lat", "z"), ("longitude", "latitude", "z"), ("r", "theta", "z"))


def coordinate_columns(table: pd.DataFrame, fields: Collection[str] = ()) -> dict[str, str]:
    """The column of each coordinate, such as x, lon or r. Columns in `fields` are not coordinates."""
    numbered = {"xyz"[int(match[1])]: match[0] for match in filter(None, map(_NUMBERED.fullmatch, table))}
    # In sorted order y comes last and wins over Y, which may be a mass fraction.
    named = {
        _SUFFIX.sub("", split_unit(name)[0].lower()): name for name in sorted(table) if name not in fields
    }
    axes: Sequence[str] = next((each for each in _SYSTEMS if len({*each} & {*named}) > 1), "xyz")
    # Beside x alone, r is a radius if x repeats, and otherwise more likely a density.
    if {*named} & {*"xyzr"} == {*"xr"} and not table[named["x"]].is_unique:
        axes = "xr"
    return numbered or {axis: named[axis] for axis in axes if axis in named}


def component_columns(names: list[str], scalars: Collection[str] = ()) -> dict[str, list[str]]:
    """The columns of each field: U:0, U:1 and U:2 make up U. Columns among `scalars` stay fields too."""
    groups = {name: [name] for name in names}
    for name in names:
        if re.fullmatch(r".+[:_]0", name):
            parts = sorted(other for other in names if other[:-1] == name[:-1] and other[-1].isdigit())
            if len(parts) > 1 and name[:-2] not in groups:
                groups = {
                    key: columns for key, columns in groups.items() if key not in parts or key in scalars
                }
                groups[name[:-2]] = parts
    return groups


def table_points(table: pd.DataFrame, domain: Domain) -> tuple[Floats, list[str]]:
    """A table's positions as (k, d) coordinates on `domain`, and all the columns that hold coordinates."""
    names = axis_names(domain)
    tilted = names[0] == "u" and isinstance(domain.layout, MeshLayout)
    names = ("x", "y", "z") if tilted else names
    spatial = coordinate_columns(table)
    columns = [spatial.get(name) or find_column(table, name, split_unit(name)[0]) for name in names]
    if None in columns:
        known = ", ".join(map(repr, table.columns))
        raise table_error(table, f"It needs the columns {', '.join(names)} for positions, but has {known}.")
    found = list(filter(None, columns))
    points = numbers(table, found)
    for axis in filter(lambda axis: is_longitude(names[axis]), range(len(names))):
        middle = (domain.points[:, axis].min() + domain.points[:, axis].max()) / 2
        points[:, axis] -= 360 * np.rint((points[:, axis] - middle) / 360)
    used = list(dict.fromkeys([*found, *spatial.values()]))
    return (points @ domain.layout.frame if tilted else points), used


def node_table(domain: Domain) -> pd.DataFrame:
    """The coordinates of the domain's nodes, as `table_points` reads them."""
    if isinstance(domain.layout, MeshLayout) and axis_names(domain)[0] == "u":
        return pd.DataFrame(in_space(domain.points, domain.layout), columns=list("xyz"))
    return pd.DataFrame(domain.points, columns=axis_names(domain))


def in_space(points: Floats, layout: MeshLayout) -> Floats:
    """A domain's coordinates as (k, 3) positions in its mesh file, midway through a thin mesh."""
    depth = layout.vertices - layout.vertices @ layout.frame @ layout.frame.T
    return points @ layout.frame.T + (depth.min(axis=0) + depth.max(axis=0)) / 2
