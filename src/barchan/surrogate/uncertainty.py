"""Error bars for any model, calibrated on held-out runs.

The variance at a node is a sum of four terms: the squared departure from the background, the squared
change under a nudge of the parameters, the field's mean square, and a constant. Each has a part that is
always there, and a part that grows with the distance from the training runs. The folds' errors weigh
these eight, and set the overall scale.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barchan.runtime.arrays import Booleans, Floats
from barchan.storage import stored
from barchan.surrogate.gaussian_process import GaussianProcess, Hyperparameters
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.snapshots import Snapshots, background_level, feature_nodes
from barchan.surrogate.validation import Fold

_NUDGE = 0.05
_NORMAL_90 = 1.6448536269514722
# A little over 90%, since the folds test no times between those that were saved.
_COVERED = 0.92
# How much larger a squared error is on new runs than on fitted ones, however near they are.
_OPTIMISM = 1.4
_NODES_IN_ALL = 40_000
_SNAPSHOTS_A_FOLD = 24
_MOST_POINTS = 1_000
_DEGREES_OF_FREEDOM = 4.0


class _PosteriorVariance:
    """The summed variance of processes with these `hyperparameters` (G, H), given runs at `training`."""

    def __init__(self, training: Floats, hyperparameters: Floats) -> None:
        training = training[:: -(-len(training) // _MOST_POINTS)]
        self._processes = [
            GaussianProcess(training, Hyperparameters.unpack(each)) for each in hyperparameters
        ]

    def __call__(self, params: Floats) -> Floats:
        return np.sum(
            [np.exp(each.hyperparameters.log_variance) * each.variance(params) for each in self._processes],
            axis=0,
        )


def _variance_terms(model: OnlineModel, point: Floats, field: Floats, scale: float) -> tuple[Floats, ...]:
    """The four terms (n, C) for the `field` that `model` gives at `point`."""
    departure = np.square((field - background_level(field)) / scale).sum(axis=1, keepdims=True)
    change = np.zeros_like(field)
    for nudge in _NUDGE * np.vstack([np.eye(len(point)), -np.eye(len(point))]):
        moved = model((point + nudge)[None])[0]
        moved -= field
        change += np.square(moved, out=moved)
    return np.broadcast_arrays(departure, change / scale**2, departure.mean(), 1.0)


@stored("whole_field_error_bars", "weights scale training hyperparameters")
@dataclass(frozen=True, eq=False)
class ErrorBars:
    """The terms' weights (2, 4), for a field of size `scale` that was trained at `training` (P, Q)."""

    weights: Floats
    scale: float
    training: Floats
    hyperparameters: Floats

    @classmethod
    def calibrate(cls, folds: list[Fold], snapshots: Snapshots, hyperparameters: Floats) -> "ErrorBars":
        """Make a nominal 90% band cover that share of the held-out values where the feature is."""
        scale = float(np.ptp(snapshots.values)) or 1.0
        samples = _sample_errors(folds, snapshots, hyperparameters, scale)
        terms, squares, feature, held_out = map(np.concatenate, zip(*samples, strict=True))
        weights = _likeliest_weights(terms, squares + 1e-24).reshape(2, -1)
        fixed, growing = np.einsum("npt,pt->pn", terms.reshape(len(terms), 2, -1), weights) + 1e-300
        needed, seen, unseen = squares / _NORMAL_90**2, feature & ~held_out, feature & held_out
        # The fixed part covers what the folds were fitted to, and the growing part makes up the rest.
        factors = np.array([_OPTIMISM * np.quantile((needed / fixed)[seen], _COVERED), 0.0])
        factors[1] = max(np.quantile(((needed - factors[0] * fixed) / growing)[unseen], _COVERED), 0)
        factors *= np.quantile((needed / (factors @ [fixed, growing] + 1e-300))[unseen], _COVERED)
        return cls(factors[:, None] * weights, scale, snapshots.params, hyperparameters)

    @cached_property
    def _posterior_variance(self) -> _PosteriorVariance:
        return _PosteriorVariance(self.training, self.hyperparameters)

    def __call__(self, model: OnlineModel, params: Floats, fields: Floats) -> Floats:
        """Standard deviations (M, n, C) of the `fields` that `model` gave at `params`."""
        variances = np.empty_like(fields)
        for index, distance in enumerate(self._posterior_variance(params)):
            terms = _variance_terms(model, params[index], fields[index], self.scale)
            variances[index] = sum(map(np.multiply, self.weights[0] + distance * self.weights[1], terms))
        return self.scale * np.sqrt(variances)


def _sample_errors(
    folds: list[Fold], snapshots: Snapshots, hyperparameters: Floats, scale: float
) -> Iterator[tuple[Floats, Floats, Booleans, Booleans]]:
    """At random nodes: the eight terms, the squared error, and whether on the feature and held out.

    Snapshots that a fold was fitted to test nothing, but show the error that more runs would not remove.
    """
    rng = np.random.default_rng(0)
    for fold in folds:
        held_out = rng.permutation(np.flatnonzero(fold.held_out))[:_SNAPSHOTS_A_FOLD]
        rows = np.append(held_out, rng.choice(np.flatnonzero(~fold.held_out), len(held_out)))
        distances = _PosteriorVariance(snapshots.params[~fold.held_out], hyperparameters)(
            snapshots.params[rows]
        )
        for row, distance in zip(rows, distances, strict=True):
            point, true = snapshots.params[row], snapshots.values[row]
            field, feature = fold.model(point[None])[0], feature_nodes(true)
            near = np.flatnonzero(feature | feature_nodes(field))
            nodes = rng.choice(near, _NODES_IN_ALL // (len(folds) * len(rows)))
            terms = _variance_terms(fold.model, point, field, scale)
            local = np.column_stack([term[nodes].ravel() for term in terms])
            squares = np.square((field[nodes] - true[nodes]) / scale).ravel()
            inside = np.repeat(feature[nodes], true.shape[1])
            yield (
                np.hstack([local, distance * local]),
                squares,
                inside,
                np.full(len(inside), fold.held_out[row]),
            )


def _likeliest_weights(terms: Floats, squares: Floats) -> Floats:
    """The non-negative weights under which these squared errors are likeliest, by Student's t."""
    sizes = terms.mean(axis=0)
    terms = terms / np.where(sizes > 0, sizes, np.inf)
    weights = np.full(len(sizes), squares.mean())
    for _ in range(60):
        variance = terms @ weights
        ratios = squares / variance
        tamed = ratios * (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + ratios)
        weights *= (tamed / variance) @ terms / (1 / variance @ terms + 1e-300)
    return weights / np.where(sizes > 0, sizes, np.inf)
