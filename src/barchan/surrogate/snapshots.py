"""One field's training snapshots: checked, and in the layout that every model fits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from barchan.geometry import Domain, Mesh
from barchan.runtime.arrays import Booleans, Floats, Integers, real_array
from barchan.runtime.errors import InputError

MAX_SNAPSHOTS = 3_000
MAX_PARAMETERS = 50
MAX_VALUES = 2_000_000_000
_MOST_DECADES = 100
_FEATURE_LEVEL = 0.1


@dataclass(frozen=True, eq=False)
class Snapshots:
    """P snapshots of a field of C components on n nodes, with no holes.

    Attributes
    ----------
    params : array of shape (P, Q)
        The varying parameters, scaled to the unit cube.
    values : array of shape (P, n, C)
        Float32 or float64, as given.
    domain : Grid or Mesh
        The user's domain, or a Mesh of some of its nodes.
    runs : array of shape (P,)
        The run that each snapshot belongs to.
    nodes : array of shape (n,), optional
        If these are some nodes of other snapshots, which.
    """

    params: Floats
    values: Floats
    domain: Domain
    runs: Integers
    nodes: Integers | None = None

    def __len__(self) -> int:
        return len(self.params)

    def take(self, rows: Integers | Booleans) -> "Snapshots":
        """Some of the snapshots."""
        return replace(self, params=self.params[rows], values=self.values[rows], runs=self.runs[rows])

    def at(self, nodes: Integers, chances: Floats | float = 1.0) -> "Snapshots":
        """The snapshots on some nodes, each of which was drawn with that chance."""
        domain = Mesh(self.domain.points[nodes], self.domain.volumes[nodes] / chances)
        return replace(self, values=self.values[:, nodes], domain=domain, nodes=nodes)

    @cached_property
    def levels(self) -> Floats:
        """(P, C) the value that each snapshot has away from its features."""
        return np.array([background_level(field) for field in self.values])

    @cached_property
    def level(self) -> Floats:
        """(C,) the most common value of all the snapshots together."""
        step = max(self.values.shape[1] * len(self) // 8192, 1) | 1
        picks = np.unravel_index(np.arange(0, len(self) * self.values.shape[1], step), self.values.shape[:2])
        return background_level(self.values[picks])

    def thinned(self, size: int) -> "Snapshots":
        """The snapshots on about `size` nodes, drawn where fields vary, with volumes that keep integrals."""
        volumes = self.domain.volumes
        if len(volumes) <= size:
            return self
        activity = np.zeros(len(volumes))
        for field, level in zip(self.values, self.levels, strict=True):
            energy = np.square(field - level).sum(axis=1)
            np.maximum(activity, energy / (energy @ volumes or 1), out=activity)
        interest = np.sqrt(activity) * volumes
        share = 0.8 * interest / (interest.sum() or 1) + 0.2 * volumes / volumes.sum()
        chance = np.minimum(size * share, 1)
        nodes = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
        return self.at(nodes, chance[nodes])


def background_level(field: Floats) -> Floats:
    """The most common value (C,) of a field (n, C), found by keeping the narrowest half of its values."""
    levels = []
    for column in field[:: max(len(field) // 4096, 1) | 1].T:
        ordered = np.sort(column).astype(np.float64)
        for _ in range(4):
            half = len(ordered) // 2
            start = np.argmin(ordered[half:] - ordered[: len(ordered) - half])
            ordered = ordered[start : start + half + 1]
        levels.append(ordered[len(ordered) // 2])
    return np.array(levels)


def feature_nodes(field: Floats) -> Booleans:
    """Where a field (n, C) departs from its background by over a tenth of the most that it does."""
    departure = np.linalg.norm(field - background_level(field), axis=1)
    return departure >= _FEATURE_LEVEL * departure.max()


def relative_errors(predicted: Floats, true: Floats, volumes: Floats, level: Any = 0.0) -> Floats:
    """Volume-weighted relative L2 error of each of the fields (M, n, C), relative to `true - level`.

    A field that is zero throughout has no size of its own, and is measured against the mean size.
    """

    def norm(field: Floats) -> float:
        return np.sqrt(volumes @ np.square(field, dtype=np.float64).sum(axis=1))

    levels = np.broadcast_to(level, (len(true), true.shape[2]))
    misses = np.array([norm(ours - theirs) for ours, theirs in zip(predicted, true, strict=True)])
    sizes = np.array([norm(field - base) for field, base in zip(true, levels, strict=True)])
    return misses / np.where(sizes > 0, sizes, sizes.mean() or 1.0)


def named_fields(fields: Any) -> dict[str | None, Any]:
    """Fields by name; a bare array has the name None."""
    if not isinstance(fields, Mapping):
        return {None: fields}
    if not fields:
        raise InputError("fields is empty. Give at least one field.")
    return {str(name): values for name, values in fields.items()}


def field_stack(fields: Any, name: str | None, domain: Domain, count: int) -> Floats:
    """The user's fields as an array of shape (count, *domain.shape[, components])."""
    label = name or "fields"
    if isinstance(fields, np.ma.MaskedArray):
        fields = np.ma.filled(fields.astype(np.result_type(fields, np.float32)), np.nan)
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
    if len(stack) != count:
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
                f"at node {node} ({bad.sum()} nodes in all). Only a hole may be NaN, and then in every "
                "snapshot. Repair that run or leave it out."
            )
    return np.flatnonzero(~hole) if hole.any() else None


def distinct_rows(unit: Floats, stacks: dict[str | None, Floats]) -> Integers:
    """The first of each set of snapshots with the same parameters, whose fields must then agree."""
    _, first, group = np.unique(unit, axis=0, return_index=True, return_inverse=True)
    for row, original in enumerate(first[group.ravel()]):
        for name, stack in stacks.items():
            if row != original and np.nanmax(abs(stack[row] - stack[original])) > 1e-6 * np.nanmax(
                abs(stack[row])
            ):
                raise InputError(
                    f"Snapshots {original} and {row} have the same parameters but different "
                    f"{name or 'fields'}. Add the parameter that tells them apart, or drop one."
                )
    return np.sort(first)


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
