"""Sparse proper generalised decomposition as a scikit-learn regressor (appendix B)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from barchan.runtime.arrays import Booleans, Floats, checked_count
from barchan.runtime.errors import InputError
from barchan.storage import stored
from barchan.surrogate.matched.enrichment import Enrichment, Strategy
from barchan.surrogate.matched.separated import Expansion, chebyshev, sum_of_modes
from barchan.surrogate.parameters import find_runs
from barchan.surrogate.validation import held_out_masks

_FEWEST_TO_VALIDATE = 8
_PLENTY_A_VARIABLE = 15
_HIGHEST_DEGREE = 16
_LIGHT_PENALTY = 0.1
_CAUTIOUS = Strategy(l1=0.02, l2=1.0, tol=5e-4, starts=2, patience=2)
# Under light penalties an alternation crawls for a long while before it finds the answer.
_BOLD = Strategy(l1=0.0, l2=1e-4, tol=2e-4, starts=4, patience=3)
_INTERPOLATING = Strategy(l1=0.0, l2=0.001, tol=1e-4, starts=2, patience=2)


@stored(
    "sparse_pgd",
    "degree rank l1 l2 fit_intercept random_state expansion_ rank_ degree_ output_shape_ n_features_in_ "
    "feature_names_in_",
)
class SparsePGD(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Regression by a short sum of products of one-dimensional Chebyshev polynomials.

    Modes are added greedily, each fitted to the residual by alternating directions; the same
    alternation then updates all of them together. Each output is fitted on its own.

    Parameters
    ----------
    degree, rank : int, optional
        The polynomials' degree (the paper's L, less one) and the number of modes (its M). Unless
        given, they grow for as long as the cross-validated error falls. Fewer than 8 samples are
        too few to hold any out, and are interpolated.
    l1, l2 : float, optional
        Penalties on the coefficients, heavier at higher degrees. They are relative to the residual,
        so they have no units and do not bias an exact fit. By default they are 0.02 and 1; with 15
        samples a variable or more, 0 and 0.0001 are tried too, and validation decides.
    fit_intercept : bool
        Fit a constant beside the modes.
    random_state : int

    Attributes
    ----------
    degree_, rank_ : array of shape (n_outputs,)
    expansion_ : Expansion
        The coefficients. Calling it predicts without scikit-learn's checks, in a few microseconds.

    Examples
    --------
    >>> from barchan.surrogate.matched import SparsePGD
    >>> X = np.random.default_rng(0).random((40, 3))
    >>> regressor = SparsePGD().fit(X, (1 + X[:, 0] ** 2) * (2 - X[:, 1]))
    >>> regressor.predict([[0.5, 0.5, 0.5]]).round(4).tolist()
    [1.875]
    """

    def __init__(
        self,
        degree: int | None = None,
        rank: int | None = None,
        *,
        l1: float | None = None,
        l2: float | None = None,
        fit_intercept: bool = True,
        random_state: int = 0,
    ) -> None:
        self.degree = degree
        self.rank = rank
        self.l1 = l1
        self.l2 = l2
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to samples `X` (n, Q) and targets `y` (n,) or (n, D)."""
        for name in ("degree", "rank"):
            if getattr(self, name) is not None:
                checked_count(getattr(self, name), name, 1)
        params, targets = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        params, (count, n_variables) = np.array(params, order="C"), params.shape
        middle, radius = (params.max(axis=0) + params.min(axis=0)) / 2, np.ptp(params, axis=0) / 2
        radius[radius == 0] = np.inf
        splits = [np.ones(count, dtype=bool), *(~held_out for held_out in self._folds(params))]
        degree = self.degree or (None if splits[1:] else max(round(count ** (1 / n_variables)) - 1, 1))
        basis = chebyshev(params, middle, radius, (degree or _HIGHEST_DEGREE) + 1)
        bases = [np.ascontiguousarray(basis[..., rows]) for rows in splits]
        columns = targets.reshape(count, -1).T.astype(np.float64)
        intercepts, factors = zip(*(self._fit_output(c, splits, bases, degree) for c in columns), strict=True)
        self.rank_, _, sizes = np.transpose([each.shape for each in factors])
        padded = np.zeros((len(factors), self.rank_.max(), n_variables, sizes.max()))
        for slot, each in zip(padded, factors, strict=True):
            slot[: len(each), :, : each.shape[2]] = each
        self.expansion_ = Expansion(middle, radius, np.array(intercepts), padded)
        self.degree_, self.output_shape_ = sizes - 1, targets.shape[1:]
        return self

    def _fit_output(
        self, values: Floats, splits: list[Booleans], bases: list[Floats], degree: int | None
    ) -> tuple[float, Floats]:
        centered, rng = bool(self.fit_intercept), np.random.default_rng(self.random_state)
        offset = values.mean() * centered
        # Rounding errors in a constant are nothing to fit.
        scale = max(np.sqrt(np.mean(np.square(values - offset))), 1e-9 * abs(offset)) or 1.0
        target = (values - offset) / scale
        trials = [
            Enrichment(target, splits, bases, self.rank, degree, centered, strategy, rng).run()
            for strategy in self._strategies(len(values))
        ]
        factors = min(trials, key=lambda trial: trial.error).factors[0]
        intercept = np.mean(target - sum_of_modes(bases[0], factors)) * centered
        factors[:, 0] *= scale
        return offset + scale * intercept, factors

    def _strategies(self, count: int) -> list[Strategy]:
        penalties = {"l1": self.l1, "l2": self.l2}
        given: dict[str, Any] = {name: float(value) for name, value in penalties.items() if value is not None}
        if not all(0 <= value < np.inf for value in given.values()):
            raise InputError(f"l1 and l2 must be zero or positive, not {self.l1} and {self.l2}.")
        if count < _FEWEST_TO_VALIDATE:
            strategies = [_INTERPOLATING]
        elif self.l2 is not None:
            strategies = [_CAUTIOUS if self.l2 >= _LIGHT_PENALTY else _BOLD]
        else:
            strategies = [_CAUTIOUS, _BOLD][: 1 + (count >= _PLENTY_A_VARIABLE * self.n_features_in_)]
        return [strategy._replace(**given) for strategy in strategies]

    def _folds(self, params: Floats) -> list[Booleans]:
        """Hold out whole runs, if there are enough, since a run's other times would give its samples away."""
        if len(params) < _FEWEST_TO_VALIDATE:
            return []
        runs = find_runs(params)
        runs = runs if runs.max() + 1 >= _FEWEST_TO_VALIDATE else np.arange(len(params))
        return held_out_masks(np.random.default_rng(self.random_state).permutation(runs.max() + 1)[runs])

    def predict(self, X: ArrayLike) -> Floats:
        """The targets (n,) or (n, D) at `X` (n, Q)."""
        check_is_fitted(self)
        params = np.array(validate_data(self, X, dtype=np.float64, reset=False), order="C")
        return self.expansion_(params).reshape(-1, *self.output_shape_)
