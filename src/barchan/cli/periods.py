"""The `--period` option."""

import math
from collections.abc import Sequence

from barchan.runtime.errors import InputError

_NAMED_LENGTHS = {"2pi": math.tau, "2*pi": math.tau, "2π": math.tau, "pi": math.pi, "none": None}


def parse_periods(
    entries: Sequence[str], axes: Sequence[str], defaults: Sequence[float | None] | None
) -> tuple[float | None, ...] | None:
    """A length or None for each axis, from entries such as `phi=2pi`. A bare value stands for every axis."""
    from barchan.io.tables import match_name

    lengths = dict(zip(axes, defaults or [None] * len(axes), strict=True))
    for entry in entries:
        name, _, text = entry.rpartition("=")
        axis = match_name(name, axes)
        if name and axis is None:
            raise InputError(f"--period names the axis {name!r}, but the axes are {', '.join(axes)}.")
        lengths |= dict.fromkeys([axis] if axis else axes, _length(text.strip().lower(), entry))
    return tuple(lengths.values()) if any(lengths.values()) else None


def describe_periods(period: Sequence[float | None], axes: Sequence[str]) -> str:
    lengths = {
        axis: "2 pi" if length == math.tau else f"{length:g}"
        for axis, length in zip(axes, period, strict=True)
        if length
    }
    return " ".join(f"{axis} is periodic, with period {length}." for axis, length in lengths.items())


def _length(text: str, entry: str) -> float | None:
    if text in _NAMED_LENGTHS:
        return _NAMED_LENGTHS[text]
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(
        f"--period takes an axis and a positive length, as in x=1, phi=2pi or phi=none, not {entry!r}."
    )
