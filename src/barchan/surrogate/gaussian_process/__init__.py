"""The Gaussian process over the parameters that serves regression, the particles, error bars and design."""

from barchan.surrogate.gaussian_process.covariance import (
    GAUSSIAN,
    MATERN_3_2,
    MATERN_5_2,
    QUADRATIC,
    Hyperparameters,
)
from barchan.surrogate.gaussian_process.likelihood import FAMILIES, fit_hyperparameters, fit_quadratic
from barchan.surrogate.gaussian_process.process import GaussianProcess
from barchan.surrogate.gaussian_process.regression import Regression

__all__ = [
    "FAMILIES",
    "GAUSSIAN",
    "MATERN_3_2",
    "MATERN_5_2",
    "QUADRATIC",
    "GaussianProcess",
    "Hyperparameters",
    "Regression",
    "fit_hyperparameters",
    "fit_quadratic",
]
