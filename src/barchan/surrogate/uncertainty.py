"""Error bars for any predictor, calibrated on held-out runs.

The variance at a node is a sum of four terms: the squared departure from the background, the squared
change under a nudge of the parameters, the field's mean square, and a constant. All grow with the
distance from the training runs. The held-out errors weigh the terms and set the overall scale.
"""

from dataclasses import dataclass

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.storage import storable
from barchan.surrogate.covariance import bend, covariances, default_prior, gram
from barchan.surrogate.snapshots import Snapshots, background_level, feature_nodes
from barchan.surrogate.validation import Fold, Predictor

_NUDGE = 0.05
_NORMAL_90 = 1.6448536269514722
_NODES_A_SNAPSHOT = 2_000


def remoteness(params: Floats, training: Floats) -> Floats:
    """(M,) how unsure a generic Gaussian process would be at `params`, given runs at `training`."""
    prior = default_prior(training.shape[1])
    queries = bend(params, prior)
    cross = covariances(queries, bend(training, prior), prior)
    own = 2 + np.square(queries).sum(axis=0)
    return np.sqrt(
        np.maximum(own - np.sum(cross.T * np.linalg.solve(gram(training, prior), cross.T), axis=0), 1e-12)
    )


def _variance_terms(predictor: Predictor, point: Floats, field: Floats, scale: float) -> Floats:
    departure = np.square((field - background_level(field)) / scale).sum(axis=1, keepdims=True)
    change = np.zeros_like(field)
    for nudge in _NUDGE * np.eye(len(point)):
        change += np.square((predictor(np.array([point - nudge, point + nudge])) - field) / scale).sum(axis=0)
    return np.stack(np.broadcast_arrays(departure, change, departure.mean(), 1.0), axis=-1)


@storable
@dataclass(frozen=True, eq=False)
class ErrorBars:
    """The weights (4,) of the variance's terms, for a field of size `scale` trained at `training` (P, Q)."""

    weights: Floats
    scale: float
    training: Floats

    @classmethod
    def calibrate(cls, folds: list[Fold], snapshots: Snapshots, prior: Floats) -> "ErrorBars":
        """Make a nominal 90% band cover 90% of the held-out values where the feature is."""
        scale = float(np.ptp(snapshots.values)) or 1.0
        random = np.random.default_rng(0)
        terms, squares, inside = [], [], []
        for fold in folds:
            params = snapshots.params[fold.held_out]
            distances = remoteness(params, snapshots.params[~fold.held_out])
            for point, true, distance in zip(params, snapshots.values[fold.held_out], distances, strict=True):
                field = fold.predictor(point[None])[0]
                feature = feature_nodes(true)
                nodes = random.choice(np.flatnonzero(feature | feature_nodes(field)), _NODES_A_SNAPSHOT)
                terms.append(_variance_terms(fold.predictor, point, field, scale)[nodes].reshape(-1, 4))
                squares.append(np.square((field - true)[nodes] / (scale * distance)).ravel())
                inside.append(np.repeat(feature[nodes], true.shape[1]))
        all_terms, all_squares = np.concatenate(terms), np.concatenate(squares)
        weights = _likeliest_weights(all_terms, all_squares)
        ratios = (all_squares / (all_terms @ weights))[np.concatenate(inside)]
        return cls(weights * np.quantile(ratios, 0.9) / _NORMAL_90**2, scale, snapshots.params)

    def __call__(self, predictor: Predictor, params: Floats, fields: Floats) -> Floats:
        """Standard deviations (M, n, C) of the `fields` that `predictor` gave at `params`."""
        deviations = np.empty_like(fields)
        for index, distance in enumerate(remoteness(params, self.training)):
            terms = _variance_terms(predictor, params[index], fields[index], self.scale)
            deviations[index] = self.scale * distance * np.sqrt(terms @ self.weights)
        return deviations


def _likeliest_weights(terms: Floats, squares: Floats) -> Floats:
    """Non-negative weights under which errors with these squares are likeliest, by multiplicative updates."""
    weights = (squares.mean() + 1e-30) / (terms.mean(axis=0) + 1e-30)
    for _ in range(30):
        variance = terms @ weights
        weights *= np.sqrt(((squares / variance**2) @ terms + 1e-30) / (1 / variance @ terms + 1e-30))
    return weights
