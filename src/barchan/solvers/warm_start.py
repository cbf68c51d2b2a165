"""Rough potentials for a matrix of costs, from a few Sinkhorn iterations in single precision.

They only choose the first plan. An iteration costs about as much as two pivots, and saves many more.
"""

import math

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.extrema import greater, lesser
from barchan.runtime.jit import inline, step, vector_kernel
from barchan.runtime.lanes import WIDTH, filled, load, store, total

# These keep single precision in range: the least share of a target, and the most that one stage scales it.
_LIGHTEST, _LARGEST_SCALING = 1e-10, 1e4
# Iterations at the first epsilon, which is large enough to need few, and at each later one.
_FIRST_ITERATIONS, _ITERATIONS = 2, 8


@step
def c_transform(costs: Floats, row: int, potentials: Floats) -> float:
    """The least of a row's costs less the columns' potentials."""
    least = 1e300
    for j in range(len(potentials)):
        least = lesser(least, costs[row, j] - potentials[j])
    return least


@vector_kernel
def warm_start(
    costs: Floats, a: Floats, b: Floats, g: Floats, epsilon: float, stages: int, inv_rho: float
) -> None:
    """Move the columns' potentials `g` towards the optimum, quartering `epsilon` at each stage.

    `inv_rho` is 1 for Hellinger-Kantorovich with kappa 1, and 0 for balanced transport.
    """
    count, m = len(a) if stages else 0, len(b)
    width, mass = -(-m // WIDTH) * WIDTH, 0.0
    gibbs, sent = np.empty((count, width), np.float32), np.empty(count)
    scaling, sums = np.empty(width, np.float32), np.empty(width, np.float32)
    shares, wanted = np.empty(m), np.empty(m)
    for j in range(width):
        scaling[j], mass = 0.0, mass + (b[j] if j < m else 0.0)
    for stage in range(stages):
        supply = demand = 1e-300
        for row in range(count):
            least = c_transform(costs, row, g)
            sent[row] = a[row] * math.exp(-least) if inv_rho else a[row]
            supply += sent[row]
            store(gibbs, (row + 1) * width - WIDTH, filled(0.0))
            for j in range(m):
                gibbs[row, j] = _rough_decay((costs[row, j] - g[j] - least) / epsilon)
        for j in range(m):
            scaling[j] = shares[j] = max(b[j] / mass, _LIGHTEST)
            wanted[j] = shares[j] * math.exp(-g[j]) if inv_rho else shares[j]
            demand += wanted[j]
        for _ in range(_ITERATIONS if stage else _FIRST_ITERATIONS):
            _column_sums(gibbs, scaling, sent, 1 / supply, sums)
            for j in range(m):
                ratio = wanted[j] / (demand * scaling[j] * sums[j] + 1e-100)
                ratio *= lesser(greater(math.sqrt(ratio), 0.5), 2.0)  # over-relaxed
                raised = greater(scaling[j] * ratio, shares[j] / _LARGEST_SCALING)
                scaling[j] = lesser(raised, shares[j] * _LARGEST_SCALING)
        for j in range(m):
            g[j] += epsilon / (1 + epsilon * inv_rho) * math.log(scaling[j] / shares[j])
        epsilon /= 4


@inline
def _rough_decay(exponent: float) -> np.float32:
    """About exp(-exponent), down to 5e-20."""
    value = np.float32(lesser(greater(1 - exponent / 32, 0.25), 1.0))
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
        row_sum = filled(0.0)
        for at in range(0, width, WIDTH):
            row_sum += load(gibbs, row * width + at) * load(scaling, at)
        factor = np.float32(unit * sent[row]) / total(row_sum)
        for at in range(0, width, WIDTH):
            store(sums, at, load(sums, at) + factor * load(gibbs, row * width + at))
