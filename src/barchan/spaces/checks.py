"""Checks of the numbers that spaces and their estimators take."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.measure import checked_masses
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError


def check_length(value: Any, name: str) -> None:
    """Refuse anything but a positive, finite number."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a positive, finite length in the points' units, not {value!r}.")


def check_count(value: Any, name: str, optional: bool = False) -> None:
    """Refuse anything but a whole number from 1 up, or None if it is optional."""
    if value is None and optional:
        return
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, at least 1, not {value!r}.")


def checked_weights(weights: ArrayLike | None, count: int) -> Floats:
    """`count` non-negative weights that sum to 1; equal ones by default."""
    shares = np.ones(count) if weights is None else checked_masses(weights, "weights")
    if shares.shape != (count,) or not shares.any():
        raise InputError(f"Give {count} weights, one for each measure, and not all zero; got {shares}.")
    return shares / shares.sum()
