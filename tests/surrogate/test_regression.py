import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern

from barchan.surrogate.gaussian_process import (
    GAUSSIAN,
    MATERN_3_2,
    MATERN_5_2,
    GaussianProcess,
    Hyperparameters,
    Regression,
    fit_hyperparameters,
)
from barchan.surrogate.gaussian_process.likelihood import negative_log_posterior

KERNELS = {MATERN_3_2: Matern(0.5, nu=1.5), MATERN_5_2: Matern(0.5, nu=2.5), GAUSSIAN: RBF(0.5)}


@pytest.mark.parametrize("family", KERNELS)
def test_regression_agrees_with_scikit_learn(family, rng):
    params, values, queries = rng.random((20, 3)), rng.normal(size=(20, 2)), rng.random((5, 3))
    prior, mean = Hyperparameters.isotropic(3, np.log(0.5), family), values.mean(axis=0)
    oracle = GaussianProcessRegressor(
        KERNELS[family] + DotProduct(1), alpha=np.exp(prior.log_noise), optimizer=None
    )
    expected, std = oracle.fit(params - 0.5, values - mean).predict(queries - 0.5, return_std=True)
    regression = Regression.fit(params, [values], prior.packed()[None])
    np.testing.assert_allclose(regression(queries), expected + mean, atol=1e-7)
    np.testing.assert_allclose(GaussianProcess(params, prior).variance(queries), std[:, 0] ** 2, atol=1e-9)


@pytest.mark.parametrize("family", KERNELS)
def test_the_gradient_of_the_evidence(family, rng):
    points, values = rng.random((15, 2)), rng.normal(size=(15, 3))
    free, arguments = np.array([-0.5, 0.2, 0.7, -0.4, 0.3, -4.0]), (family, points, values @ values.T)
    numerical = approx_fprime(free, lambda at: negative_log_posterior(at, *arguments)[0], 1e-7)
    np.testing.assert_allclose(negative_log_posterior(free, *arguments)[1], numerical, atol=1e-5)


def test_a_parameter_without_effect_gets_a_long_length(rng):
    points = rng.random((30, 2))
    values = np.sin(6 * points[:, :1])
    lengths = fit_hyperparameters(points, values - values.mean())[0].log_lengths
    assert lengths[1] > lengths[0] + 3
