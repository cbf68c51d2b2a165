"""Checks of the numbers that spaces and their estimators take."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.measure import checked_masses
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError


def check_length(value: float, name: str) -> None:
    """Refuse anything but a positive, finite number."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a positive, finite length in the points' units, not {value!r}.")


def checked_weights(weights: ArrayLike | None, count: int) -> Floats:
    """`count` non-negative weights that sum to 1; equal ones by default."""
    shares = np.ones(count) if weights is None else checked_masses(weights, "weights")
    if shares.shape != (count,) or not shares.any():
        raise InputError(f"Give {count} weights, one for each measure, and not all zero; got {shares}.")
    return shares / shares.sum()
