"""Cross-validation that holds out whole runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.parallel import parallel_map
from barchan.surrogate.snapshots import Snapshots, relative_errors

SAMPLE_NODES = 40_000
_FOLDS = 6
_ENOUGH_RUNS = 64


class Predictor(Protocol):
    """One fitted field: a storable dataclass that is safe to call from many threads."""

    def __call__(self, params: Floats) -> Floats:
        """New float64 fields (M, n, C) at `params` (M, Q) of the unit cube."""

    def at(self, nodes: Integers) -> "Predictor":
        """The same model on some of its nodes."""


@dataclass(frozen=True, eq=False)
class Fold:
    """A model fitted without the snapshots marked in `held_out`."""

    held_out: Booleans
    predictor: Predictor


def held_out_masks(runs: Integers) -> list[Booleans]:
    """Deal the runs into folds, and keep as many as a sound estimate needs; none with under three runs."""
    labels, run = np.unique(runs, return_inverse=True)
    if len(labels) < 3:
        return []
    fold = np.arange(len(labels)) % _FOLDS
    needed = max(-(-_ENOUGH_RUNS * _FOLDS // len(labels)), 2)
    return [fold[run] == index for index in range(min(fold.max() + 1, needed))]


def cross_validate(
    fit: Callable[[Snapshots], Predictor], snapshots: Snapshots, n_jobs: int | None
) -> list[Fold]:
    """Fit once for each fold."""
    masks = held_out_masks(snapshots.runs)
    return parallel_map(lambda mask: Fold(mask, fit(snapshots.take(~mask))), masks, n_jobs, "Validating")


def held_out_errors(folds: list[Fold], snapshots: Snapshots, level: Floats | float = 0.0) -> Floats:
    """The L2 error, relative to the departure from `level`, on each snapshot that the folds held out."""
    predicted = [field for fold in folds for field in fold.predictor(snapshots.params[fold.held_out])]
    true = np.concatenate([snapshots.values[fold.held_out] for fold in folds])
    return relative_errors(np.array(predicted), true, snapshots.domain.volumes, level)


def held_out_error(folds: list[Fold], snapshots: Snapshots, level: Floats | float = 0.0) -> float:
    """The mean of `held_out_errors`; NaN if there are no folds."""
    return float(held_out_errors(folds, snapshots, level).mean()) if folds else float("nan")
