"""The perceptron's forward and backward passes, on a block of samples at a time.

The weights are an array (layers, width, width), of which the first layer uses the rows that it has inputs
for, and the last the columns that it has outputs for. Input 0 and unit 0 of each layer are always 1, so
row 0 holds the biases. The last layer gives `GATES` logits, and then as many values for each component.
The output is the mean of the values under the softmax of the logits, as in a mixture of experts: smooth
logits then make a sharp front between smooth values.
"""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import finite_kernel, inline
from barchan.solvers.perceptron.matmul import COLUMNS, ROWS, aligned_zeros, multiply, transpose

# The activations of this many samples stay in the first-level cache.
BLOCK = 64
# Four logits and the values of three components fill one vector.
GATES = 4
# Sharpens the gates, so that fronts form early in training.
GATE_GAIN = np.float32(3)
# The activation bends within about the root of this from zero, much as SiLU does.
BEND = np.float32(4)

_HALF, _ONE = np.float32(0.5), np.float32(1)


class Workspace(NamedTuple):
    """A block's `inputs` (BLOCK, F), each layer's `sums` and activated `units`, and its `gates`.

    Where no backward pass follows, the layers share one matrix of `sums` and one of `units`.
    """

    inputs: Floats
    sums: Floats
    units: Floats
    gates: Floats
    outputs: Floats


@finite_kernel
def workspace(kept: int, width: int, inputs: int, components: int) -> Workspace:
    """Room for `kept` layers. The inputs are padded with zeros to a multiple of `ROWS`."""
    return Workspace(
        aligned_zeros(1, BLOCK, -(-inputs // ROWS) * ROWS)[0],
        aligned_zeros(kept, BLOCK, width),
        aligned_zeros(kept, BLOCK, width),
        np.zeros((BLOCK, GATES), np.float32),
        np.zeros((BLOCK, components), np.float32),
    )


@inline
def _last_columns(components: int) -> int:
    return -(-GATES * (1 + components) // COLUMNS) * COLUMNS


@finite_kernel
def _activate(sums: Floats, units: Floats, count: int) -> None:
    """Each sum times an algebraic sigmoid of it, which unlike an exponential one vectorises."""
    source, target = sums.reshape(-1), units.reshape(-1)
    for index in range(count * sums.shape[1]):
        x = source[index]
        target[index] = x * (_HALF + _HALF * x / np.sqrt(x * x + BEND))
    for sample in range(count):
        units[sample, 0] = 1


@finite_kernel
def _through_activation(sums: Floats, by_units: Floats, by_sums: Floats) -> None:
    source, given, target = sums.reshape(-1), by_units.reshape(-1), by_sums.reshape(-1)
    for index in range(len(source)):
        x = source[index]
        r = _ONE / np.sqrt(x * x + BEND)
        target[index] = given[index] * (_HALF + _HALF * x * r * (_ONE + BEND * r * r))
    for sample in range(BLOCK):
        by_sums[sample, 0] = 0


@finite_kernel
def _mix(last: Floats, gates: Floats, outputs: Floats, count: int) -> None:
    for sample in range(count):
        top, total = last[sample, 0], np.float32(0)
        for gate in range(1, GATES):
            top = max(top, last[sample, gate])
        for gate in range(GATES):
            # The floor keeps denormal numbers, which are slow, out of the gradients.
            gates[sample, gate] = np.exp(max(GATE_GAIN * (last[sample, gate] - top), np.float32(-30)))
            total += gates[sample, gate]
        for gate in range(GATES):
            gates[sample, gate] /= total
        for component in range(outputs.shape[1]):
            mean = np.float32(0)
            for gate in range(GATES):
                mean += gates[sample, gate] * last[sample, GATES * (1 + component) + gate]
            outputs[sample, component] = mean


@finite_kernel
def _through_mixture(last: Floats, work: Workspace, by_outputs: Floats, by_last: Floats) -> None:
    gates, outputs = work.gates, work.outputs
    for sample in range(BLOCK):
        for gate in range(GATES):
            by_logit = np.float32(0)
            for component in range(outputs.shape[1]):
                column = GATES * (1 + component) + gate
                by_value = by_last[sample, column] = by_outputs[sample, component] * gates[sample, gate]
                by_logit += by_value * (last[sample, column] - outputs[sample, component])
            by_last[sample, gate] = GATE_GAIN * by_logit


@finite_kernel
def forward(weights: Floats, work: Workspace, count: int) -> None:
    """Fill the first `count` rows of `work.outputs` from those of `work.inputs`."""
    rows, kept, given = -(-count // ROWS) * ROWS, len(work.sums), work.inputs
    for layer in range(len(weights) - 1):
        multiply(given[:rows], weights[layer], work.sums[layer % kept], False)
        given = work.units[layer % kept]
        _activate(work.sums[layer % kept], given, rows)
    multiply(given[:rows], weights[-1, :, : _last_columns(work.outputs.shape[1])], work.sums[-1], False)
    _mix(work.sums[-1], work.gates, work.outputs, count)


@finite_kernel
def backward(
    transposed: Floats, work: Workspace, by_outputs: Floats, scratch: Floats, gradient: Floats
) -> None:
    """Add a block's share to the `gradient` in the weights, and leave that in the inputs in `scratch[0]`.

    `transposed` are the weights with each layer transposed. `scratch` is three matrices, at first zero.
    """
    by_units, by_sums, by_last = scratch[0], scratch[1], scratch[2, :, : _last_columns(by_outputs.shape[1])]
    _through_mixture(work.sums[-1], work, by_outputs, scratch[2])
    multiply(work.units[-2].T, by_last, gradient[-1], True)
    multiply(by_last, transposed[-1], by_units, False)
    for layer in range(len(transposed) - 2, -1, -1):
        _through_activation(work.sums[layer], by_units, by_sums)
        multiply((work.units[layer - 1] if layer else work.inputs).T, by_sums, gradient[layer], True)
        multiply(
            by_sums,
            transposed[layer, :, : by_sums.shape[1] if layer else _input_columns(work)],
            by_units,
            False,
        )


@inline
def _input_columns(work: Workspace) -> int:
    return -(-work.inputs.shape[1] // COLUMNS) * COLUMNS


@finite_kernel
def transpose_layers(weights: Floats, transposed: Floats) -> None:
    for layer in range(len(weights)):
        transpose(weights[layer], transposed[layer])
