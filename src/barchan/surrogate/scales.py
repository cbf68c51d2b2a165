"""Deciding which parameters to take logarithms of."""

from dataclasses import replace

import numpy as np

from barchan.runtime.arrays import Floats, round_to_24_bits
from barchan.surrogate.gaussian_process import MATERN_5_2, fit_hyperparameters
from barchan.surrogate.parameters import ParameterSpace

_DECADES = 20
_NODES = 2_000
# In nats a snapshot.
_CONVINCING = 0.1


def choose_scales(names: list[str], table: Floats, values: Floats) -> ParameterSpace:
    """The space around the rows of `table`, at which a field has the `values` (P, n, C).

    A positive parameter that spans a factor of 20 is scaled as it was sampled, evenly or evenly in logs,
    unless the snapshots are clearly smoother on the other scale.
    """
    low, high = table.min(axis=0), table.max(axis=0)
    wide = (low > 0) & (high >= _DECADES * low)
    logarithmic = np.array(
        [is_wide and _even_in_logs(column) for is_wide, column in zip(wide, table.T, strict=True)]
    )
    space = ParameterSpace(names, np.column_stack([low, high]), logarithmic)
    if not wide.any():
        return space
    rows = np.nan_to_num(
        values[:, :: max(values.shape[1] // _NODES, 1) | 1].reshape(len(values), -1), copy=True
    ).astype(np.float64)
    rows -= rows.mean(axis=0)
    shapes = round_to_24_bits(rows / (abs(rows).max() or 1.0))

    def cost(space: ParameterSpace) -> float:
        return fit_hyperparameters(round_to_24_bits(space.to_unit(table)), shapes, None, (MATERN_5_2,))[1]

    least = cost(space)
    for index in np.flatnonzero(wide):
        other = replace(space, logarithmic=space.logarithmic ^ (np.arange(len(names)) == index))
        if (found := cost(other)) < least - _CONVINCING:
            space, least = other, found
    return space


def _even_in_logs(values: Floats) -> bool:
    levels = np.unique(values)
    even = np.linspace(0, 1, len(levels))
    linear, logarithmic = (abs((x - x[0]) / np.ptp(x) - even).mean() for x in (levels, np.log(levels)))
    return len(levels) > 2 and bool(logarithmic < linear)
