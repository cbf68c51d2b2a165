"""Guessing a field's bounds from its snapshots, and checking those that users declare."""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.surrogate.snapshots import Snapshots

# As shares of the field's range: a value this near to a bound lies on it; solvers overshoot the ends of a
# fraction by this much; and snapshots' minima that differ by less than this are one noisy floor.
ON_BOUND, _OVERSHOOT, _NOISY_FLOOR = 1e-3, 1e-4, 0.05


def find_bounds(snapshots: Snapshots) -> Floats:
    """(C, 2) the field's floor and ceiling: those that are settled, or a guess that the snapshots keep."""
    if snapshots.bounds is not None:
        return snapshots.bounds
    lows, highs = (extreme(snapshots.values, axis=1).astype(np.float64) for extreme in (np.min, np.max))
    spans, params = highs.max(axis=0) - lows.min(axis=0), snapshots.params
    bounds = [
        (_floor(low, span, params), -_floor(-high, span, params))
        for low, high, span in zip(lows.T, highs.T, spans, strict=True)
    ]
    return np.array(bounds) + 0.0


def _floor(minima: Floats, span: float, params: Floats) -> float:
    least, spread = minima.min(), np.ptp(minima)
    end = np.clip(np.round(least), -1, 1)
    if -_OVERSHOOT * min(span, np.inf if end == 0 else 1) <= least - end <= 1e-9 * span:
        least = end
    if np.median(minima) <= least + ON_BOUND * span:
        return least
    # Otherwise a new query may go lower than any snapshot, so a floor leaves it room.
    floors = [least - spread if spread < _NOISY_FLOOR * span else -np.inf]
    if least >= 0 and _stays_positive(minima, params):
        floors.append(least / 2)
    return max(floors)


def _stays_positive(minima: Floats, params: Floats) -> bool:
    """False if the minima follow a plane that passes below zero in a corner of the ranges."""
    terms = np.column_stack([np.ones(len(params)), params])
    plane = np.linalg.lstsq(terms, minima)[0]
    followed = np.std(minima - terms @ plane) < 0.1 * np.std(minima)
    return not (followed and plane[0] + np.minimum(plane[1:], 0).sum() < minima.min() / 2)


def declared_bounds(snapshots: Snapshots, declared: object, name: str | None) -> Floats:
    """(C, 2) the bounds for "auto", None, or a pair of which either may be None."""
    if isinstance(declared, str) and declared == "auto":
        return find_bounds(snapshots)
    try:
        pair = np.array((None, None) if declared is None else declared, dtype=np.float64).reshape(2)
    except (TypeError, ValueError):
        raise InputError(f'Give "auto", None or (low, high), not {declared!r}.', argument="bounds") from None
    low, high = np.where(np.isnan(pair), [-np.inf, np.inf], pair)
    least, greatest = snapshots.values.min(), snapshots.values.max()
    if low > high or max(low - least, greatest - high) > _NOISY_FLOOR * (greatest - least):
        raise InputError(
            f"The snapshots of {name or 'the field'} range from {least:.4g} to {greatest:.4g}, well beyond "
            f"{low:g} to {high:g}. Check the bounds and their units.",
            argument="bounds",
        )
    return np.tile([low, high], (snapshots.values.shape[2], 1))
