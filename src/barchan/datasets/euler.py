"""A shock that runs through a bubble of light gas, by finite volumes for the Euler equations.

A state (n_x, n_y, 4) holds each cell's density, two momenta and energy.
"""

from operator import itemgetter

import numpy as np

from barchan.datasets.designs import series_runs
from barchan.datasets.marching import TimeMarcher
from barchan.datasets.problem import Problem
from barchan.datasets.shocks import GAMMA, cell_centres, normal_shock, smooth_step
from barchan.geometry import Grid
from barchan.runtime.arrays import Floats
from barchan.runtime.jit import inline, vector_kernel

_CELL = 1 / 48
_GRID = Grid(cell_centres(144, 3.0), cell_centres(48))
_RANGES = {"mach": (1.3, 1.9), "radius": (0.3, 0.5), "time": (0.1, 0.9)}
_SHOCK_START, _BUBBLE_CENTRE, _BUBBLE_DENSITY = 0.25, 0.9, 0.2
_COURANT = 0.4  # the scheme is stable to 0.5 in two dimensions


def shock_bubble(n_train: int = 8, n_test: int = 4, *, n_times: int = 9, random_state: int = 8) -> Problem:
    """A plane shock that crushes a bubble of light gas on the floor of a 3 x 1 channel, and rolls it up.

    The field is the density `rho` on 144 x 48 cells. It depends on the shock's `mach` number, the bubble's
    `radius` and the `time`. The scheme is MUSCL with van Leer's limiter, Rusanov's flux and Heun's step.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs, each of which gives several snapshots.
    n_times : int
        The snapshots of a training run. A test run has about four, midway between these.
    random_state : int
        Seeds the choice of runs.

    Examples
    --------
    >>> bc.datasets.shock_bubble().train_fields.shape  # doctest: +SKIP
    (72, 144, 48)
    """
    solver = TimeMarcher(_start, _step_length, _heun_step, itemgetter((..., 0)))
    return Problem(
        _GRID, "rho", _RANGES, solver, *series_runs(_RANGES, n_times, n_train, n_test, random_state)
    )


def _start(mach: float, radius: float) -> Floats:
    x, y = _GRID.points.T
    compression, pressure = normal_shock(mach)
    momentum = mach * np.sqrt(GAMMA) * (compression - 1)
    state = np.tile([1.0, 0.0, 0.0, 1 / (GAMMA - 1)], (len(x), 1))
    state[:, 0] -= (1 - _BUBBLE_DENSITY) * smooth_step(radius - np.hypot(x - _BUBBLE_CENTRE, y), _CELL)
    state[x < _SHOCK_START] = (
        compression,
        momentum,
        0,
        pressure / (GAMMA - 1) + momentum**2 / (2 * compression),
    )
    return state.reshape(*_GRID.shape, 4)


def _primitives(state: Floats) -> Floats:
    """(4, n_x, n_y) the density, two velocities and pressure."""
    density, along, across, energy = np.moveaxis(state, 2, 0)
    u, v = along / density, across / density
    return np.array([density, u, v, (GAMMA - 1) * (energy - (along * u + across * v) / 2)])


def _step_length(state: Floats) -> float:
    density, u, v, pressure = _primitives(state)
    return _COURANT * _CELL / np.max(np.maximum(abs(u), abs(v)) + np.sqrt(GAMMA * pressure / density))


def _heun_step(state: Floats, length: float, **_: float) -> Floats:
    guess = state + length * _rates(state)
    return (state + guess + length * _rates(guess)) / 2


def _rates(state: Floats) -> Floats:
    """The state's rate of change, with open ends and with walls above and below."""
    primitives, swapped = _primitives(state), [0, 2, 1, 3]
    along = primitives.take(np.arange(-2, state.shape[0] + 2), axis=1, mode="clip")
    across = primitives[swapped].swapaxes(1, 2).take(np.arange(-2, state.shape[1] + 2), axis=1, mode="clip")
    across[1, [0, 1, -2, -1]] *= -1
    outflow = np.diff(_fluxes(along), axis=1) + np.diff(_fluxes(across), axis=1)[swapped].swapaxes(1, 2)
    return np.moveaxis(outflow, 0, 2) / -_CELL


@inline
def _at_face(cells: Floats, variable: int, row: int, column: int, side: int) -> float:
    """A cell's value at its face on one `side` (1 or -1), along van Leer's limited slope."""
    value = cells[variable, row, column]
    behind, ahead = value - cells[variable, row - side, column], cells[variable, row + side, column] - value
    return value + (behind * ahead / (behind + ahead) if behind * ahead > 0 else 0.0)


@inline
def _face_state(
    cells: Floats, row: int, column: int, side: int
) -> tuple[tuple[float, ...], tuple[float, ...], float]:
    """On one side of a face: the conserved variables, their fluxes and the fastest wave's speed."""
    density, u = _at_face(cells, 0, row, column, side), _at_face(cells, 1, row, column, side)
    v, pressure = _at_face(cells, 2, row, column, side), _at_face(cells, 3, row, column, side)
    energy = pressure / (GAMMA - 1) + density * (u * u + v * v) / 2
    fluxes = density * u, density * u * u + pressure, density * u * v, (energy + pressure) * u
    return (density, density * u, density * v, energy), fluxes, abs(u) + np.sqrt(GAMMA * pressure / density)


@vector_kernel
def _fluxes(cells: Floats) -> Floats:
    """Rusanov's fluxes (4, n + 1, m) between the rows of primitives (4, n + 4, m) with ghost cells."""
    result = np.empty((4, cells.shape[1] - 3, cells.shape[2]))
    for face in range(result.shape[1]):
        for column in range(result.shape[2]):
            left, left_flux, left_speed = _face_state(cells, face + 1, column, 1)
            right, right_flux, right_speed = _face_state(cells, face + 2, column, -1)
            for variable in range(4):
                damping = max(left_speed, right_speed) * (right[variable] - left[variable])
                result[variable, face, column] = (left_flux[variable] + right_flux[variable] - damping) / 2
    return result
