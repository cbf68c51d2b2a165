import numpy as np
import pytest

from barchan.runtime.jit import kernel
from barchan.solvers.perceptron import layers, soap, training
from barchan.solvers.perceptron.matmul import aligned_zeros, multiply


@kernel
def product(left, right, out, add):
    multiply(left.T, right, out, add)


def reference(weights, inputs, components):
    """The network in plain float64."""
    sums = inputs @ weights[0, : inputs.shape[1]]
    for layer in weights[1:]:
        units = sums * (1 + sums / np.sqrt(sums**2 + 4)) / 2
        units[:, 0] = 1
        sums = units @ layer
    gates = np.exp(3 * sums[:, :4])
    values = sums[:, 4 : 4 + 4 * components].reshape(-1, components, 4)
    return np.einsum("sg,scg->sc", gates / gates.sum(axis=1, keepdims=True), values)


@pytest.mark.parametrize("columns", [16, 32, 48, 64, 80, 96])
@pytest.mark.parametrize("add", [False, True])
def test_products_match_numpy(columns, add, rng):
    left, right, out = (rng.random(shape, np.float32) for shape in ((7, 24), (7, columns), (24, columns)))
    expected = left.T @ right + add * out
    product(left, right, out, add)
    np.testing.assert_allclose(out, expected, rtol=1e-5)


@pytest.mark.parametrize(("inputs", "components"), [(3, 1), (9, 3), (55, 2), (4, 13)])
def test_the_gradient_matches_finite_differences_of_an_independent_network(inputs, components, rng):
    weights = training.initial_weights(inputs, components, 32, rng)
    count, width, _ = weights.shape
    work = layers.workspace(count, width, inputs, components)
    work.inputs[:, :inputs] = given = np.insert(rng.normal(size=(layers.BLOCK, inputs - 1)), 0, 1, axis=1)
    layers.forward(weights, work, layers.BLOCK)
    np.testing.assert_allclose(work.outputs, reference(weights, given, components), atol=2e-5)

    by_outputs, gradient = rng.random(work.outputs.shape, np.float32), aligned_zeros(*weights.shape)
    layers.backward(weights.mT.copy(), work, by_outputs, aligned_zeros(3, layers.BLOCK, width), gradient)
    for layer in range(count):
        direction = np.zeros(weights.shape)
        direction[layer] = 1e-6 * rng.normal(size=(width, width))
        ahead, behind = (reference(weights + sign * direction, given, components) for sign in (1, -1))
        expected = np.sum(by_outputs * (ahead - behind)) / 2
        assert np.sum(gradient * direction) == pytest.approx(expected, rel=2e-3, abs=1e-9)


def test_the_bases_converge_to_the_eigenvectors(rng):
    vectors = np.linalg.qr(rng.normal(size=(16, 16))).Q
    covariance = vectors * 0.4 ** np.arange(16) @ vectors.T
    state = soap.start(1, 16)
    state.left_covariance[0] = covariance
    for _ in range(12):
        soap.refresh_bases(state, 0)
    np.testing.assert_allclose(abs(state.left[0].T @ vectors), np.eye(16), atol=0.02)
    np.testing.assert_allclose(state.right[0] @ state.right_transposed[0], np.eye(16), atol=1e-5)


def front(rng):
    inputs = np.insert(rng.uniform(-3, 3, (4_000, 2)), 0, 1, axis=1).astype(np.float32)
    targets = np.tanh(5 * (inputs[:, 1:2] - np.sin(inputs[:, 2:])))
    return training.Samples(inputs, targets, np.ones(4_000, np.float32))


def test_training_fits_a_front(rng):
    samples = front(rng)
    weights, loss = training.train(samples, 48, 500, rng, lambda steps: None)
    error = np.mean((reference(weights, samples.inputs, 1) - samples.targets) ** 2)
    assert error < 1e-4
    assert loss == pytest.approx(error, rel=0.9)


def test_a_round_that_diverges_is_undone(rng, monkeypatch):
    refresh, calls = soap.refresh_bases, []

    def spoil_once(state, steps):
        refresh(state, steps)
        calls.append(steps)
        if len(calls) == 12:
            state.first_moment[:] = 1e3

    monkeypatch.setattr(soap, "refresh_bases", spoil_once)
    samples = front(rng)
    weights, _ = training.train(samples, 48, 700, rng, lambda steps: None)
    assert np.mean((reference(weights, samples.inputs, 1) - samples.targets) ** 2) < 1e-3
