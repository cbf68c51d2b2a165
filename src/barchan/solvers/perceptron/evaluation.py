"""An ensemble of trained perceptrons at many nodes, and its derivatives."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import finite_kernel
from barchan.solvers.perceptron.layers import BLOCK, Workspace, backward, forward, transpose_layers, workspace
from barchan.solvers.perceptron.matmul import aligned_zeros


@finite_kernel
def _load(inputs: Floats, features: Floats, shared: Floats, nodes: Integers) -> None:
    """A block's inputs: each node's own `features` (n, F), and then the `shared` ones (Q,)."""
    own = features.shape[1]
    for sample in range(len(nodes)):
        for column in range(own):
            inputs[sample, column] = features[nodes[sample], column]
        for column in range(len(shared)):
            inputs[sample, own + column] = shared[column]


@finite_kernel
def evaluate(
    members: Floats, work: Workspace, features: Floats, shared: Floats, nodes: Integers, out: Floats
) -> None:
    """Write the mean of the `members` (E, layers, width, width) to the rows `nodes` of `out` (n, C)."""
    outputs, share = work.outputs, np.float32(1 / len(members))
    for start in range(0, len(nodes), BLOCK):
        block = nodes[start : start + BLOCK]
        _load(work.inputs, features, shared, block)
        for member in range(len(members)):
            forward(members[member], work, len(block))
            for sample in range(len(block)):
                for component in range(out.shape[1]):
                    earlier = out[block[sample], component] if member else np.float32(0)
                    out[block[sample], component] = earlier + share * outputs[sample, component]


@finite_kernel
def rescale(outputs: Floats, bounds: Floats, level: Floats, scale: float, out: Floats) -> None:
    """Clip the `outputs` (n, C) to their `bounds` (C, 2), and write them to `out` in the user's units."""
    source, target, stride = outputs.reshape(-1), out.reshape(-1), len(level)
    for component in range(stride):
        low, high, base = bounds[component, 0], bounds[component, 1], level[component]
        if stride == 1:  # The same loop, which vectorises only when its stride is known.
            for index in range(len(source)):
                target[index] = base + scale * min(max(source[index], low), high)
        else:
            for index in range(component, len(source), stride):
                target[index] = base + scale * min(max(source[index], low), high)


@finite_kernel
def fields(
    members: Floats, bounds: Floats, level: Floats, scale: float, features: Floats, shared: Floats
) -> Floats:
    """The fields (M, n, C) at every node, for each row of `shared` inputs (M, Q)."""
    work = workspace(1, members.shape[2], features.shape[1] + shared.shape[1], len(level))
    result, outputs = (
        np.empty((len(shared), len(features), len(level))),
        np.empty((len(features), len(level)), np.float32),
    )
    nodes = np.arange(len(features))
    for query in range(len(shared)):
        evaluate(members, work, features, shared[query], nodes, outputs)
        rescale(outputs, bounds, level, scale, result[query])
    return result


@finite_kernel
def derivatives(members: Floats, bounds: Floats, features: Floats, shared: Floats) -> Floats:
    """The derivatives (Q, n, C) of the clipped mean output in the `shared` inputs, by backpropagation."""
    (_, layers, width, _), (count, own), components = members.shape, features.shape, len(bounds)
    work, scratch = workspace(layers, width, own + len(shared), components), aligned_zeros(3, BLOCK, width)
    transposed, unused = aligned_zeros(layers, width, width), aligned_zeros(layers, width, width)
    result, seed = np.zeros((len(shared), count, components)), np.zeros_like(work.outputs)
    nodes, means = np.arange(count), np.empty((count, components), np.float32)
    evaluate(members, work, features, shared, nodes, means)
    for member in range(len(members)):
        transpose_layers(members[member], transposed)
        for start in range(0, count, BLOCK):
            block = nodes[start : start + BLOCK]
            _load(work.inputs, features, shared, block)
            forward(members[member], work, BLOCK)
            for component in range(components):
                _seed(seed, means[start : start + BLOCK], bounds, component, 1 / len(members))
                backward(transposed, work, seed, scratch, unused)
                for axis in range(len(shared)):
                    for sample in range(len(block)):
                        result[axis, start + sample, component] += scratch[0, sample, own + axis]
    return result


@finite_kernel
def _seed(seed: Floats, outputs: Floats, bounds: Floats, component: int, share: float) -> None:
    """The gradient (BLOCK, C) of one component of the clipped mean in a member's outputs."""
    for sample in range(len(outputs)):
        inside = bounds[component, 0] < outputs[sample, component] < bounds[component, 1]
        for other in range(len(bounds)):
            seed[sample, other] = share if inside and other == component else 0
