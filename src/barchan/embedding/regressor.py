"""Predicting a number from a measure in linearised transport space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from barchan.embedding.methods import REGRESSOR_NAMES
from barchan.embedding.supervised import SWEEP_KEYS, SupervisedEstimator, checked_methods
from barchan.geometry.collection import Samples
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError
from barchan.storage import stored

# One for each fold of the cross-validation.
_FEWEST_SAMPLES = 5


@stored("transport_regressor", SWEEP_KEYS + "regressors")
@dataclass(eq=False, repr=False)
class TransportRegressor(RegressorMixin, SupervisedEstimator):
    """Sweep kappa for ridge, nearest-neighbour and kernel regression on linearised transport; keep the best.

    Settings and winner are chosen by cross-validation within the training samples, for R². X is as for
    `LinearEmbedding`, and y has one number for each sample.

    Parameters
    ----------
    regressors : list of "ridge", "neighbours" and "kernel"
    kappas, mirror, period
        As for `TransportClassifier`.
    reference, grid, n_points, unit_mass, align, signed, n_jobs, random_state
        As for `LinearEmbedding`.

    Attributes
    ----------
    results_ : list of dicts
        For each kappa and regressor: `kappa`, `regressor`, its `settings` and `validation` score, and with a
        test set its `r2`, `rmse` and `mae` there.
    best_index_ : int
        The winner's place in `results_`.
    embedding_ : LinearEmbedding
        The winner's embedding.

    Examples
    --------
    >>> clouds = [bc.Measure([[x, 0], [x, 1]]) for x in range(8)]
    >>> model = bc.TransportRegressor([np.inf]).fit(clouds, 10 * np.arange(8))
    >>> model.predict([bc.Measure([[2.5, 0], [2.5, 1]])]).round(2).tolist()
    [25.0]
    """

    regressors: Sequence[str] = REGRESSOR_NAMES

    def fit(
        self, X: Samples, y: ArrayLike, *, X_test: Samples | None = None, y_test: ArrayLike | None = None
    ) -> Self:
        """Run the sweep. A test set adds each candidate's figures to `results_`, and affects no choice."""
        names = checked_methods(self.regressors, REGRESSOR_NAMES, "regressors")
        samples = self._prepared(X, reset=True)
        targets = _checked_targets(y, len(samples), "y")
        if len(samples) < _FEWEST_SAMPLES:
            raise InputError(
                f"Validation takes {_FEWEST_SAMPLES} training samples, but n_samples={len(samples)}."
            )
        tests = [] if X_test is None else self._prepared(X_test)
        truth = _checked_targets(y_test if tests else None, len(tests), "y_test")
        self._sweep(samples, targets, ("regressor", names), tests, partial(errors, truth))
        return self

    def predict(self, X: Samples) -> Floats:
        """(k,) the target of each of k samples, in the units of y."""
        return self._outputs(X)

    def evaluate(self, X: Samples, y: ArrayLike) -> dict[str, float]:
        """`r2`, and the root mean square and mean absolute errors `rmse` and `mae`, on known targets."""
        predicted = self.predict(X)
        return errors(_checked_targets(y, len(predicted), "y"), predicted)


def errors(truth: Floats, predicted: Floats) -> dict[str, float]:
    """The figures of `TransportRegressor.evaluate`. R² is NaN if the true values are all equal."""
    squared = float(np.mean((predicted - truth) ** 2))
    r2 = 1 - squared / float(truth.var()) if np.ptp(truth) else np.nan
    return {"r2": r2, "rmse": squared**0.5, "mae": float(np.mean(np.abs(predicted - truth)))}


def _checked_targets(y: ArrayLike | None, count: int, name: str) -> Floats:
    targets = finite_array([] if y is None else y, name)
    if targets.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{name} must hold one number for each of {count} samples, not shape {targets.shape}."
        )
    return targets.ravel()
