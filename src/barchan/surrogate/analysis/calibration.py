"""The parameters that explain sensor readings, and how sure they are."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from barchan.runtime.arrays import Booleans, Floats, finite_array, sobol_points
from barchan.runtime.errors import ExtrapolationWarning, InputError, ValidationWarning
from barchan.surrogate.analysis.posterior import Function, sample_posterior
from barchan.surrogate.parameters import ParameterSpace
from barchan.surrogate.probe import Probe
from barchan.surrogate.protocol import slopes
from barchan.surrogate.shapes.probe import ShapedProbe

# The posterior's samples, and how many of the best of them start a least-squares fit.
_SAMPLES, _STARTS = 512, 4
# The chance that sound readings are said not to match, in each test.
_FALSE_ALARM = 1e-3
# A fit this near to an end of a range, as a share of it, lies on the edge.
_EDGE = 0.01
# The model's errors at many sensors count as about this many independent ones.
_INDEPENDENT_ERRORS = 4
# The standard deviation of a parameter that is only known to lie in its range.
_UNINFORMED = 12**-0.5


@dataclass(frozen=True, eq=False)
class Calibration:
    """The result of `calibrate`, for all Q parameters in your units.

    Attributes
    ----------
    names : list of str
    params : array of shape (Q,)
        The values within the training range that fit the readings best.
    std, covariance : arrays of shape (Q,) and (Q, Q)
        The posterior's spread about `params`, from the noise, the model's own error, and any mismatch
        or pull beyond the ranges. Zero if fixed.
    identified : array of shape (Q,)
        Whether the readings cut the spread that the training range alone leaves to a quarter or less.
    noise : float
        The readings' standard deviation: as given, or more if the best fit misses by far more.
    matches : bool
        Whether the noise and the model's own error explain what the best fit misses.
    on_edge : array of shape (Q,)
        Whether the fit lies on an end of the parameter's range, and the readings point beyond it.
    """

    names: list[str]
    params: Floats
    std: Floats
    covariance: Floats
    identified: Booleans
    noise: float
    matches: bool
    on_edge: Booleans


def calibrate(
    space: ParameterSpace,
    probe: Probe | ShapedProbe,
    places: Floats,
    given: ArrayLike,
    noise: float | None,
    fixed: Mapping[str, float],
) -> Calibration:
    """Find the parameters at which `probe`, at `places` (k, d), shows the `given` readings."""
    readings = finite_array(given, "readings")
    if readings.shape not in (probe.shape, probe.shape[:1] if probe.shape[1] == 1 else None):
        raise InputError(
            f"There are {probe.shape[0]} points of {probe.shape[1]} values each, "
            f"but readings has shape {readings.shape}."
        )
    readings = readings.reshape(probe.shape)
    space.check_names(fixed)
    known = space.to_unit(
        space.rows(dict(zip(space.names, space.ranges[:, 0], strict=True)) | dict(fixed))[None], far=False
    )
    free = np.array([name not in fixed for name in space.varying_names])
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
    model_std, missed = probe.std(whole(best[None]))[0] / size, misses(best[None]).reshape(probe.shape)
    level, bias = _noise_and_bias(
        missed, model_std, noise and noise / size, slopes(misses, best).T, missed + readings / size, places
    )
    sigmas = np.maximum(np.hypot(level, model_std.ravel()), 1e-6)
    # Errors that sensors share do not average out, and a bias may lie wholly along a parameter's effect.
    active = np.square(model_std).sum() ** 2 / (np.sum(model_std**4) + 1e-300)
    wider = np.sqrt(sigmas**2 + max(active / _INDEPENDENT_ERRORS - 1, 0) * model_std.ravel() ** 2 + bias**2)
    samples = sample_posterior(lambda points: misses(points) / wider, samples, rng)
    best = _best_fit(lambda points: misses(points) / sigmas, np.vstack([best, samples]), starts=1)
    beyond = _step_beyond(lambda points: misses(points) / sigmas, best)
    params = space.from_unit(whole(best[None]))[0]
    offsets = space.from_unit(whole(np.vstack([samples, best + beyond]))) - params
    params[[space.names.index(name) for name in fixed]] = list(fixed.values())
    covariance = offsets[:-1].T @ offsets[:-1] / len(samples) + np.outer(offsets[-1], offsets[-1])
    identified, on_edge = np.zeros((2, len(params)), dtype=bool)
    identified[space.varying[free]] = np.hypot(samples.std(axis=0), beyond) < _UNINFORMED / 4
    on_edge[space.varying[free]] = (abs(best - 0.5) > 0.5 - _EDGE) & ((best - 0.5) * beyond > 0)
    std = np.sqrt(covariance.diagonal())
    result = Calibration(space.names, params, std, covariance, identified, level * size, not bias, on_edge)
    _warn(result)
    return result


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


def _noise_and_bias(
    misses: Floats, model_std: Floats, given: float | None, design: Floats, values: Floats, points: Floats
) -> tuple[float, float]:
    """The readings' noise, and the norm of the part of the `misses` (k, C) that noise cannot explain.

    `model_std` is the model's own error, `values` its best fit, and `design` (k C, Q) that fit's slopes.
    """
    from scipy.spatial import KDTree
    from scipy.stats import chi2, f

    flat, total = misses.ravel(), float(np.square(misses).sum())
    freedom = len(flat) - design.shape[1]
    # Student's factor, since the level is itself uncertain.
    shown = np.sqrt(total / max(freedom - 2, 1))
    if given is not None:
        chi_squared = np.square(misses / np.maximum(np.hypot(given, model_std), 1e-6)).sum()
        if chi_squared > chi2.isf(_FALSE_ALARM, len(flat)):
            return shown, np.sqrt(max(total - freedom * given**2, 0))
    bias = 0.0
    if freedom > 2:
        # Sensors with a wrong gain or offset, and misses that neighbouring sensors share.
        terms = np.column_stack([design, values.ravel(), np.ones(len(flat))])
        left = float(np.square(flat - terms @ np.linalg.lstsq(terms, flat)[0]).sum())
        if (total - left) / 2 > f.isf(_FALSE_ALARM, 2, freedom - 2) * left / (freedom - 2):
            bias = total - left
        _, near = KDTree(points).query(points, [min(2, len(points))])
        shared = float((misses * misses[near[:, 0]]).sum())
        if len(points) > 1 and shared > total * np.sqrt(2 * chi2.isf(_FALSE_ALARM, 1) / len(flat)):
            bias = max(bias, shared)
    # The model's own errors are smooth too, and are allowed for already.
    return shown if given is None else given, np.sqrt(bias) * (bias > 4 * np.square(model_std).sum())


def _step_beyond(misses: Function, best: Floats) -> Floats:
    """The Gauss-Newton step (Q,) that the ranges keep `best` from taking, if the readings call for it."""
    residuals, design = misses(best[None])[0], slopes(misses, best).T
    step = np.linalg.solve(design.T @ design + np.eye(len(best)) / _UNINFORMED**2, -design.T @ residuals)
    blocked = ((best < _EDGE) & (step < 0)) | ((best > 1 - _EDGE) & (step > 0))
    return step * (blocked.any() and np.square(design @ step).sum() > 4)


def _warn(result: Calibration) -> None:
    if not result.matches:
        reason = (
            "The readings do not match the model at any parameters within the ranges, so the spread is "
            "widened. Check the sensors' places, units and gain, and the noise that you gave."
        )
        warnings.warn(ValidationWarning(reason), stacklevel=4)
    if names := ", ".join(compress(result.names, result.on_edge)):
        warnings.warn(
            f"The best fit lies on the edge of the training range of {names}, "
            "and the readings point beyond it, so the spread is widened. Add runs there.",
            ExtrapolationWarning,
            stacklevel=4,
        )
