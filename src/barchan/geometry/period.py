"""Periodic axes, along which what leaves one face of a domain enters the opposite one."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError

Period: TypeAlias = tuple[float | None, ...] | None
PeriodLike: TypeAlias = float | Sequence[float | None] | None

# Coordinates that were saved in single precision overrun a period by about this share of their size.
_ROUNDING = 1e-6


def checked_period(period: PeriodLike, points: Sequence[Floats] | Floats) -> Period:
    """A length or None for each axis, whose coordinates `points` lists; None if no axis is periodic.

    A single number stands for every axis.
    """
    entries = np.asarray(period, dtype=object)
    if entries.ndim > 1 or (entries.ndim == 1 and len(entries) != len(points)):
        raise InputError(
            f"period needs one entry for each of the {len(points)} axes, not {period!r}. "
            "Write None for an axis that is not periodic."
        )
    lengths = tuple(map(_checked_length, np.broadcast_to(entries, len(points)), points, "xyz"))
    return lengths if any(lengths) else None


def _checked_length(length: object, coordinates: Floats, name: str) -> float | None:
    if length is None:
        return None
    is_number = isinstance(length, int | float | np.integer | np.floating) and not isinstance(length, bool)
    value = float(np.asarray(length)) if is_number else np.nan
    if not 0 < value < np.inf:
        raise InputError(f"The period of {name} must be a positive length or None, not {length!r}.")
    if np.ptp(coordinates) > value + _ROUNDING * abs(coordinates).max():
        raise InputError(
            f"The period of {name} is {value:g}, but the nodes span {np.ptp(coordinates):g} along it. "
            "Give the length after which the field repeats, in the units of the coordinates."
        )
    return value


def period_lengths(period: Period, ndim: int) -> Floats:
    """The period as an array (d,), with 0 for an axis that is not periodic."""
    return np.array([length or 0.0 for length in period or [None] * ndim])


def axis_periods(period: PeriodLike, ndim: int) -> Floats:
    """As `period_lengths`, for a period as users give it: a single length stands for every axis."""
    if not isinstance(period, Sequence | np.ndarray):
        return np.full(ndim, period or 0.0, float)
    if len(period) != ndim:
        raise InputError(
            f"period is {period}, but the points are in {ndim}-D. Give a length or None for each axis."
        )
    return period_lengths(tuple(period), ndim).astype(float)


def shortest_offsets(offsets: Floats, lengths: Floats) -> Floats:
    """Differences of points (..., d), each taken the short way round. `lengths` is from `period_lengths`."""
    return offsets - lengths * np.rint(offsets / np.where(lengths > 0, lengths, np.inf))


def describe_period(period: Period) -> str:
    """Words to end a domain's description with, such as ", periodic in x and y"."""
    names = [name for name, length in zip("xyz", period or (), strict=False) if length]
    return f", periodic in {' and '.join(names)}" if names else ""
