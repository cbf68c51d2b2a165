import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import barchan as bc
from barchan.surrogate.matched import SparsePGD


def rank_two(x):
    waves = np.sin(x + np.arange(1, 7) / 4).prod(axis=1)
    return waves + np.exp(x[:, 0] - x[:, 1] / 2) * x[:, 2] * (1 - x[:, 3] ** 2) / (2 + x[:, 4]) * np.cos(
        x[:, 5]
    )


def relative_error(regressor, function, points):
    return np.linalg.norm(regressor.predict(points) - function(points)) / np.linalg.norm(function(points))


@pytest.mark.parametrize("settings", [{}, {"rank": 2, "degree": 6}])
def test_recovers_a_rank_two_function_of_six_variables_from_200_samples(settings, rng):
    x = rng.random((200, 6))
    regressor = SparsePGD(**settings).fit(x, rank_two(x))
    assert relative_error(regressor, rank_two, rng.random((1000, 6))) < 1e-3


@pytest.mark.parametrize("factor", [lambda x: 1 + x / 2, lambda x: x], ids=["positive", "odd"])
def test_an_even_mode_is_found_beside_another(factor, rng):
    def function(x):
        return np.cos(x).prod(axis=1) + factor(x).prod(axis=1) / 2

    for x in rng.uniform(-1, 1, (3, 200, 6)):
        assert relative_error(SparsePGD().fit(x, function(x)), function, rng.uniform(-1, 1, (500, 6))) < 1e-4


def test_each_output_gets_its_own_degree_and_rank(rng):
    x = rng.uniform([100, -1e-3], [300, 1e-3], (60, 2))
    y = np.column_stack([np.full(60, 7.0), x[:, 0] ** 3 * (1 + 500 * x[:, 1]), rng.normal(size=60)])
    regressor = SparsePGD().fit(x, y)
    assert regressor.rank_.tolist() == [0, 1, 0]
    assert regressor.degree_[1] == 3
    assert regressor.predict([[200, 0]])[0] == pytest.approx([7, 8e6, y[:, 2].mean()], rel=1e-5)


def test_a_few_samples_are_interpolated(rng):
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    values = rng.normal(size=(4, 20))
    predicted = SparsePGD().fit(corners, values).predict([*corners, [0.5, 0.5]])
    assert predicted == pytest.approx(np.vstack([values, values.mean(axis=0)]), abs=1e-4)
    assert SparsePGD().fit([[0], [1], [3]], [0, 1, 9]).predict([[2]]) == pytest.approx(4, abs=1e-4)


def test_l1_zeroes_idle_variables_and_l2_shrinks(rng):
    x = rng.random((50, 4))
    y = x[:, 0] + rng.normal(0, 0.05, 50)
    sparse, dense, shrunk = (
        SparsePGD(3, 1, l1=l1, l2=l2).fit(x, y) for l1, l2 in ((0.8, 0.1), (0, 0.1), (0, 30))
    )
    assert not sparse.expansion_.factors[0, 0, 1:, 1:].any()
    assert dense.expansion_.factors[0, 0, 1:, 1:].all()
    assert shrunk.predict(x).std() < 0.9 * dense.predict(x).std()


def test_without_an_intercept_the_modes_carry_the_constant(rng):
    x = rng.random((30, 2))
    regressor = SparsePGD(1, 1, fit_intercept=False).fit(x, (5 + x).prod(axis=1))
    assert regressor.expansion_.intercepts == 0
    assert regressor.predict([[0.5, 0.5]]) == pytest.approx(5.5**2, rel=1e-5)


def test_it_passes_scikit_learns_checks():
    check_estimator(SparsePGD(degree=1, rank=2), on_skip=None)


@pytest.mark.parametrize("settings", [{"degree": 0}, {"rank": 1.5}, {"l1": -1}])
def test_bad_settings_are_named(settings):
    with pytest.raises(bc.InputError, match=next(iter(settings))):
        SparsePGD(**settings).fit([[0], [1]], [0, 1])
