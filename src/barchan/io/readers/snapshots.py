"""What every reader of fields is asked for, and what it gives back."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from barchan.geometry import Domain
from barchan.io.tables import match_name
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError

TIME = "time"
MOST_COMPONENTS = 9
# What coordinates are called, in the order in which they span space.
AXIS_NAMES = ("x", "lon", "longitude", "r", "y", "lat", "latitude", "theta", "z")

_BOOKKEEPING = re.compile(r"vtk.*|.*[a-z_ ](I[dD]s?)|(?i:(.*_)?ids?|(node|cell)number|timestep|cell.?type)")


@dataclass(frozen=True)
class Request:
    """Which fields and times to read; None leaves the choice to the file.

    `domain` is one that the file probably shares, which spares deriving it again.
    """

    fields: Sequence[str] | None = None
    times: Sequence[float] | None = None
    on_cells: bool | None = None
    domain: Domain | None = None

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
        chosen = {}
        for name in self.fields:
            found = match_name(name, available)
            if found is None:
                raise InputError(f"It has no field {name!r}. Its fields are: {listed or 'none'}.")
            chosen[name] = found
        return chosen

    def choose_steps(self, times: Sequence[float]) -> list[int]:
        """The indices of the wanted steps among a file's `times`. A lone step stands for any one time."""
        if self.times is None:
            return list(range(max(len(times), 1)))
        if len(times) <= 1:
            return [0] * len(self.times)
        steps = [int(np.argmin(np.abs(np.subtract(times, time)))) for time in self.times]
        spacing = np.diff(np.sort(times)).min()
        for time, step in zip(self.times, steps, strict=True):
            if abs(times[step] - time) > max(1e-6 * abs(time), 1e-3 * spacing):
                raise InputError(
                    f"It has no step at time {time:g}; the nearest is {times[step]:.9g}. "
                    "Correct the table's time, or drop that column to use every step."
                )
        return steps


@dataclass
class Snapshot:
    """One step of one file. `params` are those that the file states; a bare array has no `domain`.

    `units` are those that the file gives for its fields and parameters, by name.
    """

    params: dict[str, float]
    domain: Domain | None
    fields: dict[str, Floats]
    units: dict[str, str] = field(default_factory=dict)


def field_values(values: np.ndarray, name: str) -> Floats:
    """A copy that outlives its file, in single precision if that loses nothing."""
    if values.dtype.kind not in "biuf":
        raise InputError(f"Its field {name!r} holds {values.dtype.name} values, not real numbers.")
    return np.array(
        values, dtype=np.float32 if np.can_cast(values.dtype, np.float32) else np.float64, order="C"
    )


def is_time(name: str) -> bool:
    """Whether a column or array of this name holds times. A capital T is a temperature."""
    return name == "t" or name.lower() in (TIME, "times")
