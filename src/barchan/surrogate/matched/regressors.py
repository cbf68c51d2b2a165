"""Keeping scikit-learn regressors in a model file, as their settings and the data to refit them to."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.storage import stored

# A model file can name no class but these. None of them reads a file or calls what its settings name.
_ALLOWED = {
    "ensemble": "ExtraTreesRegressor GradientBoostingRegressor HistGradientBoostingRegressor "
    "RandomForestRegressor",
    "gaussian_process": "GaussianProcessRegressor",
    "gaussian_process.kernels": "ConstantKernel DotProduct Exponentiation ExpSineSquared Matern Product "
    "RationalQuadratic RBF Sum WhiteKernel",
    "kernel_ridge": "KernelRidge",
    "linear_model": "ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lasso LassoCV "
    "LinearRegression Ridge RidgeCV",
    "neighbors": "KNeighborsRegressor",
    "neural_network": "MLPRegressor",
    "pipeline": "Pipeline",
    "preprocessing": "MinMaxScaler PolynomialFeatures SplineTransformer StandardScaler",
    "svm": "LinearSVR NuSVR SVR",
    "tree": "DecisionTreeRegressor",
}
_MODULES = {name: f"sklearn.{module}" for module, names in _ALLOWED.items() for name in names.split()}


@stored("estimator_spec", "name settings")
@dataclass(frozen=True, eq=False)
class EstimatorSpec:
    """An unfitted scikit-learn object, as the name of its class and its settings."""

    name: str
    settings: dict[str, Any]

    def __post_init__(self) -> None:
        # A pipeline with a cache would unpickle what it finds in that folder.
        if self.name not in _MODULES or self.settings.get("memory") is not None:
            raise InputError(
                f"A model file holds no code, so it cannot hold this {self.name}. It can hold SparsePGD, "
                f"and these from scikit-learn, with no cache: {', '.join(_MODULES)}."
            )


def describe(value: Any) -> Any:
    """`value` with an EstimatorSpec for each scikit-learn object in it. Refuses what cannot be stored."""
    if isinstance(value, list | tuple):
        return type(value)(map(describe, value))
    if not hasattr(value, "get_params") or type(value).__module__.startswith("barchan."):
        return value
    name = type(value).__name__
    known = name in _MODULES and type(value) is _class(name)
    settings = {key: describe(item) for key, item in value.get_params(deep=False).items()}
    return EstimatorSpec(name if known else f"{type(value).__module__}.{name}", settings)


def build(value: Any) -> Any:
    """Undo `describe`."""
    if isinstance(value, list | tuple):
        return type(value)(map(build, value))
    if not isinstance(value, EstimatorSpec):
        return value
    return _class(value.name)(**{key: build(item) for key, item in value.settings.items()})


def _class(name: str) -> type:
    return getattr(import_module(_MODULES[name]), name)


@stored("refitted_regressor", "regressor params targets random_state")
@dataclass(frozen=True, eq=False)
class Refitted:
    """A copy of `regressor` for each column of `targets` (P, D), fitted to `params` (P, Q) on first use."""

    regressor: Any
    params: Floats
    targets: Floats
    random_state: int

    @cached_property
    def _fitted(self) -> list[Any]:
        template = clone(build(self.regressor))
        # Left unseeded, a regressor would come back from its file as another model.
        unseeded = [key for key, seed in template.get_params().items() if _is_seed(key) and seed is None]
        template.set_params(**dict.fromkeys(unseeded, self.random_state))
        columns = ((self.targets - self.targets.mean(axis=0)) / self._scales).T
        with threadpool_limits(1):
            return [clone(template).fit(self.params, column) for column in columns]

    @cached_property
    def _scales(self) -> Floats:
        """Regressors' defaults suit targets of order one."""
        deviations = self.targets.std(axis=0)
        return np.where(deviations > 0, deviations, 1)

    def __call__(self, params: Floats) -> Floats:
        """The values (M, D) at `params` (M, Q)."""
        standard = np.column_stack([regressor.predict(params) for regressor in self._fitted])
        return self.targets.mean(axis=0) + self._scales * standard

    def formula(self, point: Floats) -> Floats:
        """The values (D,) at one `point` (Q,), for export, if the regressor is linear."""
        origin, *steps = self(np.eye(len(point) + 1, len(point), -1))
        slopes = np.array(steps) - origin
        linear = all(hasattr(regressor, "coef_") for regressor in self._fitted)
        if not linear or (abs(origin + self.params @ slopes - self(self.params)) > 1e-6 * self._scales).any():
            raise InputError(
                f"Of scikit-learn's regressors only the linear ones export, and this model has a "
                f"{type(self._fitted[0]).__name__}. Fit it with the default regressor."
            )
        return origin + point @ slopes


def _is_seed(setting: str) -> bool:
    return setting.rpartition("__")[2] == "random_state"
