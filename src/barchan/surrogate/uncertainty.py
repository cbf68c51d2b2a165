"""Error bars for any predictor, calibrated on held-out runs.

The variance at a node is a sum of four terms: the squared departure from the background, the squared
change under a nudge of the parameters, the field's mean square, and a constant. Each has a part that is
always there, and a part that grows with the distance from the training runs. The held-out errors weigh
these eight, and set the overall scale.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.storage import storable
from barchan.surrogate.covariance import LOG_TREND, bend, covariances, default_prior, gram
from barchan.surrogate.snapshots import Snapshots, background_level, feature_nodes
from barchan.surrogate.validation import Fold, Predictor

_NUDGE = 0.05
_NORMAL_90 = 1.6448536269514722
_NODES_IN_ALL = 20_000
_FREEDOM = 4.0
_LOG_LENGTH = 0.5
_QUANTILE = 0.9
_USE_PRIOR = 2
_KEEP = 1.0
_POWER = 1.0
_BOX = 0
_FAM = 1


class _Remoteness:
    """The variance of a generic Gaussian process, given runs at `training` (P, Q)."""

    def __init__(self, training: Floats, prior: Floats) -> None:
        self._prior = prior
        self._sites = bend(training, prior)
        self._whitening = np.linalg.inv(np.linalg.cholesky(gram(training, prior))).T

    def __call__(self, params: Floats) -> Floats:
        queries = bend(params, self._prior)
        explained = covariances(queries, self._sites, self._prior) @ self._whitening
        return (
            np.maximum(
                1
                + np.exp(self._prior[LOG_TREND]) * (1 + np.square(queries).sum(axis=0))
                - np.square(explained).sum(axis=1),
                0,
            )
            ** _POWER
        )


def _variance_terms(predictor: Predictor, point: Floats, field: Floats, scale: float) -> list[Floats]:
    departure = np.square((field - background_level(field)) / scale).sum(axis=1, keepdims=True)
    change = np.zeros_like(field)
    for nudge in _NUDGE * np.vstack([np.eye(len(point)), -np.eye(len(point))]):
        change += np.square((predictor((point + nudge)[None])[0] - field) / scale)
    return np.broadcast_arrays(departure, change, departure.mean(), 1.0)


@storable
@dataclass(frozen=True, eq=False)
class ErrorBars:
    """The weights (2, 4) of the variance's terms, for a field of size `scale` trained at `training` (P, Q)."""

    weights: Floats
    scale: float
    training: Floats
    prior: Floats

    @classmethod
    def calibrate(cls, folds: list[Fold], snapshots: Snapshots, prior: Floats) -> "ErrorBars":
        """Make a nominal 90% band cover 90% of the held-out values where the feature is."""
        scale = float(np.ptp(snapshots.values)) or 1.0
        q = snapshots.params.shape[1]
        lengths = prior[:q]
        if _USE_PRIOR < 2:
            prior = default_prior(q, _LOG_LENGTH, _FAM)
            prior[:q] += _USE_PRIOR * np.clip(lengths - np.median(lengths), -1, 1)
        random, count = np.random.default_rng(0), _NODES_IN_ALL // sum(fold.held_out.sum() for fold in folds)
        terms, squares, inside = [], [], []
        for fold in folds:
            rows = np.flatnonzero(fold.held_out)
            rows = np.append(rows, random.choice(np.flatnonzero(~fold.held_out), len(rows)))
            params = snapshots.params[rows]
            distances = _Remoteness(snapshots.params[~fold.held_out], prior)(params)
            for point, true, distance, held in zip(
                params, snapshots.values[rows], distances, fold.held_out[rows], strict=True
            ):
                field, feature = fold.predictor(point[None])[0], feature_nodes(true)
                nodes = random.choice(np.flatnonzero(feature | feature_nodes(field)), count)
                local = np.column_stack(
                    [term[nodes].ravel() for term in _variance_terms(fold.predictor, point, field, scale)]
                )
                terms.append(np.hstack([local, distance * local]))
                squares.append(np.square((field - true)[nodes] / scale).ravel())
                inside.append(np.repeat(feature[nodes], true.shape[1]) & held)
        all_terms, all_squares = np.concatenate(terms), np.concatenate(squares) + 1e-24
        weights = _likeliest_weights(all_terms, all_squares)
        ratios = (all_squares / (all_terms @ weights))[np.concatenate(inside)]
        weights *= np.quantile(ratios, _QUANTILE) / _NORMAL_90**2
        return cls(weights.reshape(2, -1), scale, snapshots.params, prior)

    @cached_property
    def _remoteness(self) -> _Remoteness:
        return _Remoteness(self.training, self.prior)

    def __call__(self, predictor: Predictor, params: Floats, fields: Floats) -> Floats:
        """Standard deviations (M, n, C) of the `fields` that `predictor` gave at `params`."""
        deviations = np.empty_like(fields)
        for index, distance in enumerate(self._remoteness(params)):
            terms = _variance_terms(predictor, params[index], fields[index], self.scale)
            deviations[index] = self.scale * np.sqrt(
                sum(map(np.multiply, [1, distance] @ self.weights, terms))
            )
        return deviations


def _likeliest_weights(terms: Floats, squares: Floats) -> Floats:
    """Non-negative weights under which heavy-tailed errors with these squares are likeliest."""
    weights = squares.mean() / (terms.mean(axis=0) + 1e-30)
    for _ in range(60):
        variance = terms @ weights
        tamed = squares * (_FREEDOM + 1) / (_FREEDOM + squares / variance)
        weights *= (tamed / variance**2) @ terms / (1 / variance @ terms + 1e-300)
    return weights
