"""Training a perceptron on weighted samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import finite_kernel
from barchan.solvers.perceptron import soap
from barchan.solvers.perceptron.layers import (
    BLOCK,
    GATES,
    Workspace,
    backward,
    forward,
    transpose_layers,
    workspace,
)
from barchan.solvers.perceptron.matmul import COLUMNS, aligned_zeros

# Depth pays more than width, up to about this many layers.
_HIDDEN_LAYERS = 7
# Smaller batches spend most of their time in the optimiser.
BATCH = 6 * BLOCK
# Twice this rate diverges on some studies. The last layer's is lower, as the gates amplify it.
_LEARNING_RATE, _LAST_RATE = 0.014, 0.5
# Without it, a network that trains for long starts to wiggle between the runs.
_WEIGHT_DECAY = 0.004
# A gradient is cut to this many times the running mean of the norms.
_CLIP = 2.0
# The bases change quickly at first. Later, refreshing them more often than this costs more than it gains.
_STEPS_A_ROUND = 40
# A round whose loss is this many times the least so far has diverged, and is undone.
_DIVERGED = 20.0


class Samples(NamedTuple):
    """N samples in random order, all float32.

    Attributes
    ----------
    inputs : array of shape (N, F)
        Column 0 is 1.
    targets : array of shape (N, C)
        Of order one.
    weights : array of shape (N,)
        Of each sample's squared error.
    """

    inputs: Floats
    targets: Floats
    weights: Floats


def initial_weights(inputs: int, components: int, width: int, rng: np.random.Generator) -> Floats:
    """Random weights that keep the size of the activations from layer to layer, and small outputs."""
    width = -(-max(width, inputs, GATES * (1 + components)) // COLUMNS) * COLUMNS
    weights = aligned_zeros(_HIDDEN_LAYERS + 1, width, width)
    weights[1:, 1:] = rng.normal(0, np.sqrt(2 / width), (_HIDDEN_LAYERS, width - 1, width))
    weights[0, 1:inputs] = rng.normal(0, (inputs - 1) ** -0.5, (inputs - 1, width))
    weights[-1] *= 0.3
    return weights


def train(
    samples: Samples, width: int, steps: int, rng: np.random.Generator, advance: Callable[[int], None]
) -> tuple[Floats, float]:
    """A new network's weights after `steps` steps, and its last loss. `advance` is told of each round."""
    weights = initial_weights(samples.inputs.shape[1], samples.targets.shape[1], width, rng)
    state, norm = soap.start(*weights.shape[:2]), np.ones(1)
    arrays = weights, norm, *state
    done, rate, loss, least, checkpoint = 0, _LEARNING_RATE, np.inf, np.inf, [each.copy() for each in arrays]
    while done < steps:
        count = min(4 + done // 4, _STEPS_A_ROUND, steps - done)
        rates = rate * _learning_rates((done + np.arange(count)) / steps, len(weights))
        before = [each.copy() for each in arrays]
        starts = rng.integers(len(samples.inputs) - BATCH + 1, size=count)
        found = _descend(weights, state, samples, starts, rates, done, norm)
        if found <= _DIVERGED * least and np.isfinite(weights).all():
            soap.refresh_bases(state, count)
            weights *= np.float32(1 - _WEIGHT_DECAY * rates[:, 0].sum())
            # The least loss is slowly forgotten, since one lucky round may set it.
            loss, least, checkpoint = found, min(found, 1.05 * least), before
        else:
            list(map(np.copyto, arrays, checkpoint))
            rate, least = 0.8 * rate, 2 * least
        done += count
        advance(count)
    return weights, loss


def _learning_rates(progress: Floats, layers: int) -> Floats:
    """(steps, layers) a short warm-up, a plateau, and from half-way a linear fall."""
    schedule = np.minimum(np.minimum(50 * progress, 1), 2 * (1 - progress)) + 0.002
    return np.outer(schedule, np.append(np.ones(layers - 1), _LAST_RATE))


@finite_kernel
def _descend(
    weights: Floats,
    state: soap.Soap,
    samples: Samples,
    starts: Integers,
    rates: Floats,
    done: int,
    norm: Floats,
) -> float:
    """Take a step on the batch at each of `starts`, and return the mean loss."""
    layers, width, components = len(weights), weights.shape[1], samples.targets.shape[1]
    work, scratch = (
        workspace(layers, width, samples.inputs.shape[1], components),
        aligned_zeros(3, BLOCK, width),
    )
    transposed, gradient = aligned_zeros(layers, width, width), aligned_zeros(layers, width, width)
    squares, by_outputs, loss = aligned_zeros(2, width, width), np.zeros_like(work.outputs), 0.0
    for step in range(len(starts)):
        transpose_layers(weights, transposed)
        for start in range(starts[step], starts[step] + BATCH, BLOCK):
            loss += _block_loss(weights, work, samples, start, by_outputs)
            backward(transposed, work, by_outputs, scratch, gradient)
        _clip(gradient, norm)
        soap.update(state, weights, gradient, squares, rates[step], done + step + 1)
        _scale(gradient, 0.0)
    return loss / (len(starts) * BATCH)


@finite_kernel
def _block_loss(weights: Floats, work: Workspace, samples: Samples, start: int, by_outputs: Floats) -> float:
    """The summed loss of the block at `start`. Its share of the batch's gradient goes to `by_outputs`."""
    inputs, outputs, (given, targets, shares) = work.inputs, work.outputs, samples
    for sample in range(BLOCK):
        for column in range(given.shape[1]):
            inputs[sample, column] = given[start + sample, column]
    forward(weights, work, BLOCK)
    loss = 0.0
    for component in range(targets.shape[1]):
        for sample in range(BLOCK):
            error = outputs[sample, component] - targets[start + sample, component]
            loss += shares[start + sample] * error * error
            by_outputs[sample, component] = 2 / BATCH * shares[start + sample] * error
    return loss


@finite_kernel
def _clip(gradient: Floats, running_norm: Floats) -> None:
    square, flat = np.float32(1e-30), gradient.reshape(-1)
    for index in range(len(flat)):
        square += flat[index] * flat[index]
    clipped = min(np.sqrt(square), _CLIP * running_norm[0], 1.0)
    running_norm[0] += 0.05 * (clipped - running_norm[0])
    _scale(gradient, clipped / np.sqrt(square))


@finite_kernel
def _scale(array: Floats, factor: float) -> None:
    flat, number = array.reshape(-1), np.float32(factor)
    for index in range(len(flat)):
        flat[index] *= number
