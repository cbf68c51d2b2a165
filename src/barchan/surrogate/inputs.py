"""Checking the fields that users give."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats, Integers, real_array, unmasked
from barchan.runtime.errors import InputError

MAX_SNAPSHOTS = 200_000
MAX_PARAMETERS = 50
MAX_VALUES = 2_000_000_000
# Squares, and sums of them, of values beyond this power of ten come near the limits of float64.
_MOST_DECADES = 100

# Snapshots of one field, or of several by name.
Fields: TypeAlias = ArrayLike | Mapping[str, ArrayLike]


def field_stack(fields: ArrayLike, name: str | None, domain: Domain, count: int | None = None) -> Floats:
    """The user's fields as an array of shape (count, *domain.shape[, components])."""
    label = name or "fields"
    fields = unmasked(fields, np.nan)
    if isinstance(fields, list | tuple):
        for index, field in enumerate(fields):
            if np.shape(field) != np.shape(fields[0]):
                raise InputError(
                    f"{label}[{index}] has shape {np.shape(field)}, but {label}[0] has "
                    f"{np.shape(fields[0])}. All snapshots must be on the same mesh."
                )
    stack = np.asarray(fields)
    if stack.dtype not in (np.float32, np.float64):
        stack = real_array(stack, label)
    axes = len(domain.shape)
    if stack.shape[1 : 1 + axes] != domain.shape or stack.ndim > axes + 2:
        raise InputError(
            f"{label} has shape {stack.shape}, but on this domain it must be (snapshots, "
            f"{', '.join(map(str, domain.shape))}), with one more axis for the components of a vector."
        )
    if count not in (None, len(stack)):
        raise InputError(f"There are {count} rows of parameters but {len(stack)} snapshots in {label}.")
    largest = max(np.fmax.reduce(stack, axis=None, initial=0), -np.fmin.reduce(stack, axis=None, initial=0))
    if 0 < largest < np.inf and abs(np.log10(largest)) > _MOST_DECADES:
        raise InputError(f"The values of {label} reach {largest:.3g}, which cannot be squared. Rescale them.")
    return stack


def live_nodes(values: Floats, name: str | None) -> Integers | None:
    """The nodes of `values` (P, n, C) outside holes, which are NaN in every snapshot; None if all are."""
    hole = np.ones(values.shape[1], dtype=bool)
    for field in values:
        hole &= np.isnan(field).all(axis=1)
    for index, field in enumerate(values):
        bad = ~np.isfinite(field).all(axis=1) & (hole.all() | ~hole)
        if bad.any():
            node = int(bad.argmax())
            found = "NaN" if np.isnan(field[node]).any() else "infinite"
            raise InputError(
                f"Snapshot {index} of {name or 'the fields'} is {found} "
                f"at node {node} ({bad.sum()} nodes in all). A hole is NaN in every snapshot, and a shape "
                "that changes differs in many. Repair that run or leave it out."
            )
    return np.flatnonzero(~hole) if hole.any() else None


def distinct_rows(unit: Floats, stacks: dict[str | None, Floats]) -> Integers:
    """The first of each set of snapshots with the same parameters, whose fields must then agree."""
    _, first, group = np.unique(unit, axis=0, return_index=True, return_inverse=True)
    for row, original in enumerate(first[group.ravel()]):
        for name, stack in stacks.items():
            if row != original and _differ(stack[row], stack[original]):
                raise InputError(
                    f"These snapshots have the same parameters but different {name or 'fields'}. "
                    "Add the parameter that tells them apart, or drop one.",
                    argument="params",
                    row=(int(original), row),
                )
    return np.sort(first)


def _differ(field: Floats, other: Floats) -> bool:
    """Whether two snapshots differ by more than single precision's rounding."""
    return bool(np.nanmax(abs(field - other)) > 1e-6 * np.nanmax(abs(field)))


def check_size(snapshots: int, parameters: int, values: int = 0) -> None:
    """Refuse a study that is too small to interpolate or too large to fit."""
    if snapshots < 2:
        raise InputError(
            f"Too few snapshots: a model needs at least 2 with different parameters, not {snapshots}."
        )
    for count, limit, what, remedy in (
        (snapshots, MAX_SNAPSHOTS, "snapshots", "Keep fewer time steps of each run."),
        (parameters, MAX_PARAMETERS, "parameters", "Keep those that matter most."),
        (values, MAX_VALUES, "values in one field", "Coarsen the mesh or keep fewer snapshots."),
    ):
        if count > limit:
            raise InputError(f"The study has {count:,} {what}, over the limit of {limit:,}. {remedy}")
