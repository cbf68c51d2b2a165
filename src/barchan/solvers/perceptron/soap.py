"""SOAP (Vyas et al., 2024): Adam in the eigenbases of each weight matrix's gradient covariances."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import finite_kernel
from barchan.solvers.perceptron.matmul import aligned_zeros, multiply, transpose

# Adam's averages span about 14 and 50 steps. Longer ones lag behind the bases.
_FIRST_DECAY, _SECOND_DECAY = np.float32(0.93), np.float32(0.98)
_TINY = np.float32(1e-12)


class Soap(NamedTuple):
    """The optimiser's state: a matrix (layers, width, width) of each.

    `left` and `right` are the bases. The moments and the covariances are kept in those bases, where the
    covariances are nearly diagonal, so that float32 resolves their small eigenvalues.
    """

    left: Floats
    right: Floats
    right_transposed: Floats
    first_moment: Floats
    second_moment: Floats
    left_covariance: Floats
    right_covariance: Floats


def start(layers: int, width: int) -> Soap:
    """The state before the first step."""
    state = Soap(*(aligned_zeros(layers, width, width) for _ in Soap._fields))
    state.left[:] = state.right[:] = state.right_transposed[:] = np.eye(width)
    return state


@finite_kernel
def update(state: Soap, weights: Floats, gradient: Floats, scratch: Floats, rates: Floats, step: int) -> None:
    """Take step number `step`, from 1, at each layer's learning rate. `scratch` is two matrices."""
    unbias = np.sqrt(1 - _SECOND_DECAY ** np.float64(step)) / (1 - _FIRST_DECAY ** np.float64(step))
    between, rotated = scratch[0], scratch[1]
    for layer in range(len(weights)):
        multiply(state.left[layer].T, gradient[layer], between, False)
        multiply(between, state.right[layer], rotated, False)
        if step % 2:  # Every other gradient estimates the covariances well enough.
            transpose(rotated, between)
            multiply(rotated, between, state.left_covariance[layer], True)
            multiply(between, rotated, state.right_covariance[layer], True)
        _adam(rotated, state.first_moment[layer], state.second_moment[layer], -rates[layer] * unbias)
        multiply(state.left[layer], rotated, between, False)
        multiply(between, state.right_transposed[layer], weights[layer], True)


@finite_kernel
def _adam(gradient: Floats, first_moment: Floats, second_moment: Floats, rate: float) -> None:
    """Replace the gradient by the step."""
    slopes, first, second = gradient.reshape(-1), first_moment.reshape(-1), second_moment.reshape(-1)
    one, factor = np.float32(1), np.float32(rate)
    for index in range(len(slopes)):
        first[index] = _FIRST_DECAY * first[index] + (one - _FIRST_DECAY) * slopes[index]
        second[index] = _SECOND_DECAY * second[index] + (one - _SECOND_DECAY) * (
            slopes[index] ** 2 + _TINY**2
        )
        slopes[index] = factor * first[index] / np.sqrt(second[index])


def refresh_bases(state: Soap, steps: int) -> None:
    """Turn the bases towards the eigenvectors, `steps` steps after the last time, and the state with them."""
    left, right = _power_iteration(state.left_covariance), _power_iteration(state.right_covariance)
    state.left[:], state.right[:] = state.left @ left, state.right @ right
    state.right_transposed[:] = state.right.mT
    state.first_moment[:] = left.mT @ state.first_moment @ right
    state.second_moment[:] = np.square(left.mT) @ state.second_moment @ np.square(right)
    for covariance, turn in ((state.left_covariance, left), (state.right_covariance, right)):
        covariance[:] = _SECOND_DECAY**steps * (turn.mT @ covariance @ turn)


def _power_iteration(covariances: Floats) -> Floats:
    """One step of orthogonal iteration from the identity, with the largest variances first."""
    variances = covariances.diagonal(axis1=1, axis2=2)
    scaled = covariances / (variances.max(axis=1)[:, None, None] + np.float32(1e-30))
    scaled += _TINY * np.eye(variances.shape[1], dtype=np.float32)
    return np.linalg.qr(np.take_along_axis(scaled, np.argsort(-variances)[:, None], axis=2)).Q
