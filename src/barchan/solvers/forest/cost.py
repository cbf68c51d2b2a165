"""The cost of an arc, in units of kappa."""

import math

import numpy as np

from barchan.runtime.jit import kernel

SQUARED_REACH = (math.pi / 2) ** 2


@kernel
def arc_cost(squared_length: float) -> float:
    """-log cos^2 of the length, with all its digits however short the arc, and infinite beyond reach."""
    if squared_length >= SQUARED_REACH:
        return np.inf
    return math.log1p(math.tan(math.sqrt(squared_length)) ** 2)
