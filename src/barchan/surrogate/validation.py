"""Cross-validation that holds out whole runs, and saved times of the other runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers, sobol_points
from barchan.surrogate.gaussian_process import Hyperparameters
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.scales import smoothness
from barchan.surrogate.snapshots import Snapshots, norms, variations
from barchan.surrogate.spacing import Spacing, Support

# How a scored snapshot relates to those that its fold was fitted to.
NEW_RUN, NEW_TIME, FITTED = 0, 1, 2
# A fold scores at most this many snapshots of each of those kinds.
_SCORED = (48, 16, 16)

_FOLDS = 6
# Once this many runs are held out, more folds would hardly change the estimate.
_ENOUGH_RUNS = 64
# A fold goes without one saved time in this many, so that the gaps do not disturb each other.
_TIMES_A_GAP = 10
# Every fold copies the validation sample, so it holds about this many values, within limits on its nodes.
_SAMPLE_VALUES = 25_000_000
_SAMPLE_NODES = (1_000, 40_000)
# A fit that follows half of the noise has this much more error on new snapshots than on its own.
_OVERFIT = 1.3
# Typical queries keep this share of each range away from its ends.
_MARGIN = 0.05


def held_out_masks(runs: Integers) -> list[Booleans]:
    """Deal the runs into folds, and keep as many as a sound estimate needs; none with under three runs."""
    labels, run = np.unique(runs, return_inverse=True)
    if len(labels) < 3:
        return []
    fold = np.arange(len(labels)) % _FOLDS
    needed = max(-(-_ENOUGH_RUNS * _FOLDS // len(labels)), 2)
    return [fold[run] == index for index in range(min(fold.max() + 1, needed))]


class Split(NamedTuple):
    """The `training` rows of a fold, and the `rows` (S,) that it scores.

    Each of those has a kind, and `distances` (S, 2) from the training rows' runs and times.
    """

    training: Integers
    rows: Integers
    kinds: Integers
    distances: Floats


class Fold(NamedTuple):
    """A `model` on the sample's nodes, and its `errors` (S,) on its split's rows, over their variation.

    If the model corrects another's residual, `first_floor` is the floor of that one.
    """

    split: Split
    model: OnlineModel
    errors: Floats
    first_floor: float = 0.0

    @property
    def floor(self) -> float:
        """The error on the snapshots that it was fitted to, which more runs would not remove."""
        return float(self.errors[self.split.kinds == FITTED].mean())

    @property
    def roughness(self) -> float:
        """The error that more runs are not expected to lower.

        Noise is partly fitted, so it shows more on new snapshots than in the floor. A correction hides a
        floor at the snapshots, but maybe not between them.
        """
        return max(_OVERFIT * self.floor, self.first_floor)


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
    def sizes(self) -> Floats:
        """(P,) each snapshot's variation, which its error is relative to."""
        return variations(self.sample.values, self.sample.domain.volumes)

    @cached_property
    def hyperparameters(self) -> Hyperparameters:
        """How smoothly the snapshots change with each parameter."""
        return smoothness(self.sample.params, self.sample.values)[0]

    @cached_property
    def support(self) -> Support:
        return Support.of(self.snapshots.params, self.snapshots.runs)

    @cached_property
    def spacing(self) -> Spacing:
        params, axis = self.snapshots.params, self.snapshots.time_axis
        # Where each run has times of its own, a held-out run tests new times too.
        shared = len(np.unique(params[:, axis or 0])) <= 2 * np.bincount(self.snapshots.runs).max()
        return Spacing.of(params, axis if shared else None, self.hyperparameters.log_lengths)

    @cached_property
    def typical_distances(self) -> Floats:
        """(K, 2) the distances of the `typical_queries`."""
        return self.spacing.distances(self.typical_queries)

    @cached_property
    def typical_queries(self) -> Floats:
        """(K, Q) supported queries all over the ranges, each halfway between two saved times."""
        spacing = self.spacing
        queries = sobol_points(128, self.snapshots.params.shape[1], np.random.default_rng(0))
        queries = _MARGIN + (1 - 2 * _MARGIN) * queries
        if spacing.axis is not None:
            middles = (spacing.times[1:] + spacing.times[:-1]) / 2
            queries[:, spacing.axis] = middles[(queries[:, spacing.axis] * len(middles)).astype(int)]
        remoteness = self.support.remoteness(queries)
        return queries[remoteness <= remoteness.min()]

    @cached_property
    def splits(self) -> list[Split]:
        masks = held_out_masks(self.snapshots.runs)
        return [
            self._split(mask, self._withheld_times(index, len(masks))) for index, mask in enumerate(masks)
        ]

    def _withheld_times(self, fold: int, folds: int) -> Booleans:
        """The snapshots (P,) at the inner times that a fold goes without, in every run."""
        params, axis, inner = self.snapshots.params, self.spacing.axis, self.spacing.times[1:-1]
        # Of very few times, every other fold keeps all.
        if len(inner) == 0 or (len(inner) < 3 and fold % 2):
            return np.zeros(len(params), dtype=bool)
        gaps = max(len(inner) // _TIMES_A_GAP, 1)
        # The first folds, which decide who goes on, get times that are far apart, by golden-ratio steps.
        place = np.argsort(np.argsort((np.arange(folds) * 0.618 + 0.2) % 1))[fold] / (folds - 1)
        chosen = (np.arange(gaps) * len(inner) + place * (len(inner) - gaps)) / gaps
        return np.isin(params[:, axis], inner[np.unique(chosen.round().astype(int))])

    def _split(self, runs: Booleans, times: Booleans) -> Split:
        rng, params, training = np.random.default_rng(0), self.snapshots.params, ~runs & ~times
        groups = [
            rng.permutation(np.flatnonzero(mask))[:most]
            for mask, most in zip((runs & ~times, times & ~runs, training), _SCORED, strict=True)
        ]
        rows, kinds = np.concatenate(groups), np.repeat([NEW_RUN, NEW_TIME, FITTED], list(map(len, groups)))
        distances = self.spacing.given(params[training]).distances(params[rows])
        return Split(np.flatnonzero(training), rows, kinds, distances)

    def misses(self, model: OnlineModel, rows: Integers) -> Floats:
        """(S, n, C) what `model` gets wrong on these rows of the sample, relative to their variation."""
        misses = model(self.sample.params[rows])
        misses -= self.sample.values[rows]
        misses /= self.sizes[rows, None, None]
        return misses

    def score(self, split: Split, model: OnlineModel) -> Fold:
        """The fold of a `model`, with the norms of its `misses` on the split's rows."""
        return Fold(split, model, norms(self.misses(model, split.rows), self.sample.domain.volumes))
