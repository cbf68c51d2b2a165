"""Choosing a Gaussian-process prior by marginal likelihood."""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel
from barchan.surrogate.covariance import (
    FAMILY,
    GAUSSIAN,
    LOG_NOISE,
    LOG_TREND,
    LOG_VARIANCE,
    MATERN_3_2,
    MATERN_5_2,
    bend,
    correlation,
    default_prior,
    gram,
)

_MOST_SITES = 160
_LENGTH_SPREAD = 2.0
_BEND_SPREAD = 2.0
_NOISE_RANGE = (-27.0, -2.0)


def choose_prior(points: Floats, values: Floats, start: Floats | None = None, weight: float = 1.0) -> Floats:
    """The most probable prior for centred `values` (P, D), whose columns share it.

    The columns count as `weight` independent functions. `start` is an earlier choice to refine.
    """
    dimensions = points.shape[1]
    rows = np.sort(np.random.default_rng(0).permutation(len(points))[:_MOST_SITES])
    points, scatter = points[rows], values[rows] @ values[rows].T
    size = np.trace(scatter)
    if len(points) < 4 or size == 0:
        return default_prior(dimensions)
    if start is None:
        start = default_prior(dimensions, 0.0)
        start[LOG_NOISE] = -10.0
    # Rounding hides the last-digit noise of a change of units from the optimiser.
    arguments = (points, np.round(scatter / size, 14), weight)
    best = first = _descend(start, MATERN_5_2, *arguments)
    for family, stretch in ((GAUSSIAN, -0.7), (MATERN_3_2, 0.5)):
        guess = first[1].copy()
        guess[:dimensions] += stretch
        best = min(best, _descend(guess, family, *arguments), key=lambda fit: fit[0])
        if best is not first:
            break
    prior = best[1]
    variance = np.trace(np.linalg.solve(gram(points, prior), scatter)) / (len(points) * values.shape[1])
    prior[LOG_VARIANCE] = np.log(max(variance, 1e-300))
    return prior


def _descend(
    guess: Floats, family: int, points: Floats, scatter: Floats, weight: float
) -> tuple[float, Floats]:
    from scipy.optimize import minimize

    dimensions = points.shape[1]
    fit = minimize(
        surprise,
        guess[:FAMILY],
        (family, points, scatter, weight),
        method="L-BFGS-B",
        jac=True,
        bounds=[(-3.0, 5.0)] * dimensions + [(-3.0, 8.0)] * dimensions + [(-8.0, 12.0), _NOISE_RANGE],
        options={"maxiter": 50, "ftol": 1e-6},
    )
    return fit.fun, np.append(fit.x, [family, 0.0])


def surprise(
    free: Floats, family: int, points: Floats, scatter: Floats, weight: float
) -> tuple[float, Floats]:
    """Minus the log posterior of a prior, with its variance profiled out, and the gradient."""
    from scipy.linalg.lapack import dpotrf, dpotrs

    count, dimensions = points.shape
    prior = np.append(free, [family, 0.0])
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
    # Per value, so that the optimiser's first step is of order one.
    return (value + 0.5 * departures @ departures) / (weight * count), gradient / (weight * count)


def _pull_back(sensitivity: Floats, points: Floats, prior: Floats) -> Floats:
    """Turn a symmetric gradient with respect to `gram` into one with respect to the prior's free numbers."""
    dimensions = points.shape[1]
    sites = bend(points, prior)
    by_distance = _pull_distances(sensitivity, sites, np.exp(-2 * prior[:dimensions]), prior[FAMILY])
    trend, noise = np.exp(prior[LOG_TREND]), np.exp(prior[LOG_NOISE]) * np.trace(sensitivity)
    by_trend = 2 * trend * sites @ sensitivity
    nudged = prior.copy()
    nudged[dimensions : 2 * dimensions] += 1e-6
    by_bend = (bend(points, nudged) - sites) / 1e-6
    return np.concatenate(
        [
            -(by_distance * sites).sum(axis=1),
            ((by_distance + by_trend) * by_bend).sum(axis=1),
            [trend * sensitivity.sum() + (by_trend * sites).sum() / 2, noise],
        ]
    )


@kernel
def _pull_distances(sensitivity: Floats, sites: Floats, stiffness: Floats, family: float) -> Floats:
    """The gradient (Q, P) with respect to the sites, through the stationary term."""
    gradient = np.zeros(sites.shape)
    for first in range(sites.shape[1]):
        for second in range(first):
            squared = 0.0
            for axis in range(len(sites)):
                squared += stiffness[axis] * (sites[axis, first] - sites[axis, second]) ** 2
            pull = (
                2
                * (sensitivity[first, second] + sensitivity[second, first])
                * correlation(squared, family)[1]
            )
            for axis in range(len(sites)):
                step = pull * stiffness[axis] * (sites[axis, first] - sites[axis, second])
                gradient[axis, first] += step
                gradient[axis, second] -= step
    return gradient
