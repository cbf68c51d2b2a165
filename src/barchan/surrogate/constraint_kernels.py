"""The kernels that clip whole fields and keep their totals, in place."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats
from barchan.runtime.extrema import greater, lesser
from barchan.runtime.jit import inline, vector_kernel

# A shift by this share of the room crosses no bound. A larger one is made in up to this many steps.
SAFE_RATE, CORRECTIONS = 0.9, 30

# A floor, a ceiling and the background's level.
Limits = tuple[float, float, float]


@inline
def _column(fields: Floats, query: int, component: int) -> Floats:
    """One component's values, contiguous so that loops over them vectorise. A scalar field is not copied."""
    return fields[query].reshape(-1) if fields.shape[2] == 1 else fields[query, :, component].copy()


@inline
def _write_back(column: Floats, fields: Floats, query: int, component: int) -> None:
    if fields.shape[2] > 1:
        for node in range(len(column)):
            fields[query, node, component] = column[node]


@inline
def _clipped(value: float, limits: Limits) -> float:
    return lesser(greater(value, limits[0]), limits[1])


@inline
def _room(value: float, limits: Limits) -> float:
    """The distance to the level or to a bound, whichever is least, so that plateaus stay flat."""
    return lesser(abs(value - limits[2]), lesser(value - limits[0], limits[1] - value))


@vector_kernel
def _integrals(column: Floats, volumes: Floats, limits: Limits) -> tuple[float, float]:
    """Of the clipped values: their departure from the level, and their room."""
    total = room = 0.0
    for node in range(len(column)):
        value = _clipped(column[node], limits)
        total += volumes[node] * (value - limits[2])
        room += volumes[node] * _room(value, limits)
    return total, room


@vector_kernel
def _shift(column: Floats, rate: float, limits: Limits) -> None:
    """Clip each value, and move it by `rate` times its room."""
    for node in range(len(column)):
        value = _clipped(column[node], limits)
        column[node] = value + rate * _room(value, limits)


@vector_kernel
def clip(fields: Floats, bounds: Floats) -> None:
    for component in range(len(bounds)):
        limits = bounds[component, 0], bounds[component, 1], 0.0
        if limits[0] > -np.inf or limits[1] < np.inf:
            for query in range(len(fields)):
                column = _column(fields, query, component)
                _shift(column, 0.0, limits)
                _write_back(column, fields, query, component)


@vector_kernel
def conserve(
    fields: Floats, bounds: Floats, totals: Floats, conserved: Booleans, volumes: Floats, level: Floats
) -> None:
    for query in range(len(fields)):
        for component in range(len(bounds)):
            column = _column(fields, query, component)
            limits = bounds[component, 0], bounds[component, 1], level[component]
            for _ in range(CORRECTIONS):
                total, room = _integrals(column, volumes, limits)
                rate = (totals[query, component] - total) / room if conserved[component] and room > 0 else 0.0
                _shift(column, min(max(rate, -SAFE_RATE), SAFE_RATE), limits)
                if abs(rate) <= SAFE_RATE:
                    break
            _write_back(column, fields, query, component)
