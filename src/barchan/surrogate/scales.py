"""Deciding which parameters to take logarithms of."""

from dataclasses import replace
from math import fsum

import numpy as np

from barchan.runtime.arrays import Floats, round_to_24_bits
from barchan.surrogate.gaussian_process import MATERN_5_2, Hyperparameters, fit_hyperparameters
from barchan.surrogate.parameters import RESOLUTION, ParameterSpace
from barchan.surrogate.subsets import drawn_rows

# A parameter is a candidate for logarithms if its greatest value is this many times its least.
_WIDE = 20
# This many snapshots and nodes show how smooth a field is in the parameters.
_SNAPSHOTS, _NODES = 160, 2_000
# The other scale must be likelier by this many nats a snapshot.
_CONVINCING = 0.1


def choose_scales(names: list[str], table: Floats, *fields: Floats) -> ParameterSpace:
    """The space around the rows of `table`, at which there are `fields`, each (P, n, C).

    A positive parameter that spans a factor of 20 is scaled as it was sampled, evenly or evenly in logs,
    unless the snapshots are clearly smoother on the other scale.
    """
    low, high = table.min(axis=0), table.max(axis=0)
    wide = (low > 0) & (high >= _WIDE * low)
    logarithmic = np.array(
        [is_wide and _even_in_logs(column) for is_wide, column in zip(wide, table.T, strict=True)]
    )
    space = ParameterSpace(names, np.column_stack([low, high]), logarithmic, RESOLUTION)
    if not wide.any():
        return space

    def cost(space: ParameterSpace) -> float:
        unit = round_to_24_bits(space.to_unit(table))
        return fsum(smoothness(unit, values)[1] for values in fields) / len(fields)

    least = cost(space)
    for index in np.flatnonzero(wide):
        other = replace(space, logarithmic=space.logarithmic ^ (np.arange(len(names)) == index))
        if (found := cost(other)) < least - _CONVINCING:
            space, least = other, found
    return space


def smoothness(params: Floats, values: Floats) -> tuple[Hyperparameters, float]:
    """`fit_hyperparameters` for snapshots (P, n, C) as a whole, from some of them on some of their nodes."""
    rows = np.sort(drawn_rows(len(params), _SNAPSHOTS))
    some = values[:, :: max(values.shape[1] // _NODES, 1) | 1][rows].reshape(len(rows), -1)
    some = np.nan_to_num(some.astype(np.float64))
    some -= some.mean(axis=0)
    return fit_hyperparameters(
        params[rows], round_to_24_bits(some / (abs(some).max() or 1.0)), None, (MATERN_5_2,)
    )


def _even_in_logs(values: Floats) -> bool:
    levels = np.unique(values)
    even = np.linspace(0, 1, len(levels))
    linear, logarithmic = (abs((x - x[0]) / np.ptp(x) - even).mean() for x in (levels, np.log(levels)))
    return len(levels) > 2 and bool(logarithmic < linear)
