from functools import partial

import numpy as np
import pytest
from pytest import approx

import barchan as bc

jax = pytest.importorskip("jax")
cost = pytest.importorskip("barchan.jax").cost

W2 = bc.Wasserstein()


@pytest.fixture
def batch(rng):
    """20 padded clouds, enough to be solved together, against one."""
    a = rng.uniform(0.5, 2, (20, 6)) * (np.arange(6) < rng.integers(4, 7, (20, 1)))
    return rng.random((20, 6, 2)), rng.random((5, 2)), a, rng.uniform(0.5, 2, 5)


@pytest.mark.parametrize("space", [W2, bc.HellingerKantorovich(1.5), bc.Wasserstein(0.2)], ids=repr)
def test_a_batch_has_the_gradients_of_numpy_eagerly_and_under_jit_and_vmap(space, batch, rng):
    x, y, a, b = batch
    weights = rng.random(20)
    found = [space.gradient(bc.Measure(*each), bc.Measure(y, b)) for each in zip(x, a, strict=True)]
    costs, dx, dy, da, db = map(np.array, zip(*found, strict=True))
    expected = weights[:, None, None] * dx, np.tensordot(weights, dy, 1), weights[:, None] * da, weights @ db
    direct = partial(cost, space)
    with jax.enable_x64():
        for function in (direct, jax.jit(jax.vmap(direct, (0, None, 0, None)))):
            values, pull_back = jax.vjp(function, *batch)
            assert np.asarray(values) == approx(costs)
            for gradient, truth in zip(pull_back(weights), expected, strict=True):
                assert np.asarray(gradient) == approx(truth)


def test_forward_mode_single_precision_and_whole_numbers():
    def shifted(t):
        return cost(W2, np.array([[0, 0], [1, 0]]) + t, [[3, 4], [4, 4]])

    value, slope = jax.jvp(jax.jit(shifted), (1.0,), (1.0,))
    assert (value.dtype, value, slope) == (np.float32, 13, -10)
    assert shifted(0) == 25


def test_a_second_derivative_is_an_error_and_not_zero(batch):
    with pytest.raises(ValueError, match="JVP"):
        jax.hessian(lambda y: cost(W2, batch[0][0], y))(batch[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((W2, np.ones(3), np.ones(3)), r"\(\.\.\., n, d\)"),
        ((W2, np.ones((3, 2)), np.ones((3, 1))), "one d"),
        ((W2, np.ones((3, 2)), np.ones((4, 2)), np.ones(4)), "a must have one mass for each of the 3"),
        ((W2, np.ones((2, 3, 2)), np.ones((5, 3, 2))), "do not broadcast"),
        (
            (W2, np.ones((2, 3, 2)), np.ones((3, 2)), np.array([[1, 1, 1], [1, -1, 1]])),
            r"a\[1, 1\] is negative",
        ),
        ((W2, np.ones((2, 3, 2)), np.ones((3, 2)), np.array([[1, 1, 1], [0, 0, 0]])), r"a\[1\] has no mass"),
        ((W2, np.ones((3, 2)), np.full((3, 2), np.nan)), r"y\[0, 0\] is NaN"),
        (("W2", np.ones((3, 2)), np.ones((3, 2))), "space must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(bc.InputError, match=message):
        cost(*arguments)
