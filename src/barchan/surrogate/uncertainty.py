"""Error bars for any online model, calibrated on held-out runs and times.

A band's half-width is the product of three factors. The snapshot's expected error grows with the distance
from the training runs. A local shape says where in the field that error falls. A quantile of the held-out
errors makes each level come true. All but the first are functions of a node's own values, so a probe needs
no other nodes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from barchan.runtime.arrays import Booleans, Floats, Integers, round_to_24_bits
from barchan.storage import stored
from barchan.surrogate.constraints import without_totals
from barchan.surrogate.expected_error import ExpectedError, ripple
from barchan.surrogate.gaussian_process import Regression
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.selection import Trial
from barchan.surrogate.snapshots import feature_nodes
from barchan.surrogate.spacing import Spacing, Support
from barchan.surrogate.validation import FITTED, Fold, Validation

# The levels at which bands are calibrated, and the groups of nodes, from quiet to busy, that have their own.
_LEVELS = np.array([0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])
_GROUPS = 4
# The step, as a share of each range, whose effect shows where a field is sensitive.
_NUDGE = 0.05
# Calibration draws this many nodes in all, from at most this many snapshots of each fold.
_SAMPLED_NODES, _SAMPLED_ROWS = 30_000, 16
# Quantiles from R runs are unsure, which widens the bands by this over R, as for Student's t.
_FEW_RUNS = 2.4
# Errors have heavy tails, like Student's t with this many degrees of freedom.
_FREEDOM = 4.0
# No model is surer than single precision.
_LEAST_ERROR = 1e-7

# From parameters (M, Q), the means there (M, n, C) and a level: the bands' half-widths (M, n, C).
HalfWidths = Callable[[Floats, Floats, float], Floats]


def normal_quantile(level: float | Floats) -> Floats:
    """How many standard deviations a normal band of that level reaches to each side."""
    return ndtri((1 + level) / 2)


@stored("error_bars", "expected spacing support log_size background span weights activities quantiles ripple")
@dataclass(frozen=True, eq=False)
class ErrorBars:
    """Calibrated bands.

    Attributes
    ----------
    expected, spacing, support
        The relative error of a snapshot at some distances, those distances, and where they can be trusted.
    log_size : Regression
        The logarithm of a snapshot's variation, over `span`.
    background, span : array of shape (C,), and float
        The field's most common value, and the range of its training values.
    weights : array of shape (3,)
        The squared shape is their sum with `_shape_terms`.
    activities, quantiles : arrays of shape (G,) and (G, L)
        For each group of nodes: its log shape, and its errors' quantiles in units of the first two factors.
    ripple : float
        The relative error between nodes, which follows the field's departure from its background.
    """

    expected: ExpectedError
    spacing: Spacing
    support: Support
    log_size: Regression
    background: Floats
    span: float
    weights: Floats
    activities: Floats
    quantiles: Floats
    ripple: float = 0.0

    @classmethod
    def calibrate(cls, final: Fold, trial: Trial, validation: Validation) -> "ErrorBars":
        """Fit to the errors of the `trial`'s folds, and of its `final` model on its own snapshots."""
        sample, folds = validation.sample, trial.folds
        span, rows = float(np.ptp(sample.values)) or 1.0, sample.thinned_rows(300)
        logs = round_to_24_bits(np.log(validation.sizes[rows, None] / span))
        log_size, in_folds = Regression.fit(sample.params[rows], [logs]), ExpectedError.of(folds, validation)
        hidden = ripple(final.model, validation)
        expected = in_folds.of_final(final.floor, trial.optimism, hidden)
        count = _SAMPLED_NODES // len(folds)
        cases = [
            _sample_errors(fold, fold.split.kinds != FITTED, in_folds.in_fold(fold), count, validation)
            for fold in folds
        ]
        terms, errors = map(np.concatenate, zip(*cases, strict=True))
        weights = _likeliest_weights(terms, errors**2)
        shapes = np.sqrt(terms @ weights)
        marks = np.quantile(shapes, np.arange(1, 2 * _GROUPS) / (2 * _GROUPS))
        activities, edges = np.log(marks[::2]), marks[1::2]
        # Where the final model misses its own snapshots by more, those errors will not go away either.
        typical = np.full(len(final.errors), expected.mean(validation))
        own_terms, own_errors = _sample_errors(final, final.split.kinds == FITTED, typical, count, validation)
        quantiles = np.maximum(
            _quantiles(shapes, errors, edges) * (1 + _FEW_RUNS / len(np.unique(sample.runs))),
            _quantiles(np.sqrt(own_terms @ weights), own_errors, edges),
        )
        geometry = validation.spacing, validation.support
        return cls(expected, *geometry, log_size, sample.level, span, weights, activities, quantiles, hidden)

    def on(self, model: OnlineModel, nodes: Integers | None = None) -> HalfWidths:
        """The bands of `model`, on some of its nodes or on all."""
        model = without_totals(model)
        return partial(self.half_widths, model if nodes is None else model.at(nodes))

    def half_widths(
        self, model: OnlineModel, params: Floats, means: Floats, level: float, errors: Floats | None = None
    ) -> Floats:
        """As `HalfWidths`. A fold's model comes with the `errors` (M,) that are expected of it."""
        errors = self.expected(self.spacing.distances(params)) if errors is None else errors
        sizes = self.span * np.exp(np.minimum(self.log_size(params), 0))[:, :, None]
        terms = _shape_terms(model, params, means, self.background, sizes)
        shapes = np.sqrt(sum(map(np.multiply, self.weights, terms)))
        reach, known = normal_quantile(level), normal_quantile(_LEVELS)
        factors = [reach * np.interp(reach, known, row / known) for row in self.quantiles]
        widths = np.interp(np.log(shapes), self.activities, factors) * shapes
        widths *= sizes * np.maximum(errors, _LEAST_ERROR)[:, None, None]
        if self.ripple:
            # The ripple is a mean over queries, and half as large again midway between cells.
            widths = np.hypot(widths, 1.5 * reach * self.ripple * (means - self.background))
        # Beyond the runs' reach no fold has tested anything, and by half as far again the value may be any.
        untested = np.clip(2 * (self.support.remoteness(params) - 1), 0, 1)
        unknown = untested * self.span * reach / normal_quantile(0.9)
        return np.hypot(widths, unknown[:, None, None]) if unknown.any() else widths


