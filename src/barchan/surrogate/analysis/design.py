"""Choosing which simulations to run."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg.blas import dger

from barchan.runtime.arrays import Floats, checked_count, finite_array, sobol_points
from barchan.runtime.errors import InputError
from barchan.surrogate.gaussian_process import GaussianProcess, Hyperparameters
from barchan.surrogate.parameters import ParameterSpace, series_axis

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_SUGGESTIONS = 2_000
_CANDIDATES = 1_024
_DECADES = 100
# Longer lengths send every run to the edge of the box.
_LOG_LENGTH = -0.6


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
    ends = finite_array(list(ranges.values()), "ranges")
    if ends.ndim != 2 or ends.shape[1] != 2 or (ends[:, 0] > ends[:, 1]).any():
        raise InputError(f"Give each parameter's range as (low, high), not {dict(ranges)}.")
    space = ParameterSpace(list(ranges), ends, (ends[:, 0] > 0) & (ends[:, 1] >= _DECADES * ends[:, 0]))
    if len(space.varying) == 0:
        raise InputError("No parameter varies. Give at least one a range whose ends differ.")
    unit = sobol_points(n, len(space.varying), np.random.default_rng(random_state))
    return DataFrame(space.from_unit(unit), columns=space.names)


def next_runs(space: ParameterSpace, training: Floats, hyperparameters: list[Floats], n: int) -> "DataFrame":
    """The `n` runs that most reduce the variance, over the box, of processes with these hyperparameters."""
    from pandas import DataFrame

    _check_count(n)
    done, lengths = space.to_unit(training), _common_lengths(hyperparameters)
    axis = series_axis(done)
    if axis is None or space.names[space.varying[axis]].lower() not in ("t", "time"):
        return DataFrame(space.from_unit(_reduce_variance(done, lengths, n)), columns=space.names)
    # A run yields all its times, so only the other parameters are chosen.
    others, run = np.unique(np.delete(done, axis, axis=1), axis=0, return_inverse=True)
    times = np.sort(done[run.ravel() == np.bincount(run.ravel()).argmax(), axis])
    runs = _reduce_variance(others, np.delete(lengths, axis), n)
    unit = np.insert(np.repeat(runs, len(times), axis=0), axis, np.tile(times, n), axis=1)
    return DataFrame(space.from_unit(unit), columns=space.names)


def _check_count(n: int) -> None:
    if checked_count(n, "n", 1) > MAX_SUGGESTIONS:
        raise InputError(f"n is {n:,}, over the limit of {MAX_SUGGESTIONS:,} runs. Ask for fewer.")


def _common_lengths(hyperparameters: list[Floats]) -> Floats:
    """Each parameter's shortest log length, held near the others so that none is ignored."""
    lengths = Hyperparameters.unpack(np.min(hyperparameters, axis=0)).log_lengths
    return _LOG_LENGTH + np.clip(lengths - np.median(lengths), -1, 2) / 2


def _reduce_variance(done: Floats, log_lengths: Floats, count: int) -> Floats:
    """Greedily, the points whose values would most reduce the mean posterior variance at the candidates."""
    points = sobol_points(max(_CANDIDATES, 2 * count), done.shape[1], np.random.default_rng(0))
    prior = Hyperparameters(log_lengths, 0 * log_lengths)
    explained = GaussianProcess(done, prior).explained(points)
    posterior = GaussianProcess(points, prior).gram() - explained.T @ explained
    chosen: list[int] = []
    for _ in range(count):
        gains = np.einsum("ij,ij->i", posterior, posterior) / np.maximum(posterior.diagonal(), 1e-12)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        column = posterior[chosen[-1]]
        posterior = dger(
            -1 / max(column[chosen[-1]], 1e-12), column.copy(), column.copy(), a=posterior.T, overwrite_a=True
        ).T
    return points[chosen]
