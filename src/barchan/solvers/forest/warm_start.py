"""Rough potentials for a matrix of costs, from a few Sinkhorn iterations in single precision.

They only choose the first forest. An iteration costs about as much as two pivots, and saves many more.
"""

import math

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import finite_kernel, inline
from barchan.runtime.lanes import WIDTH, filled, load, store, total
from barchan.solvers.cone import UNREACHABLE
from barchan.solvers.forest.pricing import c_transform

# Iterations at each epsilon, which falls to a quarter from one stage to the next.
_STAGES = (2, 8, 8, 8)
# These keep single precision in range: the least share of a target, and the most that one stage scales it.
_LIGHTEST, _LARGEST_SCALING = 1e-10, 1e4
_LARGEST_MATRIX = 4_000_000


@finite_kernel
def warm_start(costs: Floats, sources: Integers, a: Floats, b: Floats, g: Floats) -> None:
    """Move the targets' potentials `g` from zero towards the optimum. The rows of `costs` are padded."""
    (count, width), epsilon = costs.shape, _first_epsilon(costs, len(b))
    if epsilon < 1e-12:
        return
    gibbs, sent = np.empty((count, width), np.float32), np.empty(count)
    scaling, sums = np.zeros(width, np.float32), np.empty(width, np.float32)
    shares, wanted, mass = np.empty(len(b)), np.empty(len(b)), b.sum()
    for iterations in _STAGES:
        supply = demand = 1e-300
        for row in range(count):
            least = c_transform(costs, row, g)
            sent[row] = a[sources[row]] * math.exp(-least)
            supply += sent[row]
            for j in range(width):
                gibbs[row, j] = _rough_decay((costs[row, j] - g[j] - least) / epsilon)
        for j in range(len(b)):
            scaling[j] = shares[j] = max(b[j] / mass, _LIGHTEST)
            wanted[j] = shares[j] * math.exp(-g[j])
            demand += wanted[j]
        for _ in range(iterations):
            _column_sums(gibbs, scaling, sent, 1 / supply, sums)
            for j in range(len(b)):
                ratio = wanted[j] / (demand * scaling[j] * sums[j] + 1e-100)
                ratio *= min(max(math.sqrt(ratio), 0.5), 2.0)  # over-relaxed
                scaling[j] = min(
                    max(scaling[j] * ratio, shares[j] / _LARGEST_SCALING), shares[j] * _LARGEST_SCALING
                )
        for j in range(len(b)):
            g[j] += epsilon / (1 + epsilon) * math.log(scaling[j] / shares[j])
        epsilon /= 4


@finite_kernel
def _first_epsilon(costs: Floats, targets: int) -> float:
    """A share of the typical cost. Zero if so few arcs are within reach that the pivots are quick anyway."""
    pairs, within, typical = len(costs) * targets, 0, 0.0
    for row in range(len(costs) if pairs <= _LARGEST_MATRIX else 0):
        for j in range(costs.shape[1]):
            within += costs[row, j] < UNREACHABLE
            typical += min(costs[row, j], 1.0) if j < targets else 0.0
    return 0.28 * typical / pairs if 6 * within > pairs else 0.0


@inline
def _rough_decay(exponent: float) -> np.float32:
    """About exp(-exponent), down to 5e-20."""
    value = np.float32(max(1 - exponent / 32, 0.25))
    for _ in range(5):
        value *= value
    return value


@inline
def _column_sums(gibbs: Floats, scaling: Floats, sent: Floats, unit: float, sums: Floats) -> None:
    """The column sums of `gibbs`, with rows scaled to send `unit * sent` to columns with this `scaling`."""
    count, width = gibbs.shape
    for j in range(width):
        sums[j] = 0.0
    for row in range(count):
        reach = filled(0.0)
        for at in range(0, width, WIDTH):
            reach += load(gibbs, row * width + at) * load(scaling, at)
        factor = np.float32(unit * sent[row]) / total(reach)
        for at in range(0, width, WIDTH):
            store(sums, at, load(sums, at) + factor * load(gibbs, row * width + at))
