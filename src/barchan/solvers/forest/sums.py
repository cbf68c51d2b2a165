"""The summed marginals of a set of nodes, and how they respond when all its log potentials shift.

At large kappa log potentials are tiny, and the flows that decide a pivot lie in the last digits of the
masses. So a net supply is kept in two parts: the masses themselves, and the small changes to them.
"""

import math
from typing import TypeAlias

from barchan.runtime.jit import step

# The sources' marginals, the targets' marginals, and their difference as a high and a low part.
Sums: TypeAlias = tuple[float, float, float, float]
# (unit, up, down), where exp(shift) = unit + up and exp(-shift) = unit + down.
Factors: TypeAlias = tuple[float, float, float]

# A point with a share s of its side's mass can have a marginal of s^1.5 and a log potential of log(s) / 2.
# These keep both in range: each side's total, the least share that a point is given, and a bound on shifts.
TOTAL_MASS = 2.0**400
LEAST_SHARE = 1e-240
_SHIFT_BOUND = 400.0


@step
def factors(shift: float) -> Factors:
    """What a shift multiplies marginals by, with every digit of a small shift kept."""
    if abs(shift) < 1 / 32:
        square = shift * shift
        even = square * (1 / 2 + square * (1 / 24 + square * (1 / 720 + square * (1 / 40320))))
        odd = shift + shift * square * (1 / 6 + square * (1 / 120 + square * (1 / 5040)))
        return 1.0, even + odd, even - odd
    up = math.exp(min(max(shift, -_SHIFT_BOUND), _SHIFT_BOUND))
    return 0.0, up, 1 / up


@step
def shifted(sums: Sums, by: Factors) -> Sums:
    supply, demand, high, low = sums
    unit, up, down = by
    change = supply * up - demand * down
    return supply * (unit + up), demand * (unit + down), unit * high, unit * low + change


@step
def added(first: Sums, second: Sums) -> Sums:
    """The sums of two sets together. The high part's rounding error goes to the low part."""
    high = first[2] + second[2]
    taken = high - first[2]
    error = (first[2] - (high - taken)) + (second[2] - taken)
    return first[0] + second[0], first[1] + second[1], high, first[3] + (second[3] + error)


@step
def negated(sums: Sums) -> Sums:
    return -sums[0], -sums[1], -sums[2], -sums[3]


@step
def outflow(sums: Sums, by: Factors, side: float) -> tuple[float, float]:
    """The two parts of the flow that a shifted set sends (`side` 1) or receives (`side` -1)."""
    _, _, high, low = shifted(sums, by)
    return side * high, side * low


@step
def less(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return first[0] - second[0] < second[1] - first[1]


@step
def balancing_shift(sums: Sums) -> float:
    """The shift at which supply equals demand."""
    supply, demand, high, low = sums
    if 0.5 * supply < demand < 2 * supply:
        return 0.5 * math.log1p(-(high + low) / supply)
    return 0.5 * (math.log(demand) - math.log(supply))
