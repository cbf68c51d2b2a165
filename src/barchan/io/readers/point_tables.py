"""Fields in tables: a row for each point, as ParaView, Fluent and COMSOL export, or a bare matrix."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from barchan.io.points import component_columns, coordinate_columns
from barchan.io.readers.arrays import named_snapshots, unnamed_snapshots
from barchan.io.readers.snapshots import TIME, Request, Snapshot, is_time
from barchan.io.tables import find_column, numbers, read_table
from barchan.runtime.errors import InputError


def read_point_table(path: Path, request: Request) -> Iterator[Snapshot]:
    """A snapshot for each value in the table's time column, or one if it has none."""
    table = read_table(path)
    if all(name.startswith("column ") for name in table.columns):
        yield from unnamed_snapshots(numbers(table, list(table.columns)), request)
        return
    coordinates = coordinate_columns(table)
    if not coordinates:
        raise InputError(
            "It has no coordinates. Name those columns x, y and z, or Points:0, Points:1, Points:2."
        )
    wanted = [find_column(table, name) for name in request.fields or ()]
    time_column = next((name for name in table if is_time(name) and name not in wanted), None)
    volume = find_column(table, "volume", "volumes", "area")
    groups = component_columns(
        [name for name in table if name not in (*coordinates.values(), time_column, volume)]
    )
    numeric = [name for name, columns in groups.items() if table[columns[0]].dtype.kind in "iuf"]
    chosen = request.choose_fields(groups if request.fields else numeric or groups)
    times, steps = np.unique(
        numbers(table, [time_column]) if time_column else np.zeros(len(table)), return_inverse=True
    )
    domain = request.domain
    for step in request.choose_steps(list(times)):
        rows = table[steps.ravel() == step]
        columns = [numbers(rows, [coordinates[axis]])[:, 0] if axis in coordinates else 0 for axis in "xyz"]
        arrays = {"points": np.column_stack(np.broadcast_arrays(*columns))}
        arrays |= {"volumes": numbers(rows, [volume])} if volume else {}
        arrays |= {name: numbers(rows, groups[own], allow_missing=True) for name, own in chosen.items()}
        (snapshot,) = named_snapshots(arrays, Request(list(chosen), domain=domain), ".csv")
        domain = snapshot.domain
        yield Snapshot({TIME: times[step]} if time_column else {}, domain, snapshot.fields)
