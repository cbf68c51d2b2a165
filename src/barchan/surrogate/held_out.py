"""A field's errors on some held-out snapshots, kept to calibrate quantities that are asked for later."""

from dataclasses import dataclass

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import Deferred, stored
from barchan.surrogate.expected_error import ExpectedError
from barchan.surrogate.subsets import drawn_rows
from barchan.surrogate.uncertainty import ErrorBars, normal_quantile
from barchan.surrogate.validation import FITTED, Fold, Validation

# This many place the 90% quantile to about a fifth, and take no more room than as many snapshots.
_MOST_SNAPSHOTS = 48
# Scaled to this peak, half precision keeps three digits of values that are 1e-8 of it.
_PEAK = 2.0**14


@stored("held_out_errors", "rows runs nodes scales scaled")
@dataclass(frozen=True, eq=False)
class HeldOut:
    """The errors that folds made on the snapshots `rows` (K,) of `runs` (K,), and their error bars there.

    `scaled` (K, 2, n, C) holds both, divided by `scales` (K,), at the validation sample's `nodes` or at all.
    """

    rows: Integers
    runs: Integers
    nodes: Integers | None
    scales: Floats
    scaled: Deferred

    @classmethod
    def of(cls, folds: list[Fold], validation: Validation, bars: ErrorBars) -> "HeldOut":
        sample, expected = validation.sample, ExpectedError.of(folds, validation)
        owners = {
            int(row): (fold, error)
            for fold in reversed(folds)
            for row, kind, error in zip(
                fold.split.rows, fold.split.kinds, expected.in_fold(fold), strict=True
            )
            if kind != FITTED
        }
        rows = np.sort(np.array(sorted(owners))[drawn_rows(len(owners), _MOST_SNAPSHOTS)])
        scales, scaled = np.ones(len(rows)), np.empty((len(rows), 2, *sample.values.shape[1:]), np.float16)
        for index, row in enumerate(rows):
            (fold, error), params = owners[row], sample.params[[row]]
            mean = fold.model(params)
            std = bars.half_widths(fold.model, params, mean, 0.9, np.array([error])) / normal_quantile(0.9)
            pair = np.concatenate([mean - sample.values[row], std])
            scales[index] = abs(pair).max() / _PEAK or 1.0
            scaled[index] = pair / scales[index]
        return cls(rows, sample.runs[rows], sample.nodes, scales, Deferred(scaled))

    def places(self, points: Floats, nodes: Integers) -> Integers:
        """For each of `nodes`, among a field's `points`, the nearest at which the errors are known."""
        from scipy.spatial import KDTree

        return nodes if self.nodes is None else KDTree(points[self.nodes]).query(points[nodes])[1]

    def at(self, row: int, places: Integers) -> Floats:
        """(2, n, C) the errors and the standard deviations on one of the snapshots."""
        index = np.searchsorted(self.rows, row)
        return self.scales[index] * self.scaled.read()[index][:, places].astype(np.float64)
