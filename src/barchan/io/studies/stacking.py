"""From rows of snapshots to one table of parameters and one array a field."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from barchan.geometry import Mesh
from barchan.geometry.shaped_field import ShapedField
from barchan.geometry.shapes.masks import shows_changing_shape
from barchan.io.names import is_time
from barchan.io.readers.snapshots import TIME, Snapshot
from barchan.io.studies.rows import Row
from barchan.io.tables import match_name
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError


def stacked_parameters(
    rows: list[Row],
    wanted: Sequence[str] | None,
    ignore: Sequence[str],
    defaults: Mapping[str, float],
    source: str,
) -> tuple[pd.DataFrame, list[str]]:
    """A row and a label for each snapshot. What a file states counts if it varies there or is wanted."""
    listed = list(rows[0].params)
    stated = dict.fromkeys(name for row in rows for snapshot in row.snapshots for name in snapshot.params)
    series = [
        name for name in stated if any(len({s.params.get(name) for s in row.snapshots}) > 1 for row in rows)
    ]
    wanted = listed if wanted is None else list(wanted)
    settled = [TIME if is_time(name) else name for name in (*wanted, *ignore)]
    wanted += [name for name in series if not match_name(name, settled)]
    records, labels = [], []
    for row in rows:
        for snapshot in row.snapshots:
            known = {**defaults, **snapshot.params, **row.params}
            sources = [match_name(name, known) or (TIME if is_time(name) else name) for name in wanted]
            lacking = [name for name, own in zip(wanted, sources, strict=True) if own not in known]
            if lacking:
                raise InputError(
                    f"{source} has no column {lacking[0]!r}, nor does {row.label} state it. Add one."
                )
            records.append([known[own] for own in sources])
            steps = "".join(
                f", {name} {snapshot.params[name]:g}" for name in series if name in snapshot.params
            )
            labels.append(row.label + steps)
    return pd.DataFrame(records, columns=list(wanted), index=range(len(records)), dtype=float), labels


def stacked_fields(snapshots: list[Snapshot], labels: list[str], meshes: Sequence[Mesh]) -> dict[str, Floats]:
    """One array a field, which carries the snapshots' `meshes` if there are any.

    Each snapshot is let go as it is copied, so that none is held twice.
    """
    stacks: dict[str, Any] = {}
    ragged = len({mesh.shape for mesh in meshes}) > 1
    for name in list(snapshots[0].fields):
        first = snapshots[0].fields[name]
        dtype = np.result_type(*{snapshot.fields.get(name, first).dtype for snapshot in snapshots})
        stack = (
            np.empty(len(snapshots), object) if ragged else np.empty((len(snapshots), *first.shape), dtype)
        )
        for row, (snapshot, label) in enumerate(zip(snapshots, labels, strict=True)):
            values = snapshot.fields.get(name)
            if values is None or values.shape[ragged:] != first.shape[ragged:]:
                raise InputError(f"{label} has no {name!r} with the same components as in {labels[0]}.")
            stack[row] = values
            snapshot.fields = {key: item for key, item in snapshot.fields.items() if key != name}
        if ragged:
            for values, label in zip(stack, labels, strict=True):
                _check_finite(values[None], name, [label])
        else:
            _check_finite(stack, name, labels)
        stacks[name] = ShapedField(stack, meshes) if meshes else stack
    return stacks


def _check_finite(stack: Floats, name: str, labels: list[str]) -> None:
    hole = np.ones(stack.shape[1:], dtype=bool)
    for values in stack:
        hole &= np.isnan(values)
    if hole.all():
        raise InputError(
            f"{name!r} is NaN everywhere, in {labels[0]} and any other snapshot. Check the runs."
        )
    moving = np.isnan(stack.min()) and shows_changing_shape(np.isnan(stack).reshape(len(stack), -1))
    for values, label in zip(stack, labels, strict=True):
        bad = np.isinf(values) if moving else ~(np.isfinite(values) | hole)
        if bad.any():
            found = "infinite" if np.isinf(values).any() else "NaN, where other snapshots are not,"
            raise InputError(
                f"{label}: {name!r} is {found} at {bad.sum():,} of {bad.size:,} values. "
                "The run may have diverged: repair it, or remove its row."
            )
