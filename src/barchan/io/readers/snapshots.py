"""What every reader of fields is asked for, and what it gives back."""

import re
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from barchan.geometry import Domain
from barchan.io.names import split_unit
from barchan.io.tables import match_name
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError

TIME = "time"
MOST_COMPONENTS = 9
# What coordinates are called, in the order in which they span space.
AXIS_NAMES = ("x", "lon", "longitude", "r", "y", "lat", "latitude", "theta", "z")

# People type times to three or four digits.
_TIME_ROUNDING = 1e-3
# What NetCDF leaves in unwritten values, and what survives a conversion to other formats.
_NETCDF_FILL = 9.969209968386869e36
_BOOKKEEPING = re.compile(r"vtk.*|.*[a-z_ ](I[dD]s?)|(?i:(.*_)?ids?|(node|cell)number|timestep|cell.?type)")
STEPS_LEFT_OUT = "Some steps of a series lack a wanted field, and are left out."


class MissingFieldError(InputError):
    """A step does not hold a field that was asked for."""


@dataclass(frozen=True)
class Request:
    """Which fields and times to read; None leaves the choice to the file.

    `domain` is one that the file probably shares, which spares deriving it again. With `keep_thickness`, a
    mesh that is one cell thick keeps all its dimensions. `part` names a patch or block to read alone.
    """

    fields: Sequence[str] | None = None
    times: Sequence[float] | None = None
    on_cells: bool | None = None
    domain: Domain | None = None
    keep_thickness: bool = False
    part: str | None = None

    def allows(self, ndim: int) -> bool:
        """Whether a thin mesh may be flattened to this many dimensions."""
        return not self.keep_thickness if self.domain is None else ndim >= self.domain.ndim

    def choose_fields(self, available: Collection[str]) -> dict[str, str]:
        """The file's name for each wanted field, by the name that it goes by."""
        plausible = [name for name in available if not _BOOKKEEPING.fullmatch(name)] or list(available)
        listed = ", ".join(map(repr, plausible))
        if self.fields is None:
            if len(plausible) != 1:
                raise InputError(
                    f"It holds the fields {listed}. Choose with --field."
                    if plausible
                    else "It holds no field."
                )
            return {plausible[0]: plausible[0]}
        chosen, bare = {}, [split_unit(name)[0] for name in available]
        without_unit = {
            short: own for short, own in zip(bare, available, strict=True) if bare.count(short) == 1
        }
        for name in self.fields:
            found = match_name(name, available) or without_unit.get(match_name(name, without_unit) or "")
            if found is None:
                raise MissingFieldError(f"It has no field {name!r}. Its fields are: {listed or 'none'}.")
            chosen[name] = found
        return chosen

    def choose_steps(self, times: Sequence[float]) -> list[int]:
        """The indices of the wanted steps among a file's `times`, which are empty if it states none.

        By default that is every time once, in order. Of a time that a restart wrote again, the later counts.
        """
        latest = {time: index for index, time in enumerate(times)}
        if len(latest) < len(times):
            warnings.warn("A file repeats times, as after a restart; the later steps are used.", stacklevel=2)
        known = np.sort(list(latest))
        if self.times is None:
            return [latest[time] for time in known] or [0]
        if len(known) > 1:
            return [latest[_matching_time(known, time)] for time in self.times]
        if len(set(self.times)) > 1:
            stated = f", at time {known[0]:g}" if len(known) else ""
            raise InputError(
                f"It holds one step{stated}, but the table lists it at {len(set(self.times))} times. "
                "Name the file of each time."
            )
        if not np.allclose(known, self.times[0], rtol=_TIME_ROUNDING, atol=0):
            warnings.warn(
                "A file of one step states another time than the table's, which is used.", stacklevel=2
            )
        return [max(len(times) - 1, 0)] * len(self.times)

    def choose_rows(self, params: pd.DataFrame) -> list[int]:
        """As `choose_steps`, for a file that may state other parameters of each snapshot too."""
        if TIME in params and (params.drop(columns=TIME).nunique() <= 1).all():
            return self.choose_steps(params[TIME].tolist())
        if self.times is None:
            return list(range(len(params)))
        if TIME in params and params[TIME].nunique() > 1:
            raise InputError("It holds parameters besides time, so the table must not have a time column.")
        return list(range(len(params))) * len(self.choose_steps([]))


def _matching_time(known: Floats, time: float) -> float:
    nearest, spacing = known[np.argmin(abs(known - time))], np.diff(known).min()
    # Single precision may round a large time, but never as far as halfway to the next step.
    if abs(nearest - time) > np.clip(1e-6 * abs(time), _TIME_ROUNDING * spacing, spacing / 4):
        raise InputError(
            f"It has no step at time {time:.12g}; the nearest is {nearest:.12g}. "
            "Correct the table's time, or drop that column to use every step."
        )
    return nearest


@dataclass
class Snapshot:
    """One step of one file. `params` are those that the file states; a bare array has no `domain`.

    `units` are those that the file gives for its fields and parameters, by name. `displaced` builds the
    domain with its vertices moved, if the file gives displacements beside a mesh at rest.
    """

    params: dict[str, float]
    domain: Domain | None
    fields: dict[str, Floats]
    units: dict[str, str] = field(default_factory=dict)
    displaced: Callable[[], Domain] | None = None


def field_values(values: np.ndarray, name: str) -> Floats:
    """A copy that outlives its file, in single precision if that loses nothing, and NaN where masked."""
    if values.dtype.kind not in "biuf":
        raise InputError(f"Its field {name!r} holds {values.dtype.name} values, not real numbers.")
    copy: Any = np.array(
        values, np.float32 if np.can_cast(values.dtype, np.float32) else np.float64, order="C"
    )
    copy[np.ma.getmask(values) | (copy == _NETCDF_FILL)] = np.nan
    return copy
