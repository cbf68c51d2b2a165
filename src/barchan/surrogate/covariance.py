"""The Gaussian-process prior over the parameters, and its choice by marginal likelihood.

A prior is a flat array of Q log lengths, Q bends, and four numbers more (see the indices below).
The covariance is a Matern 5/2 or a Gaussian term on bent and stretched axes, plus a linear trend.
"""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel, vector_kernel

LOG_TREND, LOG_NOISE, SMOOTH, LOG_VARIANCE = -4, -3, -2, -1

_MOST_SITES = 160
_BEND_SPREAD = 1.0
_LENGTH_SPREAD = 2.0


def default_prior(dimensions: int, log_length: float = 0.5, smooth: bool = False) -> Floats:
    """Equal lengths, straight axes, a trend as large as the rest, and hardly any noise."""
    return np.concatenate([np.full(dimensions, log_length), np.zeros(dimensions), [0.0, -14.0, smooth, 0.0]])


@kernel
def bend(points: Floats, prior: Floats) -> Floats:
    """Points (M, Q) of the unit cube on the prior's bent axes, as (Q, M), centred on zero."""
    count, dimensions = points.shape
    bent = np.empty((dimensions, count))
    for axis in range(dimensions):
        rate = prior[dimensions + axis]
        for index in range(count):
            offset = points[index, axis] - 0.5
            bent[axis, index] = np.expm1(rate * offset) / rate if rate != 0 else offset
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
            row[site] = _correlation(row[site], prior[SMOOTH]) + trend
        for axis in range(len(sites)):
            slope = trend * queries[axis, query]
            for site in range(len(row)):
                row[site] += slope * sites[axis, site]
    return result


@kernel
def _correlation(squared_distance: float, smooth: float) -> float:
    if smooth:
        return np.exp(-0.5 * squared_distance)
    reach = np.sqrt(5 * squared_distance)
    return (1 + reach + reach * reach / 3) * np.exp(-reach)


def gram(points: Floats, prior: Floats) -> Floats:
    """The (P, P) covariance of noisy values at `points`, at unit variance."""
    sites = bend(points, prior)
    matrix = covariances(sites, sites, prior)
    matrix.flat[:: len(matrix) + 1] += np.exp(prior[LOG_NOISE]) * (1 + np.exp(prior[LOG_TREND]))
    return matrix


def choose_prior(points: Floats, values: Floats, start: Floats | None = None, weight: float = 1.0) -> Floats:
    """The most probable prior for centred `values` (P, D), whose columns share it.

    The columns count as `weight` independent functions. `start` is an earlier choice to refine.
    """
    from scipy.optimize import minimize

    dimensions = points.shape[1]
    stride = -(-len(points) // _MOST_SITES)
    rows = np.sort(np.random.default_rng(0).permutation(len(points))[: len(points) // stride])
    points, scatter = points[rows], values[rows] @ values[rows].T
    size = np.trace(scatter)
    if len(points) < 4 or size == 0:
        return default_prior(dimensions)
    bounds = [(-3.0, 5.0)] * dimensions + [(-4.0, 4.0)] * dimensions + [(-8.0, 12.0), (-23.0, 3.0)]
    starts = (
        [default_prior(dimensions, 0.0, smooth) for smooth in (False, True)] if start is None else [start]
    )
    fits = []
    for guess in starts:
        free = guess[:SMOOTH].copy()
        free[-1] = max(free[-1], -8.0) if start is None else free[-1]
        arguments = (guess[SMOOTH], points, np.round(scatter / size, 14), weight)
        fit = minimize(
            _surprise, free, arguments, "L-BFGS-B", True, bounds=bounds, options={"maxiter": 50, "ftol": 1e-5}
        )
        fits.append((fit.fun, np.append(fit.x, [guess[SMOOTH], 0.0])))
    prior = min(fits, key=lambda fit: fit[0])[1]
    variance = np.trace(np.linalg.solve(gram(points, prior), scatter)) / (len(points) * values.shape[1])
    prior[LOG_VARIANCE] = np.log(max(variance, 1e-300))
    return prior


def _surprise(
    free: Floats, smooth: float, points: Floats, scatter: Floats, weight: float
) -> tuple[float, Floats]:
    """Minus the log posterior of a prior, with its variance profiled out, and the gradient."""
    from scipy.linalg.lapack import dpotrf, dpotrs

    count, dimensions = points.shape
    prior = np.append(free, [smooth, 0.0])
    factor, failed = dpotrf(gram(points, prior), lower=True)
    if failed:
        return 1e10, np.zeros_like(free)
    inverse = dpotrs(factor, np.eye(count), lower=True)[0]
    explained = inverse @ scatter
    misfit = max(np.trace(explained), 1e-300)
    value = weight * (0.5 * count * np.log(misfit) + np.log(factor.diagonal()).sum())
    sensitivity = 0.5 * weight * (inverse - count / misfit * explained @ inverse)
    gradient = _pull_back(sensitivity, points, prior)
    spreads = np.repeat([_LENGTH_SPREAD, _BEND_SPREAD], dimensions)
    departures = free[: 2 * dimensions] / spreads
    gradient[: 2 * dimensions] += departures / spreads
    return value + 0.5 * departures @ departures, gradient


def _pull_back(sensitivity: Floats, points: Floats, prior: Floats) -> Floats:
    """Turn a symmetric gradient with respect to `gram` into one with respect to the prior's free numbers."""
    dimensions = points.shape[1]
    sites, stiffness = bend(points, prior).T, np.exp(-2 * prior[:dimensions])
    products = (sites * stiffness) @ sites.T
    squared = np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
    reach = np.sqrt(5 * squared)
    slope = -0.5 * np.exp(-0.5 * squared) if prior[SMOOTH] else -5 / 6 * (1 + reach) * np.exp(-reach)
    pairs = sensitivity * slope
    by_distance = 4 * stiffness * (pairs.sum(axis=1)[:, None] * sites - pairs @ sites)
    trend, noise = np.exp(prior[LOG_TREND]), np.exp(prior[LOG_NOISE]) * np.trace(sensitivity)
    by_trend = 2 * trend * sensitivity @ sites
    rates, offsets = prior[dimensions : 2 * dimensions], points - 0.5
    straight = abs(rates) < 1e-6
    by_rate = np.where(
        straight, offsets**2 / 2, (offsets * np.exp(rates * offsets) - sites) / np.where(straight, 1, rates)
    )
    return np.concatenate(
        [
            -(by_distance * sites).sum(axis=0),
            ((by_distance + by_trend) * by_rate).sum(axis=0),
            [trend * (sensitivity.sum() + noise) + (by_trend * sites).sum() / 2, noise * (1 + trend)],
        ]
    )
