"""Parameters: checking them, finding the runs, and mapping them to the unit cube."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.errors import ExtrapolationWarning, InputError
from barchan.runtime.jit import kernel
from barchan.storage import stored

if TYPE_CHECKING:
    from pandas import DataFrame, Series

# Rows of parameters in order, or their columns by name.
Params: TypeAlias = "ArrayLike | Mapping[str, ArrayLike] | DataFrame | Series"

_RANGE_TOLERANCE = 1e-9


@stored("parameter_space", "names ranges logarithmic")
@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """The names and ranges (Q, 2) of the parameters, and which of them are scaled by logarithm."""

    names: list[str]
    ranges: Floats
    logarithmic: Booleans

    @cached_property
    def varying(self) -> Integers:
        """The parameters that take more than one value. Only these are axes of the unit cube."""
        low, high = self.ranges.T
        return np.flatnonzero(high - low > _RANGE_TOLERANCE * np.maximum(abs(low), abs(high)))

    @cached_property
    def _axes(self) -> Floats:
        """For each parameter: lowest and highest allowed value, whether in logs, origin, and span."""
        ends = self.ranges.copy()
        ends[self.logarithmic] = np.log(ends[self.logarithmic])
        span = np.zeros(len(ends))
        span[self.varying] = np.ptp(ends[self.varying], axis=1)
        slack = 1e-7 * abs(self.ranges) * [-1, 1]
        return np.column_stack([self.ranges + slack, self.logarithmic, ends[:, 0], span])

    def rows(self, params: Any) -> Floats:
        """A query as an array of shape (Q,) or (M, Q), with columns in the order of `names`."""
        if not isinstance(params, np.ndarray | list | tuple) and hasattr(params, "keys"):
            params = self._by_name(params)
        try:
            rows = np.asarray(params, dtype=np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"Parameters must be numbers: {error}") from error
        if rows.ndim == 0:
            rows = rows[None]
        if rows.ndim > 2 or rows.shape[-1] != len(self.names):
            raise InputError(
                f"The model has {len(self.names)} parameters ({', '.join(self.names)}), but params has shape "
                f"{rows.shape}. Give one row of them, or an array with one row a query."
            )
        return rows

    def _by_name(self, params: Mapping[Any, Any]) -> Any:
        given = {str(key): params[key] for key in params.keys()}  # noqa: SIM118 (a Series iterates over values)
        if self.names == _default_names(len(self.names)) and not set(self.names) <= set(given):
            return np.transpose(list(given.values()))
        fixed = {name: low for name, (low, high) in zip(self.names, self.ranges, strict=True) if low == high}
        given = fixed | given
        if missing := [name for name in self.names if name not in given]:
            raise InputError(
                f"No value for {', '.join(missing)}. The parameters are {', '.join(self.names)}."
            )
        return np.stack(np.broadcast_arrays(*(given[name] for name in self.names)), axis=-1)

    def to_unit(self, rows: Floats, *, warn: bool = True) -> Floats:
        """Map rows (M, Q) to the unit cube of the varying parameters, and say if one lies outside it."""
        unit = np.empty((len(rows), len(self.varying)))
        if not _scale(rows, self._axes, unit):
            self._explain(rows, warn)
        return unit

    def formula(self, row: Floats) -> Floats:
        """`to_unit` of one `row` (Q,), for export."""
        values, logarithmic = row[self.varying], self.logarithmic[self.varying]
        origin, span = self._axes[self.varying, 3:].T
        return (np.where(logarithmic, np.log(np.where(logarithmic, values, 1)), values) - origin) / span

    def from_unit(self, unit: Floats) -> Floats:
        """The rows (M, Q), in the user's units, at points of the unit cube."""
        origin, span = self._axes[:, 3:].T
        rows = np.tile(origin, (len(unit), 1))
        rows[:, self.varying] += unit * span[self.varying]
        rows[:, self.logarithmic] = np.exp(rows[:, self.logarithmic])
        return rows

    def unit_slopes(self, rows: Floats) -> Floats:
        """The derivative (M, varying) of each unit coordinate with respect to its parameter."""
        divisors = np.where(self.logarithmic, rows, 1.0) * self._axes[:, 4]
        return 1 / divisors[:, self.varying]

    def _explain(self, rows: Floats, warn: bool) -> None:
        _refuse_non_finite(rows, self.names)
        for row, column in np.argwhere((rows <= 0) & self.logarithmic)[:1]:
            raise InputError(
                f"{self.names[column]} = {rows[row, column]:g} must be positive: it spans decades in the "
                "training runs, so the model works with its logarithm."
            )
        if warn:
            outside = (rows < self._axes[:, 0]) | (rows > self._axes[:, 1])
            row, column = np.argwhere(outside)[0]
            low, high = self.ranges[column]
            count = f" ({outside.any(axis=1).sum()} of {len(rows)} queries are)" if len(rows) > 1 else ""
            warnings.warn(
                f"{self.names[column]} = {rows[row, column]:g} is outside the training range {low:g} to "
                f"{high:g}{count}, so the prediction is an extrapolation.",
                ExtrapolationWarning,
                stacklevel=5,
            )


