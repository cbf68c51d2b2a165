"""Cross-validation that holds out whole runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.snapshots import Snapshots, relative_errors

_FOLDS = 6
# Once this many runs are held out, more folds would hardly change the estimate.
_ENOUGH_RUNS = 64
# Every fold copies the validation sample, so it holds about this many values, within limits on its nodes.
_SAMPLE_VALUES = 25_000_000
_SAMPLE_NODES = (1_000, 40_000)
_SCORED_A_FOLD = 200


def held_out_masks(runs: Integers) -> list[Booleans]:
    """Deal the runs into folds, and keep as many as a sound estimate needs; none with under three runs."""
    labels, run = np.unique(runs, return_inverse=True)
    if len(labels) < 3:
        return []
    fold = np.arange(len(labels)) % _FOLDS
    needed = max(-(-_ENOUGH_RUNS * _FOLDS // len(labels)), 2)
    return [fold[run] == index for index in range(min(fold.max() + 1, needed))]


@dataclass(frozen=True, eq=False)
class Fold:
    """A `model`, on the sample's nodes, that was fitted without the snapshots marked in `held_out` (P,).

    `errors` are its relative errors on the snapshots `scored`, which are some or all of those.
    """

    held_out: Booleans
    model: OnlineModel
    scored: Integers
    errors: Floats


@dataclass(frozen=True, eq=False)
class Validation:
    """A field's snapshots, and the splits and the sample of nodes on which every candidate is judged."""

    snapshots: Snapshots
    random_state: int | None
    n_jobs: int | None

    @cached_property
    def sample(self) -> Snapshots:
        """All the snapshots, on fewer nodes of a large study."""
        count, _, components = self.snapshots.values.shape
        return self.snapshots.sampled(int(np.clip(_SAMPLE_VALUES // (count * components), *_SAMPLE_NODES)))

    @cached_property
    def masks(self) -> list[Booleans]:
        """For each fold, the snapshots (P,) that it holds out."""
        return held_out_masks(self.snapshots.runs)

    def score(self, held_out: Booleans, model: OnlineModel) -> Fold:
        """The fold of `model`. Errors are relative to the departure from the background."""
        rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(held_out))[:_SCORED_A_FOLD])
        return Fold(held_out, model, rows, self._errors(model, rows, self.sample.level))

    def relative_l2(self, folds: list[Fold]) -> float:
        """The mean held-out error relative to the field itself; NaN if there are no folds."""
        errors = [self._errors(fold.model, fold.scored, 0.0) for fold in folds]
        return float(np.concatenate(errors).mean()) if folds else np.nan

    def _errors(self, model: OnlineModel, rows: Integers, level: Floats | float) -> Floats:
        sample = self.sample
        return relative_errors(model(sample.params[rows]), sample.values[rows], sample.domain.volumes, level)
