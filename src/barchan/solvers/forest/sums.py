"""The weight of a set of nodes, and how it responds when all their heights shift.

At large kappa the heights are tiny, and the flows that decide a pivot lie in the last digits of the
masses. So a net weight is kept in two parts: the masses themselves, and the small changes to them.
"""

import math
from typing import TypeAlias

from barchan.runtime.jit import step

# The sources' weight, the targets' weight, and the difference as a coarse and a fine part.
Sums: TypeAlias = tuple[float, float, float, float]
# (unit, up, down), where exp(shift) = unit + up and exp(-shift) = unit + down.
Factors: TypeAlias = tuple[float, float, float]

# A point with a share s of its side's mass can have a weight of s^1.5, and heights reach log(s) / 2. These
# keep weights in range: each side's total, the least share that a point is given, and a bound on heights.
TOTAL_MASS = 2.0**400
LEAST_SHARE = 1e-240
_HEIGHT_LIMIT = 400.0


@step
def factors(shift: float) -> Factors:
    """What a shift multiplies weights by, with every digit of a small shift kept."""
    if abs(shift) < 1 / 32:
        square = shift * shift
        even = square * (1 / 2 + square * (1 / 24 + square * (1 / 720 + square * (1 / 40320))))
        odd = shift + shift * square * (1 / 6 + square * (1 / 120 + square * (1 / 5040)))
        return 1.0, even + odd, even - odd
    up = math.exp(min(max(shift, -_HEIGHT_LIMIT), _HEIGHT_LIMIT))
    return 0.0, up, 1 / up


@step
def shifted(sums: Sums, by: Factors) -> Sums:
    supply, demand, coarse, fine = sums
    unit, up, down = by
    return (
        supply * (unit + up),
        demand * (unit + down),
        unit * coarse,
        unit * fine + (supply * up - demand * down),
    )


@step
def added(first: Sums, second: Sums) -> Sums:
    """The sums of two sets together. The coarse part's rounding error goes to the fine part."""
    coarse = first[2] + second[2]
    taken = coarse - first[2]
    error = (first[2] - (coarse - taken)) + (second[2] - taken)
    return first[0] + second[0], first[1] + second[1], coarse, first[3] + (second[3] + error)


@step
def negated(sums: Sums) -> Sums:
    return -sums[0], -sums[1], -sums[2], -sums[3]


@step
def outflow(sums: Sums, by: Factors, side: float) -> tuple[float, float]:
    """The two parts of the flow that a shifted set sends (`side` 1) or receives (`side` -1)."""
    _, _, coarse, fine = shifted(sums, by)
    return side * coarse, side * fine


@step
def less(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return first[0] - second[0] < second[1] - first[1]


@step
def balancing_shift(sums: Sums) -> float:
    """The shift at which the sources weigh as much as the targets."""
    supply, demand, coarse, fine = sums
    if 0.5 * supply < demand < 2 * supply:
        return 0.5 * math.log1p(-(coarse + fine) / supply)
    return 0.5 * (math.log(demand) - math.log(supply))
