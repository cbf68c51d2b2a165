"""The covariance function: a stationary term on warped and stretched axes, plus a linear trend."""

import inspect
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel, vector_kernel

MATERN_3_2, MATERN_5_2, GAUSSIAN, QUADRATIC = range(4)

# A warped axis goes on straight below this argument of its logarithm, so that any query has a value.
_KNEE = 0.125
# Places in the packed hyperparameters.
_LOG_TREND, _FAMILY = -4, -2


class Hyperparameters(NamedTuple):
    """A process's prior.

    Attributes
    ----------
    log_lengths : array of shape (Q,)
        The correlation length along each axis of the unit cube.
    warps : array of shape (Q,)
        A warp w maps its axis by the logarithm whose slope falls by a factor exp(w) from end to end.
    log_trend, log_noise : float
        The variances of the linear trend and of the noise, relative to the stationary term's.
    family : MATERN_3_2, MATERN_5_2, GAUSSIAN or QUADRATIC
        The last puts the square of a dot product in place of the stationary term.
    log_variance : float
        The stationary term's variance.
    """

    log_lengths: Floats
    warps: Floats
    log_trend: float = 0.0
    log_noise: float = -14.0
    family: int = MATERN_5_2
    log_variance: float = 0.0

    @classmethod
    def isotropic(
        cls, dimensions: int, log_length: float = 0.5, family: int = MATERN_5_2
    ) -> "Hyperparameters":
        """Equal lengths, no warps, a trend as large as the rest, and hardly any noise."""
        return cls(np.full(dimensions, log_length), np.zeros(dimensions), family=family)

    def packed(self) -> Floats:
        """All 2 Q + 4 numbers in order, as kernels and the model file take them."""
        return np.concatenate([self.log_lengths, self.warps, self[2:]])

    @classmethod
    def unpack(cls, packed: Floats) -> "Hyperparameters":
        lengths, warps = packed[:-4].reshape(2, -1)
        return cls(lengths, warps, packed[-4], packed[-3], int(packed[-2]), packed[-1])


@kernel
def warp_inputs(points: Floats, packed: Floats) -> Floats:
    """Points (M, Q) of the unit cube on the warped axes, as (Q, M), centred on zero."""
    count, dimensions = points.shape
    warped = np.empty((dimensions, count))
    for axis in range(dimensions):
        rate = packed[dimensions + axis]
        growth = np.expm1(rate)
        knee = _KNEE * min(1.0, 1 + growth)
        for index in range(count):
            step = growth * points[index, axis]
            if rate == 0:
                warped[axis, index] = points[index, axis] - 0.5
            elif 1 + step > knee:
                warped[axis, index] = np.log1p(step) / rate - 0.5
            else:
                warped[axis, index] = (np.log(knee) + (1 + step - knee) / knee) / rate - 0.5
    return warped


@vector_kernel
def covariances(queries: Floats, inputs: Floats, packed: Floats) -> Floats:
    """The (M, P) covariances, at unit variance and without noise, between two sets of warped points."""
    result = np.zeros((queries.shape[1], inputs.shape[1]))
    trend, quadratic = np.exp(packed[_LOG_TREND]), packed[_FAMILY] == QUADRATIC
    for query in range(len(result)):
        row = result[query]
        for axis in range(len(inputs)):
            precision, here = np.exp(-2 * packed[axis]), queries[axis, query]
            for index in range(len(row)):
                there = inputs[axis, index]
                row[index] += precision * (there * here if quadratic else (there - here) ** 2)
        for index in range(len(row)):
            row[index] = trend + (
                row[index] ** 2 if quadratic else correlation(row[index], packed[_FAMILY])[0]
            )
        for axis in range(len(inputs)):
            slope = trend * queries[axis, query]
            for index in range(len(row)):
                row[index] += slope * inputs[axis, index]
    return result


def covariance_formula(point: Floats, inputs: Floats, prior: Hyperparameters) -> Floats:
    """`covariances` (P,) of one `point` (Q,) that is not yet warped, in plain NumPy for export."""
    rates = np.where(prior.warps == 0, 1, prior.warps)
    knee, argument = _KNEE * np.minimum(1, np.exp(rates)), 1 + np.expm1(rates) * point
    logarithm = np.log(np.maximum(argument, knee)) + np.minimum(argument - knee, 0) / knee
    warped = np.where(prior.warps == 0, point, logarithm / rates) - 0.5
    precisions, trend = np.exp(-2 * prior.log_lengths), np.exp(prior.log_trend) * (1 + warped @ inputs)
    if prior.family == QUADRATIC:
        return trend + np.square((precisions * warped) @ inputs)
    squared_distance = precisions @ np.square(inputs - warped[:, None])
    return trend + inspect.unwrap(correlation)(squared_distance, prior.family)[0]


@kernel
def correlation(squared_distance: float, family: float) -> tuple[float, float]:
    """The stationary term, and its derivative with respect to the squared distance."""
    if family == GAUSSIAN:
        decay = np.exp(-0.5 * squared_distance)
        return decay, -0.5 * decay
    reach = np.sqrt((3 if family == MATERN_3_2 else 5) * squared_distance)
    decay = np.exp(-reach)
    if family == MATERN_3_2:
        return (1 + reach) * decay, -1.5 * decay
    return (1 + reach + reach * reach / 3) * decay, -5 / 6 * (1 + reach) * decay
