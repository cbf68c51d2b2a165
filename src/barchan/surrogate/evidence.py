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

FAMILIES = (MATERN_5_2, GAUSSIAN, MATERN_3_2)
_MOST_SITES = 160
_LENGTH_SPREAD = 2.0
_BEND_SPREAD = 1.0
_NOISE_RANGE = (-27.0, -2.0)
# Log lengths at which the families look alike.
_STRETCH = {GAUSSIAN: -0.7, MATERN_5_2: 0.0, MATERN_3_2: 0.5}


def choose_prior(
    points: Floats,
    values: Floats,
    start: Floats | None = None,
    families: tuple[int, ...] = FAMILIES,
) -> Floats:
    """The most probable prior for centred `values` (P, D), whose columns share it and count as one function.

    `start` is an earlier choice to refine.
    """
    return weigh_evidence(points, values, start, families)[1]


def weigh_evidence(
    points: Floats, values: Floats, start: Floats | None, families: tuple[int, ...]
) -> tuple[float, Floats]:
    """How surprising the values are, in nats a snapshot, under the most probable prior; and that prior."""
    dimensions = points.shape[1]
    rows = np.sort(np.random.default_rng(0).permutation(len(points))[:_MOST_SITES])
    points, scatter = points[rows], values[rows].astype(np.float64) @ values[rows].T
    size = np.trace(scatter)
    if len(points) < 4 or size == 0:
        return 0.0, _with_variance(default_prior(dimensions), points, scatter / values.shape[1])
    if start is None:
        start = default_prior(dimensions, 0.0)
        start[LOG_NOISE] = -10.0
    # Rounding hides the last-digit noise of a change of units from the optimiser.
    shape = np.round(scatter / size, 14)
    fits: list[tuple[float, Floats]] = []
    for family in families:
        guess = (fits[0][1] if fits else start).copy()
        guess[:dimensions] += _STRETCH[family] - _STRETCH[int(guess[FAMILY])]
        fits.append(_descend(guess, family, points, shape))
        if fits[-1][0] < fits[0][0]:
            break
    cost, prior = min(fits, key=lambda fit: fit[0])
    return cost, _with_variance(prior, points, scatter / values.shape[1])


def _with_variance(prior: Floats, points: Floats, scatter: Floats) -> Floats:
    variance = np.trace(np.linalg.solve(gram(points, prior), scatter)) / len(points)
    prior[LOG_VARIANCE] = np.log(max(variance, 1e-300))
    return prior


def _descend(guess: Floats, family: int, points: Floats, scatter: Floats) -> tuple[float, Floats]:
    from scipy.optimize import minimize

    dimensions = points.shape[1]
    fit = minimize(
        surprise,
        guess[:FAMILY],
        (family, points, scatter),
        method="L-BFGS-B",
        jac=True,
        bounds=[(-3.0, 5.0)] * dimensions + [(-3.0, 8.0)] * dimensions + [(-8.0, 12.0), _NOISE_RANGE],
        options={"maxiter": 50, "ftol": 1e-6},
    )
    return fit.fun, np.append(fit.x, [family, 0.0])


def surprise(free: Floats, family: int, points: Floats, scatter: Floats) -> tuple[float, Floats]:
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
    value = 0.5 * count * np.log(misfit) + np.log(factor.diagonal()).sum()
    sensitivity = 0.5 * (inverse - count / misfit * explained @ inverse)
    gradient = _pull_back(sensitivity, points, prior)
    spreads = np.repeat([_LENGTH_SPREAD, _BEND_SPREAD], dimensions)
    departures = free[: 2 * dimensions] / spreads
    gradient[: 2 * dimensions] += departures / spreads
    # Per value, so that the optimiser's first step is of order one.
    return (value + 0.5 * departures @ departures) / count, gradient / count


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
