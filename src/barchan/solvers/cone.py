"""What the Hellinger-Kantorovich solvers share: the cost of an arc and of a change in mass, for kappa 1."""

import math
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import finite_kernel, inline, kernel, step

SQUARED_REACH = (math.pi / 2) ** 2
# The cost beyond reach. It is finite, so that loops over costs vectorise.
UNREACHABLE = 1e30

# Series for (1 - cos d) / d^2 in d^2, and for atanh(s) / s in s^2, highest power first.
_VERSINE = tuple((-1) ** k / math.factorial(2 * k + 2) for k in reversed(range(10)))
_ATANH = tuple(1 / (2 * k + 1) for k in reversed(range(10)))


class Cone(NamedTuple):
    """A Hellinger-Kantorovich geometry: its length scale, and each axis's period or 0."""

    kappa: float
    periods: Floats


@inline
def _series(coefficients: tuple[float, ...], x: float) -> float:
    """A polynomial of ten terms, as two interleaved chains."""
    a, b, c, d, e, f, g, h, i, j = coefficients
    square = x * x
    odd = (((a * square + c) * square + e) * square + g) * square + i
    return odd * x + ((((b * square + d) * square + f) * square + h) * square + j)


@inline
def arc_cost(squared_length: float) -> float:
    """-log cos^2 of a length, with all its digits however short the arc.

    Spelt out because a loop that calls `cos` and `log` does not vectorise, and is ten times slower.
    """
    versine = squared_length * _series(_VERSINE, squared_length)
    cosine = max(1 - versine, 1e-16)
    # cosine = (1 + rest) / 2^halvings, with 1 + rest within a factor sqrt(2) of 1.
    halvings = np.int32(1023 - (np.float64(cosine * math.sqrt(2)).view(np.int64) >> 52))
    rest = cosine * np.int64((1023 + halvings) << 52).view(np.float64) - 1 if halvings else -versine
    ratio = rest / (2 + rest)
    cost = halvings * math.log(4) - 4 * ratio * _series(_ATANH, ratio * ratio)
    return cost if squared_length < SQUARED_REACH else UNREACHABLE


@finite_kernel
def to_arc_costs(squared_lengths: Floats) -> None:
    """Apply `arc_cost` in place."""
    for k in range(len(squared_lengths)):
        squared_lengths[k] = arc_cost(min(squared_lengths[k], SQUARED_REACH))


@step
def decay(exponent: float) -> float:
    """exp(-exponent), without the library's slow path where that underflows."""
    return math.exp(-exponent) if exponent < 746 else 0.0


@kernel
def reported(potentials: Floats, kappa: float) -> Floats:
    """Potentials p as a `Solution` has them: kappa^2 (1 - exp(-p)), rounded down near 1 to stay feasible."""
    values = np.empty(len(potentials))
    for x, p in enumerate(potentials):
        values[x] = kappa**2 * (-math.expm1(-p) if p < 1 else 1 - 1e-15 - decay(p))
    return values


@step
def entropy(log_ratio: float) -> float:
    """The function r log r - r + 1, from log r, with all its digits near r = 1."""
    x = log_ratio
    if abs(x) < 1e-2:
        return x * x * (1 / 2 + x * (1 / 3 + x * (1 / 8 + x * (1 / 30 + x * (1 / 144 + x / 840)))))
    return (x - 1) * decay(-x) + 1 if abs(x) > 0.5 else x + (x - 1) * math.expm1(x)


@kernel
def divergence(marginals: Floats, masses: Floats) -> float:
    """KL(marginals | masses)."""
    total = 0.0
    for x in range(len(masses)):
        if 1e-200 * masses[x] < marginals[x] < 1e200 * masses[x]:
            total += masses[x] * entropy(math.log(marginals[x] / masses[x]))
        else:
            total += masses[x] + marginals[x]
    return total
