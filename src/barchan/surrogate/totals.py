"""Finding the integrals that a field conserves."""

from dataclasses import dataclass

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, round_to_24_bits
from barchan.storage import stored
from barchan.surrogate.gaussian_process import Regression
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import held_out_masks

# As shares of the integral of the field's magnitude: how far a conserved total may be missed on held-out
# runs on average, and on any snapshot.
_CONSERVED, _WORST_MISS = 1e-3, 2e-2
# Totals are smooth, so this many snapshots pin them down.
_MOST_SNAPSHOTS = 500


@stored("totals", "regression conserved volumes level")
@dataclass(frozen=True, eq=False)
class Totals:
    """The integrals (C,) of a field less its `level`, over `volumes` (n,), where `conserved` (C,) says so."""

    regression: Regression
    conserved: Booleans
    volumes: Floats
    level: Floats

    @classmethod
    def find(cls, snapshots: Snapshots, declared: bool = False) -> "Totals | None":
        """A total is kept if `declared`, or if a parameter leaves it alone and held-out runs foretell it."""
        snapshots = snapshots.take(snapshots.thinned_rows(_MOST_SNAPSHOTS))
        values, params = snapshots.values, snapshots.params
        volumes = snapshots.domain.volumes / snapshots.domain.volumes.sum()
        level = snapshots.level
        totals = np.array([volumes @ (field - level) for field in values])
        sizes = np.array([volumes @ abs(field - level) for field in values])
        scale = sizes.max(axis=0) + np.finfo(float).tiny
        scaled = round_to_24_bits(totals / scale).T[:, :, None]
        regression = Regression.fit(params, list(scaled)).scaled(scale)
        misses = abs(totals - totals.mean(axis=0))
        if masks := held_out_masks(snapshots.runs):
            misses = abs(totals - regression(params))
            for mask in masks:
                fold = Regression.fit(params[~mask], list(scaled[:, ~mask]), regression.hyperparameters)
                misses[mask] = np.maximum(misses[mask], abs(fold(params[mask]) * scale - totals[mask]))
        size = sizes.mean(axis=0)
        steady = np.maximum(misses.mean(axis=0), _least_effect(regression, params)) < _CONSERVED * size
        conserved = declared | (steady & (misses.max(axis=0) < _WORST_MISS * size))
        return cls(regression, conserved, volumes, level) if conserved.any() else None


def _least_effect(regression: Regression, params: Floats) -> Floats:
    """(C,) how much the outputs change, on average, with the parameter that changes them least."""
    effects = [
        abs(regression(np.where(axis, params.mean(axis=0), params)) - regression(params)).mean(axis=0)
        for axis in np.eye(params.shape[1], dtype=bool)
    ]
    return np.min(effects, axis=0)
