"""The Gaussian-process prior over the parameters.

A prior is a flat array of Q log lengths, Q bends, and four numbers more (see the indices below).
The covariance is a stationary term on bent and stretched axes, plus a linear trend.
"""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel, vector_kernel

LOG_TREND, LOG_NOISE, FAMILY, LOG_VARIANCE = -4, -3, -2, -1
MATERN_3_2, MATERN_5_2, GAUSSIAN = 0, 1, 2

# A bent axis goes on straight below this argument of its logarithm, so that any query has a value.
_KNEE = 0.125
_JITTER = 1e-13


def default_prior(dimensions: int, log_length: float = 0.5, family: int = MATERN_5_2) -> Floats:
    """Equal lengths, straight axes, a trend as large as the rest, and hardly any noise."""
    return np.concatenate([np.full(dimensions, log_length), np.zeros(dimensions), [0.0, -14.0, family, 0.0]])


@kernel
def bend(points: Floats, prior: Floats) -> Floats:
    """Points (M, Q) of the unit cube on the prior's axes, as (Q, M), centred on zero.

    A bend b maps an axis by the logarithm whose slope falls by a factor exp(b) from one end to the other.
    """
    count, dimensions = points.shape
    bent = np.empty((dimensions, count))
    for axis in range(dimensions):
        rate = prior[dimensions + axis]
        growth = np.expm1(rate)
        knee = _KNEE * min(1.0, 1 + growth)
        for index in range(count):
            step = growth * points[index, axis]
            if rate == 0:
                bent[axis, index] = points[index, axis] - 0.5
            elif 1 + step > knee:
                bent[axis, index] = np.log1p(step) / rate - 0.5
            else:
                bent[axis, index] = (np.log(knee) + (1 + step - knee) / knee) / rate - 0.5
    return bent


@vector_kernel
def covariances(queries: Floats, sites: Floats, prior: Floats) -> Floats:
    """The (M, P) covariances, at unit variance and without noise, between two sets of bent points."""
    result = np.zeros((queries.shape[1], sites.shape[1]))
    trend = np.exp(prior[LOG_TREND])
    for query in range(len(result)):
        row = result[query]
        for axis in range(len(sites)):
            stiffness, here = np.exp(-2 * prior[axis]), queries[axis, query]
            for site in range(len(row)):
                row[site] += stiffness * (sites[axis, site] - here) ** 2
        for site in range(len(row)):
            row[site] = correlation(row[site], prior[FAMILY])[0] + trend
        for axis in range(len(sites)):
            slope = trend * queries[axis, query]
            for site in range(len(row)):
                row[site] += slope * sites[axis, site]
    return result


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


def gram(points: Floats, prior: Floats) -> Floats:
    """The (P, P) covariance of noisy values at `points`, at unit variance."""
    sites = bend(points, prior)
    matrix = covariances(sites, sites, prior)
    matrix.flat[:: len(matrix) + 1] += np.exp(prior[LOG_NOISE]) + _JITTER * np.exp(prior[LOG_TREND])
    return matrix
