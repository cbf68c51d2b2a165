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
    """Write the mean of the `members` (E, layers, width, width) to `out` (C, n), at `nodes`."""
    outputs, share = work.outputs, np.float32(1 / len(members))
    for start in range(0, len(nodes), BLOCK):
        block = nodes[start : start + BLOCK]
        _load(work.inputs, features, shared, block)
        for member in range(len(members)):
            forward(members[member], work, len(block))
            for component in range(len(out)):
                for sample in range(len(block)):
                    earlier = out[component, block[sample]] if member else np.float32(0)
                    out[component, block[sample]] = earlier + share * outputs[sample, component]


@finite_kernel
def fields(members: Floats, level: Floats, scale: float, features: Floats, shared: Floats) -> Floats:
    """`level` (C,) plus `scale` times the outputs (M, n, C), for each row of `shared` inputs (M, Q)."""
    work = workspace(1, members.shape[2], features.shape[1] + shared.shape[1], len(level))
    result, nodes = np.empty((len(shared), len(features), len(level))), np.arange(len(features))
    outputs = np.empty((len(level), len(features)), np.float32)
    for query in range(len(shared)):
        evaluate(members, work, features, shared[query], nodes, outputs)
        for component in range(len(level)):
            for node in range(len(features)):
                result[query, node, component] = level[component] + scale * outputs[component, node]
    return result


@finite_kernel
def derivatives(members: Floats, features: Floats, shared: Floats, components: int) -> Floats:
    """The derivatives (Q, n, C) of the members' mean output in the `shared` inputs, by backpropagation."""
    (_, layers, width, _), (count, own) = members.shape, features.shape
    work, scratch = workspace(layers, width, own + len(shared), components), aligned_zeros(3, BLOCK, width)
    transposed, unused = aligned_zeros(layers, width, width), aligned_zeros(layers, width, width)
    result, seed = np.zeros((len(shared), count, components)), np.zeros_like(work.outputs)
    for member in range(len(members)):
        transpose_layers(members[member], transposed)
        for start in range(0, count, BLOCK):
            block = np.arange(start, min(start + BLOCK, count))
            _load(work.inputs, features, shared, block)
            forward(members[member], work, BLOCK)
            for component in range(components):
                seed[:] = 0
                seed[:, component] = 1 / len(members)
                backward(transposed, work, seed, scratch, unused)
                for axis in range(len(shared)):
                    for sample in range(len(block)):
                        result[axis, start + sample, component] += scratch[0, sample, own + axis]
    return result
