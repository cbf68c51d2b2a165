"""Choosing hyperparameters by marginal likelihood."""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel
from barchan.surrogate.gaussian_process.covariance import (
    GAUSSIAN,
    MATERN_3_2,
    MATERN_5_2,
    QUADRATIC,
    Hyperparameters,
    correlation,
)
from barchan.surrogate.gaussian_process.process import GaussianProcess

FAMILIES = (MATERN_5_2, GAUSSIAN, MATERN_3_2)
# The search is cubic in the points, and more of them hardly change its result.
_MOST_POINTS = 160
# The standard deviations of the normal hyperpriors on a log length and on a warp.
_HYPERPRIOR = (2.0, 1.0)
# Log lengths at which the families look alike.
_STRETCH = {GAUSSIAN: -0.7, MATERN_5_2: 0.0, MATERN_3_2: 0.5}
# A quadratic must be right to 1% or better, since it cannot bend to what it leaves.
_QUADRATIC_LOG_NOISES = np.arange(-27.0, -10.0, 2.0)
# A log length at which an axis has no say.
_ENDLESS = 5.0


def fit_hyperparameters(
    points: Floats, values: Floats, start: Hyperparameters | None = None, families: tuple[int, ...] = FAMILIES
) -> tuple[Hyperparameters, float]:
    """The most probable hyperparameters, and their negative log posterior in nats a point.

    The columns of the centred `values` (P, D) share them and count as one function. `start` is an
    earlier choice to refine.
    """
    points, scatter = _scatter(points, values)
    size = np.trace(scatter)
    fits: list[tuple[Hyperparameters, float]] = []
    start = start or Hyperparameters.isotropic(points.shape[1], 0.0)._replace(log_noise=-10.0)
    for family in families if len(points) >= 4 and size > 0 else ():
        guess = fits[0][0] if fits else start
        lengths = guess.log_lengths + (_STRETCH[family] - _STRETCH[guess.family])
        # Rounding hides the last-digit noise of a change of units from the optimiser.
        fits.append(
            _minimise(
                guess._replace(log_lengths=lengths, family=family), points, np.round(scatter / size, 14)
            )
        )
        if fits[-1][1] < fits[0][1]:
            break
    best, cost = min(fits, key=lambda fit: fit[1], default=(Hyperparameters.isotropic(points.shape[1]), 0.0))
    variance = np.trace(GaussianProcess(points, best).solve(scatter / values.shape[1])) / len(points)
    return best._replace(log_variance=np.log(max(variance, 1e-300))), cost


def fit_quadratic(points: Floats, values: Floats) -> tuple[Hyperparameters, float]:
    """As `fit_hyperparameters`, among the polynomials that are quadratic in one parameter or in all."""
    (points, scatter), dimensions = _scatter(points, values), points.shape[1]
    if len(points) < 4 or not scatter.any():
        return Hyperparameters.isotropic(dimensions), np.inf
    fits = []
    for curved in np.vstack([np.eye(dimensions), np.ones(dimensions)]):
        prior = Hyperparameters(_ENDLESS * (1 - curved), 0 * curved, 0.0, -np.inf, QUADRATIC)
        variances, vectors = np.linalg.eigh(GaussianProcess(points, prior).gram())
        noisy = np.maximum(variances, 0) + np.exp(_QUADRATIC_LOG_NOISES[:, None])
        misfits = np.maximum(((scatter @ vectors * vectors).sum(axis=0) / noisy).sum(axis=1), 1e-300)
        costs = (np.log(misfits / np.trace(scatter)) + np.log(noisy).mean(axis=1)) / 2
        best = np.argmin(costs)
        log_variance = np.log(misfits[best] / (len(points) * values.shape[1]))
        fits.append(
            (prior._replace(log_noise=_QUADRATIC_LOG_NOISES[best], log_variance=log_variance), costs[best])
        )
    return min(fits, key=lambda fit: fit[1])


def _scatter(points: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Enough of the points, and the products of their values."""
    rows = np.sort(np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS])
    return points[rows], values[rows].astype(np.float64) @ values[rows].T


def _minimise(guess: Hyperparameters, points: Floats, scatter: Floats) -> tuple[Hyperparameters, float]:
    from scipy.optimize import minimize

    dimensions = points.shape[1]
    fit = minimize(
        negative_log_posterior,
        guess.packed()[:-2],
        (guess.family, points, scatter),
        method="L-BFGS-B",
        jac=True,
        bounds=[(-3.0, 5.0)] * dimensions + [(-3.0, 8.0)] * dimensions + [(-8.0, 12.0), (-27.0, -2.0)],
        options={"maxiter": 50, "ftol": 1e-6},
    )
    return Hyperparameters.unpack(np.append(fit.x, [guess.family, 0.0])), fit.fun


def negative_log_posterior(
    free: Floats, family: int, points: Floats, scatter: Floats
) -> tuple[float, Floats]:
    """Its value and gradient in the packed hyperparameters but the last two; the variance is profiled out."""
    count, dimensions = points.shape
    process = GaussianProcess(points, Hyperparameters.unpack(np.append(free, [family, 0.0])))
    inverse = process.solve(np.eye(count))
    explained = inverse @ scatter
    misfit = max(np.trace(explained), 1e-300)
    value = 0.5 * count * np.log(misfit) + np.log(process.cholesky.diagonal()).sum()
    gradient = _pull_back(0.5 * (inverse - count / misfit * explained @ inverse), points, process)
    spreads = np.repeat(_HYPERPRIOR, dimensions)
    departures = free[: 2 * dimensions] / spreads
    gradient[: 2 * dimensions] += departures / spreads
    # Per point, so that the optimiser's first step is of order one.
    return (value + 0.5 * departures @ departures) / count, gradient / count


def _pull_back(by_gram: Floats, points: Floats, process: GaussianProcess) -> Floats:
    """Turn a symmetric gradient with respect to the Gram matrix into one in the free hyperparameters."""
    known, inputs = process.hyperparameters, process.inputs
    by_distance = _pull_distances(by_gram, inputs, np.exp(-2 * known.log_lengths), float(known.family))
    trend, noise = np.exp(known.log_trend), np.exp(known.log_noise) * np.trace(by_gram)
    by_trend = 2 * trend * inputs @ by_gram
    by_warp = (GaussianProcess(points, known._replace(warps=known.warps + 1e-6)).inputs - inputs) / 1e-6
    return np.concatenate(
        [
            -(by_distance * inputs).sum(axis=1),
            ((by_distance + by_trend) * by_warp).sum(axis=1),
            [trend * by_gram.sum() + (by_trend * inputs).sum() / 2, noise],
        ]
    )


@kernel
def _pull_distances(by_gram: Floats, inputs: Floats, precisions: Floats, family: float) -> Floats:
    """The gradient (Q, P) with respect to the warped inputs, through the stationary term."""
    gradient = np.zeros(inputs.shape)
    for first in range(inputs.shape[1]):
        for second in range(first):
            squared = 0.0
            for axis in range(len(inputs)):
                squared += precisions[axis] * (inputs[axis, first] - inputs[axis, second]) ** 2
            pull = 2 * (by_gram[first, second] + by_gram[second, first]) * correlation(squared, family)[1]
            for axis in range(len(inputs)):
                step = pull * precisions[axis] * (inputs[axis, first] - inputs[axis, second])
                gradient[axis, first] += step
                gradient[axis, second] -= step
    return gradient
