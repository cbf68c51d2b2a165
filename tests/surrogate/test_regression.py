import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern

from barchan.surrogate.covariance import GAUSSIAN, LOG_NOISE, MATERN_3_2, MATERN_5_2, default_prior
from barchan.surrogate.evidence import choose_prior, surprise
from barchan.surrogate.regression import Regression

KERNELS = {MATERN_3_2: Matern(0.5, nu=1.5), MATERN_5_2: Matern(0.5, nu=2.5), GAUSSIAN: RBF(0.5)}


@pytest.mark.parametrize("family", KERNELS)
def test_regression_agrees_with_scikit_learn(family, rng):
    params, values, queries = rng.random((20, 3)), rng.normal(size=(20, 2)), rng.random((5, 3))
    prior, mean = default_prior(3, np.log(0.5), family), values.mean(axis=0)
    oracle = GaussianProcessRegressor(
        KERNELS[family] + DotProduct(1), alpha=np.exp(prior[LOG_NOISE]), optimizer=None
    )
    expected = oracle.fit(params - 0.5, values - mean).predict(queries - 0.5) + mean
    np.testing.assert_allclose(Regression.fit(params, [values], [prior])(queries), expected, atol=1e-7)


@pytest.mark.parametrize("family", KERNELS)
def test_the_gradient_of_the_evidence(family, rng):
    points, values = rng.random((15, 2)), rng.normal(size=(15, 3))
    free, arguments = np.array([-0.5, 0.2, 0.7, -0.4, 0.3, -4.0]), (family, points, values @ values.T)
    numerical = approx_fprime(free, lambda at: surprise(at, *arguments)[0], 1e-7)
    np.testing.assert_allclose(surprise(free, *arguments)[1], numerical, atol=1e-5)


def test_a_parameter_without_effect_gets_a_long_length(rng):
    points = rng.random((30, 2))
    values = np.sin(6 * points[:, :1])
    prior = choose_prior(points, values - values.mean())
    assert prior[1] > prior[0] + 3