@kernel
def _scale(rows: Floats, axes: Floats, unit: Floats) -> bool:
    inside = True
    for row in range(len(rows)):
        axis = 0
        for column in range(len(axes)):
            value = rows[row, column]
            inside &= axes[column, 0] <= value <= axes[column, 1]
            if axes[column, 4] > 0:
                scaled = np.log(value) if axes[column, 2] else value
                unit[row, axis] = (scaled - axes[column, 3]) / axes[column, 4]
                axis += 1
    return inside


def _default_names(count: int) -> list[str]:
    return [f"p{index}" for index in range(count)]


def _refuse_non_finite(table: Floats, names: list[str]) -> None:
    for row, column in np.argwhere(~np.isfinite(table))[:1]:
        found = "NaN" if np.isnan(table[row, column]) else "infinite"
        raise InputError(f"The parameter {names[column]} is {found} in row {row}. Give it a value.")


def parameter_table(params: Any) -> tuple[list[str], Floats]:
    """The names, and the values (P, Q), of training parameters given as an array or by name."""
    if hasattr(params, "columns") or isinstance(params, Mapping):
        names, columns = [str(name) for name in params], [params[name] for name in params]
    else:
        array = np.asarray(params, dtype=object)
        if array.ndim not in (1, 2):
            raise InputError(
                f"params must have one row a snapshot, shape (P, Q), but has shape {array.shape}."
            )
        columns = [array] if array.ndim == 1 else list(array.T)
        names = _default_names(len(columns))
    if not names or len(set(names)) < len(names):
        raise InputError(f"params needs at least one column, each with its own name, but has {names}.")
    table = np.column_stack([_numbers(column, name) for name, column in zip(names, columns, strict=True)])
    _refuse_non_finite(table, names)
    return names, table


def _numbers(column: Any, name: str) -> Floats:
    try:
        return np.asarray(column, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The parameter {name} holds text, not numbers ({error}). Drop it, or code it as a number."
        ) from error


def series_axis(unit: Floats) -> int | None:
    """The axis, usually time, along which snapshots come in at least three series; None if there is none."""
    axes = range(unit.shape[1])
    counts = {axis: _series(unit, axis).max() + 1 for axis in reversed(axes)}
    return min(
        (axis for axis in counts if 3 <= counts[axis] < len(unit)), key=counts.__getitem__, default=None
    )


def _series(unit: Floats, axis: int) -> Integers:
    return np.unique(np.delete(unit, axis, axis=1), axis=0, return_inverse=True)[1].ravel()


def find_runs(unit: Floats) -> Integers:
    """Number the simulation runs: snapshots that differ along the series' axis alone share a run."""
    axis = series_axis(unit)
    return np.arange(len(unit)) if axis is None else _series(unit, axis)
