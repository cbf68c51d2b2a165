"""Parameters: checking them, finding the runs, and mapping them to the unit cube."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.display import distinct
from barchan.runtime.errors import ExtrapolationWarning, InputError
from barchan.runtime.jit import kernel
from barchan.storage import stored
from barchan.surrogate.spacing import Support, squared_gap

if TYPE_CHECKING:
    from pandas import DataFrame, Series

# Rows of parameters in order, or their columns by name.
Params: TypeAlias = "ArrayLike | Mapping[str, ArrayLike] | DataFrame | Series"

# Values that differ by less than this share are the same but for rounding.
RESOLUTION = 4e-15
_NO_BOXES = np.empty((0, 2, 0))


@stored("parameter_space", "names ranges logarithmic resolution support")
@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """The names and ranges (Q, 2) of the parameters, and which of them are scaled by logarithm.

    A range narrower than `resolution` times its ends is one value. Queries beyond `support` are warned of.
    """

    names: list[str]
    ranges: Floats
    logarithmic: Booleans
    resolution: float = 1e-9
    support: Support | None = None

    @cached_property
    def varying(self) -> Integers:
        """The parameters that take more than one value. Only these are axes of the unit cube."""
        low, high = self.ranges.T
        return np.flatnonzero(high - low > self.resolution * np.maximum(abs(low), abs(high)))

    @property
    def varying_names(self) -> list[str]:
        """The names of the unit cube's axes."""
        return [self.names[index] for index in self.varying]

    @cached_property
    def _axes(self) -> Floats:
        """For each parameter: lowest and highest allowed value, whether in logs, origin, and span."""
        ends = self.ranges.copy()
        ends[self.logarithmic] = np.log(ends[self.logarithmic])
        span = np.zeros(len(ends))
        span[self.varying] = np.ptp(ends[self.varying], axis=1)
        # An end may have passed through single precision, but an offset must not widen the range.
        widths = np.where(span > 0, np.ptp(self.ranges, axis=1), np.inf)
        slack = np.minimum(1e-7 * abs(self.ranges), 1e-3 * widths[:, None]) * [-1, 1]
        return np.column_stack([self.ranges + slack, self.logarithmic, ends[:, 0], span])

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse a name that is not a parameter's."""
        for name in names:
            if name not in self.names:
                raise InputError(
                    f"There is no parameter {name!r}. The parameters are {', '.join(self.names)}."
                )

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
        if self.names == _default_names(len(self.names)):
            # A table made from a bare array numbers its columns.
            given = {f"p{key}" if key.isdigit() else key: value for key, value in given.items()}
        fixed = {name: low for name, (low, high) in zip(self.names, self.ranges, strict=True) if low == high}
        given = fixed | given
        if missing := [name for name in self.names if name not in given]:
            raise InputError(
                f"No value for {', '.join(missing)}. The parameters are {', '.join(self.names)}: "
                "give them by these names, or as a row in this order."
            )
        return np.stack(np.broadcast_arrays(*(given[name] for name in self.names)), axis=-1)

    def to_unit(self, rows: Floats, *, warn: bool = True, far: bool = True) -> Floats:
        """Map rows (M, Q) to the unit cube of the varying parameters.

        It may `warn` of a row that lies outside the cube, and of one that is `far` from every run.
        """
        unit = np.empty((len(rows), len(self.varying)))
        if not self._scale(rows, unit, far and warn):
            self._refuse(rows)
            if warn:
                warnings.warn(self._extrapolation(rows, unit), ExtrapolationWarning, stacklevel=4)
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

    def extrapolation(self, rows: Floats) -> str | None:
        """Why some of the `rows` (M, Q) are extrapolations; None if none is."""
        unit = self.to_unit(rows, warn=False)
        return None if self._scale(rows, unit, far=True) else self._extrapolation(rows, unit)

    def _scale(self, rows: Floats, unit: Floats, far: bool) -> bool:
        boxes, reach = (self.support.boxes, self.support.reach) if self.support and far else (_NO_BOXES, 0.0)
        return _scale(rows, self._axes, boxes, reach, unit)

    def _refuse(self, rows: Floats) -> None:
        _refuse_non_finite(rows, self.names)
        for row, column in np.argwhere((rows <= 0) & self.logarithmic)[:1]:
            raise InputError(
                f"{self.names[column]} = {rows[row, column]:g} must be positive: it spans decades in the "
                "training runs, so the model works with its logarithm."
            )

    def _extrapolation(self, rows: Floats, unit: Floats) -> str:
        outside = (rows < self._axes[:, 0]) | (rows > self._axes[:, 1])
        affected = outside.any(axis=1)
        if affected.any():
            row, column = np.argwhere(outside)[0]
            value, low, high = distinct(rows[row, column], *self.ranges[column])
            fault = f"{self.names[column]} = {value} is outside the training range {low} to {high}"
        elif self.support:
            affected = self.support.remoteness(unit) > 1
            settings = zip(self.names, rows[affected.argmax()], self.ranges, strict=True)
            query = ", ".join(f"{name} = {distinct(value, *ends)[0]}" for name, value, ends in settings)
            fault = f"{query} is inside each range, but far from every training run"
        count = f" ({affected.sum()} of {len(rows)} queries are)" if len(rows) > 1 else ""
        return f"{fault}{count}, so the prediction is an extrapolation."


