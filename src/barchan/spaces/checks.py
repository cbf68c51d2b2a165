"""Checks of the numbers that spaces and their estimators take."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.measure import Measure, checked_masses
from barchan.geometry.period import PeriodLike
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError


def check_length(value: float, name: str) -> None:
    """Refuse anything but a positive, finite number."""
    if not _is_length(value):
        raise InputError(f"{name} must be a positive, finite length in the points' units, not {value!r}.")


def check_period(period: PeriodLike) -> PeriodLike:
    """A positive length for every axis, or one or None for each axis. Sequences come back as tuples."""
    entries = np.asarray(period, dtype=object)
    for entry in entries.flat:
        if entries.ndim > 1 or isinstance(entry, bool) or not (entry is None or _is_length(entry)):
            raise InputError(
                f"period must be a positive length, or have one or None for each axis, not {period!r}."
            )
    # scikit-learn's clone wants the very object that it passed.
    return period if isinstance(period, tuple) or not entries.ndim else tuple(entries.tolist())


def _is_length(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def checked_weights(weights: ArrayLike | None, count: int) -> Floats:
    """`count` non-negative weights that sum to 1; equal ones by default."""
    shares = np.ones(count) if weights is None else checked_masses(weights, "weights")
    if shares.shape != (count,) or not shares.any():
        raise InputError(f"Give {count} weights, one for each measure, and not all zero; got {shares}.")
    return shares / shares.sum()


def check_pair(mu: Measure, nu: Measure) -> None:
    """Refuse anything but two Measures of one dimension."""
    if not (isinstance(mu, Measure) and isinstance(nu, Measure)):
        raise InputError(
            "Transport needs two Measures. Wrap a point cloud in Measure(points, masses), and an image "
            "in Measure.from_field(values)."
        )
    if mu.ndim != nu.ndim:
        raise InputError(f"The measures must have one dimension, but are in {mu.ndim}-D and {nu.ndim}-D.")
