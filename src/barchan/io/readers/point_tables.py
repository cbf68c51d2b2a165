"""Fields in tables: a row for each point, as ParaView, Fluent and COMSOL export, or a bare matrix."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from barchan.io.names import is_time, split_unit
from barchan.io.points import component_columns, coordinate_columns
from barchan.io.readers.arrays import unnamed_snapshots
from barchan.io.readers.blocks import VALID
from barchan.io.readers.cells import node_fields
from barchan.io.readers.scattered import scattered_domain
from barchan.io.readers.snapshots import TIME, Request, Snapshot, field_values
from barchan.io.sheets import NUMBER
from barchan.io.tables import find_column, numbers, read_table
from barchan.runtime.errors import InputError

_SETTING = re.compile(rf"([^\s,=]+)=({NUMBER.pattern})")


def read_point_table(path: Path, request: Request) -> Iterator[Snapshot]:
    """A snapshot for each time or parameter, whether it has rows of its own or, as in COMSOL, columns."""
    table = read_table(path)
    if all(name.startswith("column ") for name in table.columns):
        yield from unnamed_snapshots(numbers(table, list(table.columns), allow_missing=True), request)
        return
    wanted = [column for name in request.fields or () if (column := find_column(table, name))]
    coordinates = coordinate_columns(table, [name for name in wanted if name in (request.fields or ())])
    if not coordinates:
        raise InputError(
            "It has no coordinates. Name those columns x, y and z, or Points:0, Points:1, Points:2."
        )
    volume = find_column(table, "volume", "volumes", "area")
    free = [name for name in table if name not in (*coordinates.values(), volume, *wanted)]
    keys = _key_columns(table, coordinates.values(), free)
    units = {axis: split_unit(name)[1] for axis, name in coordinates.items()}
    units |= {TIME if is_time(name) else name: split_unit(name)[1] for name in keys}
    parts = list(_snapshot_tables(table, keys))
    for index in request.choose_rows(pd.DataFrame([params for params, _ in parts], range(len(parts)))):
        params, rows = parts[index]
        names = [name for name in rows if name not in (*coordinates.values(), *keys, volume)]
        groups = component_columns(names, wanted)
        numeric = [name for name, columns in groups.items() if rows[columns[0]].dtype.kind in "iuf"]
        chosen = request.choose_fields(groups if request.fields else numeric or groups)
        axes = "xyz" if {*coordinates} <= {*"xyz"} else list(coordinates)
        columns = [numbers(rows, [coordinates[axis]])[:, 0] if axis in coordinates else 0 for axis in axes]
        volumes = numbers(rows, [volume])[:, 0] if volume else None
        domain = scattered_domain(np.column_stack(np.broadcast_arrays(*columns)), volumes, request, axes)
        fields = {name: _values(rows, groups[own]) for name, own in chosen.items()}
        stated = {name: unit for name, unit in units.items() if unit}
        stated |= {name: unit for name, own in chosen.items() if (unit := split_unit(own)[1])}
        yield Snapshot(params, domain, node_fields(fields, domain, request), stated)
        request = replace(request, domain=domain)


def _values(rows: pd.DataFrame, columns: list[str]) -> np.ndarray:
    values = numbers(rows, columns, allow_missing=True)
    if VALID in rows:
        values[rows[VALID] == 0] = np.nan
    return field_values(values[:, 0] if len(columns) == 1 else values, columns[0])


def _key_columns(table: pd.DataFrame, coordinates: Collection[str], free: list[str]) -> list[str]:
    """The columns that tell snapshots apart: the time, and those for whose every value the points repeat."""
    keys = [name for name in free if is_time(name)][:1]
    size = len(table.drop_duplicates([*coordinates, *keys]))
    for name in free:
        if (
            size <= len(table) / 2
            and table[name].dtype.kind in "iuf"
            and (levels := table[name].nunique()) > 1
        ):
            split = len(table.drop_duplicates([*coordinates, *keys, name]))
            if split == size * levels:
                keys, size = [*keys, name], split
    return keys


def _snapshot_tables(table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[dict[str, float], pd.DataFrame]]:
    """The parameters and the cells of each snapshot. A column "T (K) @ t=1" becomes "T (K)" at time 1."""
    settings: dict[str, dict[str, str]] = {}
    shared = []
    for name in table:
        bare, _, setting = name.partition(" @ ")
        if _SETTING.search(setting):
            settings.setdefault(setting, {})[name] = bare
        else:
            shared.append(name)
    table = table.assign(**{key: numbers(table, [key])[:, 0] for key in keys})
    for level, rows in table.groupby(keys) if keys else [((), table)]:
        for setting, names in (settings or {"": {}}).items():
            stated = [
                *zip(keys, level, strict=True),
                *(match.groups()[:2] for match in _SETTING.finditer(setting)),
            ]
            params = {
                TIME if is_time(name) else name: float(str(value).rstrip(",")) for name, value in stated
            }
            yield params, rows[[*shared, *names]].rename(columns=names)