def _shape_terms(
    model: OnlineModel, params: Floats, means: Floats, background: Floats, sizes: Floats
) -> tuple[Floats, Floats, Floats]:
    """Over `sizes`: the squared change under nudges, the squared departure from `background`, and 1."""
    return (
        squared_change(model, params, means) / sizes**2,
        np.square((means - background) / sizes),
        np.ones(1),
    )


def squared_change(model: OnlineModel, params: Floats, means: Floats) -> Floats:
    """(M, n, C) the sum of the squared changes from `means` as each parameter is nudged up and down."""
    change = np.zeros_like(means)
    for nudge in _NUDGE * np.vstack([np.eye(params.shape[1]), -np.eye(params.shape[1])]):
        moved = model(params + nudge)
        moved -= means
        change += np.square(moved, out=moved)
    return change


def _quantiles(shapes: Floats, errors: Floats, edges: Floats) -> Floats:
    """(G, L) of `errors` over `shapes`, in each group of shapes between `edges`; zero if it has too few."""
    ends, ratios = np.concatenate([[0], edges, [np.inf]]), errors / shapes
    groups = (ratios[(low <= shapes) & (shapes <= high)] for low, high in pairwise(ends))
    return np.array([np.quantile(group, _LEVELS) if len(group) > 20 else 0 * _LEVELS for group in groups])


def _sample_errors(
    fold: Fold, chosen: Booleans, expected: Floats, count: int, validation: Validation
) -> tuple[Floats, Floats]:
    """The shape's terms, and the error over the `expected` one, at about `count` values of `chosen` rows.

    Half of the values lie on features.
    """
    rng, sample, parts = np.random.default_rng(0), validation.sample, []
    picks = rng.permutation(np.flatnonzero(chosen))[:_SAMPLED_ROWS]
    count = count // (2 * len(picks) * sample.values.shape[2]) + 1
    for row, error in zip(fold.split.rows[picks], np.maximum(expected[picks], _LEAST_ERROR), strict=True):
        point, true, size = sample.params[[row]], sample.values[row], validation.sizes[row]
        mean = fold.model(point)[0]
        near = np.flatnonzero(feature_nodes(true) | feature_nodes(mean))
        nodes, slots = np.unique([rng.choice(near, count), rng.choice(len(true), count)], return_inverse=True)
        terms = _shape_terms(fold.model.at(nodes), point, mean[None, nodes], sample.level, size)
        columns = np.broadcast_arrays(*terms, abs(mean[nodes] - true[nodes]) / (size * error) + 1e-6)
        parts.append(np.stack(columns, axis=-1)[0, slots].reshape(-1, len(columns)))
    table = np.concatenate(parts)
    return table[:, :-1], table[:, -1]


def _likeliest_weights(terms: Floats, squares: Floats) -> Floats:
    """The positive weights on `terms` (S, T) that make the variance under which `squares` are likeliest."""
    sizes = terms.mean(axis=0) + 1e-12
    terms, weights = terms / sizes, np.full(len(sizes), squares.mean())
    for _ in range(40):
        variance = terms @ weights
        ratios = squares / variance
        robust_ratios = ratios * (_FREEDOM + 1) / (_FREEDOM + ratios)
        weights *= (robust_ratios / variance) @ terms / (1 / variance @ terms + 1e-300)
    return weights / sizes + 1e-30
