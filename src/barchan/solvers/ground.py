"""The ground cost |x - y|^p between points, with offsets taken the short way round periodic axes."""

import math
from typing import TypeAlias

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.runtime.jit import finite_kernel, inline, kernel, vector_kernel

# The exponent p, and each axis's period or 0. None stands for the squared Euclidean cost.
Ground: TypeAlias = tuple[float, Floats]

OVERFLOW = "The costs between these points overflow. Give them in larger units."
# Costs must lie between this and its inverse, to leave room for their digits and their sums.
SMALLEST_COST = 1e-270
# Squares under this share of the squared norms lose over three digits in a matrix product, and are redone.
_CANCELLATION = 1e-3
# From this many dimensions on, a matrix product is quicker than differences.
_PRODUCT_DIMENSIONS = 9


@inline
def wrapped(offset: float, period: float) -> float:
    """The shortest offset that differs by whole periods, if there is a period."""
    return offset - period * np.rint(offset / period) if period else offset


@inline
def squared_length(x: Floats, i: int, y: Floats, j: int, periods: Floats) -> float:
    total = 0.0
    for axis in range(x.shape[1]):
        total += wrapped(x[i, axis] - y[j, axis], periods[axis]) ** 2
    return total


@inline
def to_cost(squared: float, p: float) -> float:
    """A length to the power p, from its square."""
    return squared if p == 2 else math.sqrt(squared) if p == 1 else math.pow(squared, p / 2)


def simplified(x: Floats, y: Floats, ground: Ground | None) -> Ground | None:
    """None if the ground cost between these points is the squared Euclidean one after all."""
    return None if not ground or (ground[0] == 2 and not _any_wraps(x, y, ground[1])) else ground


@kernel
def _any_wraps(x: Floats, y: Floats, periods: Floats) -> bool:
    for axis in range(len(periods)):
        low, high = np.inf, -np.inf
        for cloud in x, y:
            for i in range(len(cloud) if periods[axis] else 0):
                low, high = min(low, cloud[i, axis]), max(high, cloud[i, axis])
        if high - low > periods[axis] / 2:
            return True
    return False


@finite_kernel
def fill_costs(x: Floats, y: Floats, p: float, periods: Floats, costs: Floats) -> None:
    """Write the costs between (n, d) and (m, d) points into the first n rows and m columns of `costs`."""
    axes = np.empty((y.shape[1], len(y)))
    for j in range(len(y)):
        for axis in range(len(axes)):
            axes[axis, j] = y[j, axis]
    for i in range(len(x)):
        line = costs[i]
        for j in range(len(y)):
            line[j] = 0.0
        for axis in range(len(axes)):
            coordinate, period = x[i, axis], periods[axis]
            inverse = 1 / period if period else 0.0
            for j in range(len(y)):
                offset = coordinate - axes[axis, j]
                line[j] += (offset - period * np.rint(offset * inverse)) ** 2
        _to_costs(line, len(y), p)


@inline
def _to_costs(line: Floats, count: int, p: float) -> None:
    # A loop of its own lets the square root vectorise.
    for j in range(count if p == 1 else 0):
        line[j] = math.sqrt(line[j])
    for j in range(count if p != 1 and p != 2 else 0):
        line[j] = to_cost(line[j], p)


def cost_matrix(x: Floats, y: Floats, ground: Ground | None) -> Floats:
    """(n, m) the costs between (n, d) and (m, d) points, each to about 1e-12 of itself or better."""
    p, periods = ground or (2.0, np.zeros(x.shape[1]))
    if x.shape[1] < _PRODUCT_DIMENSIONS or periods.any() or not len(x):
        fill_costs(x, y, p, periods, costs := np.empty((len(x), len(y))))
        return costs
    # Centring costs two copies, so it is done only where a sample shows that it saves digits.
    sample = x[:: len(x) // 8 + 1]
    centre = sample.mean(axis=0)
    is_offset = np.square(centre).sum() > 0.9 * np.square(sample).sum() / len(sample)
    left, right = (x - centre, y - centre) if is_offset else (x, y)
    x_norms, y_norms = np.einsum("ij,ij->i", left, left), np.einsum("ij,ij->i", right, right)
    if not x_norms.max() + y_norms.max(initial=0) < 0.1 / SMALLEST_COST:
        raise InputError(OVERFLOW)
    _from_products(costs := left @ right.T, x, x_norms, y, y_norms, p)
    return costs


@vector_kernel
def _from_products(costs: Floats, x: Floats, x_norms: Floats, y: Floats, y_norms: Floats, p: float) -> None:
    """Turn the points' inner products into costs, given their squared norms."""
    for i in range(len(x)):
        line, own, inexact = costs[i], x_norms[i], 0
        for j in range(len(y)):
            line[j] = own + y_norms[j] - 2 * line[j]
            inexact += line[j] < _CANCELLATION * (own + y_norms[j])
        for j in range(len(y) if inexact else 0):
            if line[j] < _CANCELLATION * (own + y_norms[j]):
                total = 0.0
                for axis in range(x.shape[1]):
                    total += (x[i, axis] - y[j, axis]) ** 2
                line[j] = total
        _to_costs(line, len(y), p)
