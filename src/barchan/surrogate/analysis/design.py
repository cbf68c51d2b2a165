"""Choosing which simulations to run."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg.blas import dger

from barchan.runtime.arrays import Floats, checked_count, finite_array, sobol_points
from barchan.runtime.errors import InputError
from barchan.surrogate.constraints import without_totals
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.gaussian_process import MATERN_3_2, GaussianProcess, Hyperparameters
from barchan.surrogate.parameters import RESOLUTION, ParameterSpace, is_time, series_axis

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_SUGGESTIONS = 2_000
# Runs are chosen among this many points, whose covariance matrix is held whole.
_CANDIDATES = 1_024
# A positive range is filled in logarithms if its ends differ by this factor.
_RATIO_FOR_LOGS = 100
# With a rough process of this length, runs spread evenly instead of crowding the edges of the box.
_LOG_LENGTH = 0.4
# A model's curvature is measured over this share of each range, on about this many nodes.
_STEP, _NODES = 0.08, 1_000
# Errors are taken to grow as this power of the curvature: the whole of it would overlook unseen features.
_EMPHASIS = 0.6


def first_design(
    ranges: Mapping[str, tuple[float, float]], n: int, random_state: int | None = 0
) -> "DataFrame":
    """Parameters for the first `n` runs of a study, which fill the box of `ranges` evenly.

    They are a scrambled Sobol sequence. A positive range of two decades or more is filled evenly in logs.

    Examples
    --------
    >>> bc.surrogate.first_design({"speed": (1, 5), "viscosity": (1e-6, 1e-3)}, 8).shape
    (8, 2)
    """
    from pandas import DataFrame

    _check_count(n)
    ends = _checked_ranges(ranges)
    space = ParameterSpace(
        list(ranges), ends, (ends[:, 0] > 0) & (ends[:, 1] >= _RATIO_FOR_LOGS * ends[:, 0]), RESOLUTION
    )
    if len(space.varying) == 0:
        raise InputError("No parameter varies. Give at least one a range whose ends differ.")
    unit = sobol_points(n, len(space.varying), np.random.default_rng(random_state))
    return DataFrame(space.from_unit(unit), columns=space.names)


def next_runs(
    space: ParameterSpace,
    training: Floats,
    fields: Sequence[FittedField],
    hyperparameters: list[Floats],
    n: int,
    ranges: Mapping[str, tuple[float, float]],
) -> "DataFrame":
    """The `n` runs in `ranges` that most lower a process's variance, weighted by the fields' curvature."""
    from pandas import DataFrame

    _check_count(n)
    done, lengths = space.to_unit(training, warn=False), _common_lengths(hyperparameters)
    low, high = _unit_box(space, ranges)
    points = low + (high - low) * sobol_points(max(_CANDIDATES, 2 * n), len(low), np.random.default_rng(0))
    weights = sum(_curvatures(field, points.clip(0, 1)) for field in fields) + np.full(len(points), 1e-3)
    names = space.varying_names
    axis = series_axis(done, names)
    if axis is None or not is_time(names[axis]):
        return DataFrame(
            space.from_unit(_reduce_variance(done, points, weights, lengths, n)), columns=space.names
        )
    # A run yields all its times, so only the other parameters are chosen.
    others, run = np.unique(np.delete(done, axis, axis=1), axis=0, return_inverse=True)
    times = np.sort(done[run.ravel() == np.bincount(run.ravel()).argmax(), axis])
    runs = _reduce_variance(others, np.delete(points, axis, axis=1), weights, np.delete(lengths, axis), n)
    times = low[axis] + (high - low)[axis] * times
    unit = np.insert(np.repeat(runs, len(times), axis=0), axis, np.tile(times, n), axis=1)
    return DataFrame(space.from_unit(unit), columns=space.names)


def _checked_ranges(ranges: Mapping[str, tuple[float, float]]) -> Floats:
    ends = finite_array(list(ranges.values()), "ranges")
    if ends.ndim != 2 or ends.shape[1] != 2 or (ends[:, 0] > ends[:, 1]).any():
        raise InputError(f"Give each parameter's range as (low, high), not {dict(ranges)}.")
    return ends


def _unit_box(space: ParameterSpace, ranges: Mapping[str, tuple[float, float]]) -> Floats:
    """(2, Q) the ends of the user's `ranges`, or else of the training ranges, on the unit cube's axes."""
    varying = space.varying_names
    for name in ranges.keys() - set(varying):
        raise InputError(f"{name!r} is not one of those that vary: {', '.join(varying)}.", argument="ranges")
    ends = _checked_ranges(dict(zip(space.names, space.ranges.tolist(), strict=True)) | dict(ranges))
    # A logarithmic axis never reaches zero, so such a range stops a little below the least run.
    ends[:, 0] = np.where(space.logarithmic & (ends[:, 0] <= 0), space.ranges[:, 0] / 2, ends[:, 0])
    return space.to_unit(ends.T.copy(), warn=False)


def _curvatures(field: FittedField, points: Floats) -> Floats:
    """(M,) the size of the field's second differences along the parameters, over its variation."""
    count = field.flat_shape[0]
    model = without_totals(field.model).at(np.arange(0, count, max(count // _NODES, 1) | 1))
    centre = model(points)
    bends = (
        model(points + step) + model(points - step) - 2 * centre for step in _STEP * np.eye(points.shape[1])
    )
    sizes = np.sqrt(centre.var(axis=1).sum(axis=1))
    total = sum(np.sqrt(np.square(bend).mean(axis=1).sum(axis=1)) for bend in bends)
    return total / (np.maximum(sizes, 0.1 * sizes.mean()) + 1e-300)


def _check_count(n: int) -> None:
    if checked_count(n, "n", 1) > MAX_SUGGESTIONS:
        raise InputError(f"n is {n:,}, over the limit of {MAX_SUGGESTIONS:,} runs. Ask for fewer.")


def _common_lengths(hyperparameters: list[Floats]) -> Floats:
    """Each parameter's shortest log length, held near the others so that none is ignored."""
    lengths = Hyperparameters.unpack(np.min(hyperparameters, axis=0)).log_lengths
    return _LOG_LENGTH + np.clip(lengths - np.median(lengths), -1, 2) / 2


def _reduce_variance(
    done: Floats, points: Floats, curvatures: Floats, log_lengths: Floats, count: int
) -> Floats:
    """Greedily, those of `points` whose values would most reduce the weighted variance at all of them."""
    prior = Hyperparameters(log_lengths, 0 * log_lengths, family=MATERN_3_2)
    weights = curvatures ** (2 * _EMPHASIS)
    explained = GaussianProcess(done, prior).explained(points)
    posterior = GaussianProcess(points, prior).gram() - explained.T @ explained
    chosen: list[int] = []
    for _ in range(count):
        gains = np.einsum("ij,ij,j->i", posterior, posterior, weights) / np.maximum(
            posterior.diagonal(), 1e-12
        )
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        column = posterior[chosen[-1]]
        posterior = dger(
            -1 / max(column[chosen[-1]], 1e-12), column.copy(), column.copy(), a=posterior.T, overwrite_a=True
        ).T
    return points[chosen]
