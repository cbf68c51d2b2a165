"""The two-dimensional inviscid Burgers problem of Barnett, Farhat and Maday."""

from functools import partial
from itertools import product

import numpy as np

from barchan.datasets.designs import at_times, scattered_runs
from barchan.datasets.marching import TimeMarcher
from barchan.datasets.problem import Problem
from barchan.datasets.shocks import cell_centres
from barchan.geometry import Grid
from barchan.runtime.arrays import Floats, checked_count
from barchan.runtime.jit import kernel

_SIDE, _STEP, _END, _SOURCE = 100.0, 0.05, 25.0, 0.02
_RANGES = {"mu1": (4.25, 5.5), "mu2": (0.015, 0.03)}
_PUBLISHED_TESTS = np.array([[4.875, 0.0225], [4.56, 0.019], [5.19, 0.026]])


def burgers(*, n_cells: int = 250, n_times: int = 21, random_state: int | None = None) -> Problem:
    """A shock that crosses a square of side 100, and meets a rarefaction from the floor.

    The velocity `U` starts as (1, 1). It enters on the left at the speed `mu1`, and a source
    0.02 exp(`mu2` x) speeds it up, until the `time` 25. There are nine training runs and three test runs,
    in single precision. The scheme is upwind in space and trapezoidal in time, with steps of 0.05.

    Parameters
    ----------
    n_cells : int
        Cells a side.
    n_times : int
        The snapshots of each run. The published study has 501, which take 3 GB.
    random_state : int, optional
        Seeds a random choice of runs, in place of the published 3 x 3 grid and its three tests.

    Examples
    --------
    >>> bc.datasets.burgers(n_cells=20, n_times=2).train_fields.shape
    (18, 20, 20, 2)
    """
    nodes = cell_centres(checked_count(n_cells, "n_cells", 2), _SIDE)
    train, test = (
        np.array([*product(*(np.linspace(*ends, 3) for ends in _RANGES.values()))]),
        _PUBLISHED_TESTS,
    )
    if random_state is not None:
        train, test = scattered_runs(_RANGES, len(train), len(test), random_state)
    times = np.linspace(0, _END, checked_count(n_times, "n_times", 2))
    solver = TimeMarcher(
        lambda **_: np.ones((n_cells, n_cells, 2)),
        lambda _: _STEP,
        _trapezoidal_step,
        partial(np.asarray, dtype=np.float32),
    )
    ranges = {**_RANGES, "time": (0.0, _END)}
    return Problem(Grid(nodes, nodes), "U", ranges, solver, at_times(train, times), at_times(test, times))


@kernel
def _trapezoidal_step(old: Floats, length: float, mu1: float, mu2: float) -> Floats:
    """Every wave moves right and up, so the implicit equations are solved cell by cell, in closed form."""
    size = len(old)
    new, rate = np.empty_like(old), length * size / (4 * _SIDE)
    # What enters each cell from the left: twice the flux, summed over both ends of the step.
    from_left = np.zeros((size, 2))
    from_left[:, 0] = 2 * mu1**2
    for column in range(size):
        source = length * _SOURCE * np.exp(mu2 * (column + 0.5) * _SIDE / size)
        u_from_below = v_from_below = 0.0
        for row in range(size):
            u, v = old[column, row, 0], old[column, row, 1]
            known_u = u + source + rate * (from_left[row, 0] + u_from_below - u * (u + v))
            known_v = v + rate * (from_left[row, 1] + v_from_below - v * (u + v))
            # Each unknown is its known part over 1 + rate (u + v), which is a quadratic for u + v.
            divisor = 0.5 + np.sqrt(0.25 + rate * (known_u + known_v))
            next_u, next_v = known_u / divisor, known_v / divisor
            new[column, row, 0], new[column, row, 1] = next_u, next_v
            from_left[row, 0], v_from_below = u * u + next_u * next_u, v * v + next_v * next_v
            from_left[row, 1] = u_from_below = u * v + next_u * next_v
    return new