@kernel
def _scale(rows: Floats, axes: Floats, boxes: Floats, reach: float, unit: Floats) -> bool:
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
        if inside and len(boxes):
            inside = squared_gap(unit[row], boxes, reach**2) <= reach**2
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


def row_labels(params: Any, rows: Floats) -> list[str] | None:
    """The names of `rows` (P, Q), which are among those of `params`, if that is a table indexed by text."""
    if not hasattr(params, "iloc") or not all(isinstance(label, str) for label in params.index):
        return None
    labels = dict(zip(map(tuple, parameter_table(params)[1]), params.index, strict=True))
    return [labels[tuple(row)] for row in rows]


def _numbers(column: Any, name: str) -> Floats:
    try:
        return np.asarray(column, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The parameter {name} holds text, not numbers ({error}). Drop it, or code it as a number."
        ) from error


def series_axis(unit: Floats, names: Sequence[str] = ()) -> int | None:
    """The axis along which snapshots come in at least three series, if any.

    Of several, it is the one called time, or else one with even steps, and then that of the longest series.
    """
    counts = {axis: _series(unit, axis).max() + 1 for axis in reversed(range(unit.shape[1]))}
    axes = [axis for axis in counts if 3 <= counts[axis] < len(unit)]
    times = [axis for axis in axes if names and is_time(names[axis])]
    even = [axis for axis in axes if np.ptp(steps := np.diff(np.unique(unit[:, axis]))) < 0.01 * steps.mean()]
    return min(times or even or axes, key=counts.__getitem__, default=None)


def is_time(name: str) -> bool:
    """Whether a parameter is called `time` or `t`, with or without a unit."""
    return re.fullmatch(r"(?i:time)(\W.*|_.*)?|t(\W.*)?", name) is not None


def _series(unit: Floats, axis: int) -> Integers:
    return np.unique(np.delete(unit, axis, axis=1), axis=0, return_inverse=True)[1].ravel()


def find_runs(unit: Floats, names: Sequence[str] = ()) -> Integers:
    """Number the simulation runs: snapshots that differ along the series' axis alone share a run."""
    axis = series_axis(unit, names)
    return np.arange(len(unit)) if axis is None else _series(unit, axis)


def pair_of_runs(unit: Floats, names: Sequence[str]) -> Integers | None:
    """Each snapshot's run, if there are just two series in time, which `find_runs` takes apart."""
    series = (_series(unit, axis) for axis, name in enumerate(names) if is_time(name))
    return next((runs for runs in series if runs.max() == 1 and len(unit) > 2), None)
