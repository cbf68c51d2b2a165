"""The parameters that explain sensor readings, and how sure they are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from barchan.runtime.arrays import Booleans, Floats, finite_array, sobol_points
from barchan.runtime.errors import InputError
from barchan.surrogate.parameters import ParameterSpace
from barchan.surrogate.probe import Probe, slopes
from barchan.surrogate.shapes.probe import ShapedProbe

_SAMPLES = 512
_STARTS = 4
_MOVES = 2
_FINAL_MOVES = 6
# The standard deviation of a parameter that is only known to lie in its range.
_UNINFORMED = 12**-0.5

Function = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Calibration:
    """The result of `calibrate`, for all Q parameters in your units.

    Attributes
    ----------
    names : list of str
    params : array of shape (Q,)
        The values within the training range that fit the readings best.
    std, covariance : arrays of shape (Q,) and (Q, Q)
        The posterior's spread about `params`, from the noise and the model's own error. Zero if fixed.
    identified : array of shape (Q,)
        Whether the readings cut the spread that the training range alone leaves to a quarter or less.
    noise : float
        The readings' standard deviation: as given, or more if the best fit misses by far more.
    """

    names: list[str]
    params: Floats
    std: Floats
    covariance: Floats
    identified: Booleans
    noise: float


def calibrate(
    space: ParameterSpace,
    probe: Probe | ShapedProbe,
    given: ArrayLike,
    noise: float | None,
    fixed: Mapping[str, float],
) -> Calibration:
    """Find the parameters at which `probe` shows the `given` readings."""
    readings = finite_array(given, "readings")
    if readings.shape not in (probe.shape, probe.shape[:1] if probe.shape[1] == 1 else None):
        raise InputError(
            f"There are {probe.shape[0]} points of {probe.shape[1]} values each, "
            f"but readings has shape {readings.shape}."
        )
    readings = readings.reshape(probe.shape)
    if unknown := [name for name in fixed if name not in space.names]:
        raise InputError(f"The model has no parameter {unknown[0]!r}. It has {', '.join(space.names)}.")
    known = space.to_unit(
        space.rows(dict(zip(space.names, space.ranges[:, 0], strict=True)) | dict(fixed))[None]
    )
    free = np.array([space.names[index] not in fixed for index in space.varying])
    _check(readings.size, int(free.sum()), noise)

    def whole(points: Floats) -> Floats:
        unit = np.repeat(known, len(points), axis=0)
        unit[:, free] = points
        return unit

    size = float(np.ptp(readings) or abs(readings).max() or 1.0)

    def misses(points: Floats) -> Floats:
        return (probe(whole(points)) - readings).reshape(len(points), -1) / size

    rng = np.random.default_rng(0)
    samples = sobol_points(_SAMPLES, int(free.sum()), rng)
    best = _best_fit(misses, samples)
    blur = probe.std(whole(best[None])).ravel() / size
    level = _noise_level(misses(best[None])[0], blur, len(best), None if noise is None else noise / size)
    sigmas = np.maximum(np.hypot(level, blur), 1e-6)

    def scaled_misses(points: Floats) -> Floats:
        return misses(points) / sigmas

    samples = _sample_posterior(scaled_misses, samples, rng)
    best = _best_fit(scaled_misses, np.vstack([best, samples]), starts=1)
    params = space.from_unit(whole(best[None]))[0]
    offsets = space.from_unit(whole(samples)) - params
    params[[space.names.index(name) for name in fixed]] = list(fixed.values())
    covariance = offsets.T @ offsets / len(offsets)
    identified = np.zeros(len(params), dtype=bool)
    identified[space.varying[free]] = samples.std(axis=0) < _UNINFORMED / 4
    return Calibration(
        space.names, params, np.sqrt(covariance.diagonal()), covariance, identified, level * size
    )


def _check(readings: int, unknowns: int, noise: float | None) -> None:
    if unknowns == 0:
        raise InputError("Every parameter is fixed, so there is nothing to calibrate. Leave one free.")
    if noise is None and readings <= unknowns:
        raise InputError(
            f"{readings} readings cannot show their own noise beside {unknowns} parameters. Give noise."
        )
    if noise is not None and not 0 <= noise < np.inf:
        raise InputError(f"noise must be the readings' standard deviation, zero or more, not {noise}.")


def _best_fit(misses: Function, candidates: Floats, starts: int = _STARTS) -> Floats:
    """Least squares within the cube, from the most promising candidates."""
    from scipy.optimize import least_squares

    promising = candidates[np.argsort(np.square(misses(candidates)).sum(axis=1))[:starts]]
    fits = (
        least_squares(
            lambda x: misses(x[None])[0], start, lambda x: slopes(misses, x).T, (0, 1), ftol=1e-4, max_nfev=30
        )
        for start in promising
    )
    return min(fits, key=lambda fit: fit.cost).x


def _noise_level(misses: Floats, blur: Floats, unknowns: int, given: float | None) -> float:
    """The noise as given, unless the misses rule it out, or else as they show it."""
    from scipy.stats import chi2

    freedom = len(misses) - unknowns
    if given is not None:
        chi_squared = np.square(misses / np.maximum(np.hypot(given, blur), 1e-6)).sum()
        if chi_squared < chi2.isf(1e-3, len(misses)):
            return given
    # Student's factor, since the level is itself uncertain.
    return float(np.sqrt(misses @ misses / max(freedom - 2, 1)))


def _sample_posterior(misses: Function, samples: Floats, rng: np.random.Generator) -> Floats:
    """Sequential Monte Carlo: the likelihood is brought in by steps that keep half of the samples' weight."""
    from scipy.optimize import brentq

    costs, remaining = np.square(misses(samples)).sum(axis=1) / 2, 1.0

    def surplus(step: float) -> float:
        weights = np.exp(-step * (costs - costs.min()))
        return weights.sum() ** 2 / (weights @ weights) - len(weights) / 2

    while remaining > 0:
        step = remaining if surplus(remaining) >= 0 else brentq(surplus, 0, remaining, xtol=1e-300, rtol=1e-3)
        remaining -= step
        weights = np.exp(-step * (costs - costs.min()))
        picks = np.searchsorted(np.cumsum(weights), (np.arange(len(costs)) + 0.5) * weights.mean())
        samples, costs = samples[picks], costs[picks]
        for _ in range(_MOVES if remaining > 0 else _FINAL_MOVES):
            _move(misses, samples, costs, 1 - remaining, rng)
    return samples


def _move(misses: Function, samples: Floats, costs: Floats, power: float, rng: np.random.Generator) -> None:
    """A Metropolis step along the difference of two other samples, which follows ridges at any scale."""
    lengths = np.exp(rng.uniform(-1.5, 0.5, (len(samples), 1))) * 1.7 / np.sqrt(samples.shape[1])
    trials = samples + lengths * (rng.permutation(samples) - rng.permutation(samples))
    inside = np.flatnonzero(((trials >= 0) & (trials <= 1)).all(axis=1))
    trial_costs = np.square(misses(trials[inside])).sum(axis=1) / 2
    accepted = power * (trial_costs - costs[inside]) < rng.exponential(size=len(inside))
    samples[inside[accepted]], costs[inside[accepted]] = trials[inside[accepted]], trial_costs[accepted]
