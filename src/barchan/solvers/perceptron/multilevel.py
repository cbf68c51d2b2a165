"""Evaluating a network from coarse nodes to fine, and interpolating wherever the field is smooth.

A node is evaluated if its two interpolants disagree, or if a parent had a large surplus: a difference
between the network and its interpolant, as on an adaptive sparse grid. Either alone can vanish by chance.
"""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import finite_kernel
from barchan.solvers.perceptron.evaluation import evaluate
from barchan.solvers.perceptron.hierarchy import NEAREST, PARENTS, Hierarchy
from barchan.solvers.perceptron.layers import workspace

# A parent's surplus is on a coarser level, where it is about this many times larger.
_COARSER = 3.0
# Outputs are of order one. Without this floor, rounding would steer the refining of a flat field.
_LEAST_RANGE = 0.02


@finite_kernel
def adaptive_fields(
    members: Floats,
    level: Floats,
    scale: float,
    features: Floats,
    shared: Floats,
    hierarchy: Hierarchy,
    whole_levels: int,
    threshold: float,
) -> tuple[Floats, int]:
    """As `evaluation.fields`, and the number of nodes evaluated. `features` are in the hierarchy's order.

    The first `whole_levels` are evaluated throughout, and `threshold` is a share of their values' range.
    """
    edges, count, components = hierarchy.edges, len(features), len(level)
    work = workspace(1, members.shape[2], features.shape[1] + shared.shape[1], components)
    result, evaluated = np.empty((len(shared), count, components)), 0
    values, exact = np.zeros((components, count), np.float32), np.empty((components, count), np.float32)
    marks, chosen = np.empty((2, count), np.bool_), np.arange(count)
    for query in range(len(shared)):
        least, wanted, rough = 0.0, marks[0], marks[1]
        for node in range(count):
            wanted[node], rough[node] = node < edges[whole_levels], False
        for index in range(len(edges) - 1):
            start, stop = edges[index], edges[index + 1]
            for component in range(components if index + 1 >= whole_levels else 0):
                _interpolate(values[component], hierarchy, start, stop, least, rough, wanted)
            nodes = chosen[: _list_marked(wanted, start, stop, chosen)]
            evaluate(members, work, features, shared[query], nodes, exact)
            _accept(exact, nodes, values, rough, _COARSER * least if index + 1 >= whole_levels else 1e30)
            evaluated += len(nodes)
            if index < whole_levels:
                least = threshold * _largest_range(values, stop)
        for component in range(components):
            _reorder(values[component], hierarchy.order, level[component], scale, result[query, :, component])
    return result, evaluated


@finite_kernel
def _interpolate(
    values: Floats,
    hierarchy: Hierarchy,
    start: int,
    stop: int,
    least: float,
    rough: Booleans,
    wanted: Booleans,
) -> None:
    """Fill a level's `values`, and mark as `wanted` the nodes at which they may be off by over `least`."""
    parents, weights = hierarchy.parents, hierarchy.weights
    for node in range(np.uint64(start), np.uint64(stop)):
        fine, crude, doubt = np.float32(0), np.float32(0), wanted[node]
        for slot in range(NEAREST):
            crude += weights[node, PARENTS + slot] * values[parents[node, slot]]
            doubt |= rough[parents[node, slot]]
        for slot in range(PARENTS):
            fine += weights[node, slot] * values[parents[node, slot]]
        values[node], wanted[node] = fine, doubt | (abs(fine - crude) > least)


@finite_kernel
def _list_marked(marks: Booleans, start: int, stop: int, out: Integers) -> int:
    count = 0
    for node in range(start, stop):
        out[count] = node
        count += marks[node]
    return count


@finite_kernel
def _accept(exact: Floats, nodes: Integers, values: Floats, rough: Booleans, least: float) -> None:
    """Replace the interpolated `values` at `nodes`, and mark those whose surplus is over `least`."""
    for component in range(len(values)):
        for node in nodes:
            value = exact[component, node]
            rough[node] |= abs(value - values[component, node]) > least
            values[component, node] = value


@finite_kernel
def _largest_range(values: Floats, stop: int) -> float:
    largest = _LEAST_RANGE
    for component in range(len(values)):
        low = high = values[component, 0]
        for node in range(stop):
            low, high = min(low, values[component, node]), max(high, values[component, node])
        largest = max(largest, high - low)
    return largest


@finite_kernel
def _reorder(values: Floats, order: Integers, level: float, scale: float, out: Floats) -> None:
    for place in range(len(order)):
        out[order[place]] = level + scale * values[place]
