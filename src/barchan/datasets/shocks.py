"""Shocks in an ideal gas, from the exact relations."""

from functools import partial

import numpy as np
from scipy.optimize import brentq

from barchan.datasets.designs import scattered_runs
from barchan.datasets.problem import Problem
from barchan.geometry import Grid
from barchan.runtime.arrays import Floats

GAMMA = 1.4
_TUBE_CELLS = 500
_SAMPLES_A_CELL = 8
_TUBE_RANGES = {"right_pressure": (0.05, 0.3), "right_density": (0.1, 0.3), "time": (0.05, 0.2)}
_REFLECTION_RANGES = {"mach": (2.2, 3.6), "deflection": (6.0, 13.0)}
_SHOCK_THICKNESS = 0.02
# Strong oblique shocks are steeper than this at every Mach number above 1.5, and these weak ones are not.
_STEEPEST_WEAK_SHOCK = np.radians(62)


def sod_tube(n_train: int = 16, n_test: int = 16, *, random_state: int = 1) -> Problem:
    """Sod's shock tube: a rarefaction fan, a contact and a shock, with flat plateaus between them.

    Gas at unit pressure and density fills the left half of a unit tube. The field is the exact density
    `rho`, averaged over 500 cells. It depends on the `right_pressure`, the `right_density` and the `time`.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs.
    random_state : int
        Seeds the choice of runs.

    Examples
    --------
    >>> bc.datasets.sod_tube().train_fields.shape
    (16, 500)
    """
    runs = scattered_runs(_TUBE_RANGES, n_train, n_test, random_state)
    return Problem(Grid(cell_centres(_TUBE_CELLS)), "rho", _TUBE_RANGES, _tube_density, *runs)


def shock_reflection(n_train: int = 16, n_test: int = 16, *, random_state: int = 4) -> Problem:
    """An oblique shock that enters a 4 x 1 channel at its top left corner and reflects off the floor.

    The field is the density `rho` over that of the inflow, on 160 x 40 nodes. It depends on the inflow's
    `mach` number and on the `deflection` of the flow by the first shock, in degrees.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs.
    random_state : int
        Seeds the choice of runs.

    Examples
    --------
    >>> bc.datasets.shock_reflection().train_fields.shape
    (16, 160, 40)
    """
    grid = Grid(np.linspace(0, 4, 160), np.linspace(0, 1, 40))
    runs = scattered_runs(_REFLECTION_RANGES, n_train, n_test, random_state)
    return Problem(grid, "rho", _REFLECTION_RANGES, partial(_reflection_density, grid), *runs)


def cell_centres(count: int, length: float = 1.0) -> Floats:
    """The centres of `count` equal cells from 0 to `length`."""
    return (np.arange(count) + 0.5) * length / count


def smooth_step(distance: Floats, thickness: float) -> Floats:
    """A rise from 0 to 1 as `distance` turns positive."""
    return (1 + np.tanh(distance / thickness)) / 2


def normal_shock(mach: float) -> tuple[float, float]:
    """The ratios of density and of pressure across a shock, by the Rankine-Hugoniot relations."""
    squared = mach**2
    return (GAMMA + 1) / (GAMMA - 1 + 2 / squared), (2 * GAMMA * squared - GAMMA + 1) / (GAMMA + 1)


def _tube_density(right_pressure: float, right_density: float, time: float) -> Floats:
    left_sound, right_sound = np.sqrt(GAMMA), np.sqrt(GAMMA * right_pressure / right_density)

    def mismatch(mach: float) -> float:
        """The speed of the gas behind a shock of this strength, less that behind the matching fan."""
        compression, jump = normal_shock(mach)
        cooling = (jump * right_pressure) ** ((GAMMA - 1) / (2 * GAMMA))
        return mach * right_sound * (1 - 1 / compression) - 2 * left_sound * (1 - cooling) / (GAMMA - 1)

    mach = brentq(mismatch, 1, 1 / np.sqrt(right_pressure) + 1)
    compression, jump = normal_shock(mach)
    shock_speed = mach * right_sound
    speeds = (cell_centres(_TUBE_CELLS * _SAMPLES_A_CELL) - 0.5) / time
    sound_ratio = np.clip((2 - (GAMMA - 1) * speeds / left_sound) / (GAMMA + 1), 0, 1)
    expanded = np.maximum(sound_ratio ** (2 / (GAMMA - 1)), (jump * right_pressure) ** (1 / GAMMA))
    compressed = right_density * np.where(speeds < shock_speed, compression, 1)
    density = np.where(speeds < shock_speed * (1 - 1 / compression), expanded, compressed)
    return density.reshape(_TUBE_CELLS, -1).mean(axis=1)


def _oblique_shock(mach: float, turn: float) -> tuple[float, float, float]:
    """The weak shock that turns a flow by `turn` radians: its angle, density ratio and outflow Mach."""

    def mismatch(angle: float) -> float:
        # The speed along the shock is kept, and that across it falls as the density rises.
        return np.tan(angle) / normal_shock(mach * np.sin(angle))[0] - np.tan(angle - turn)

    angle = brentq(mismatch, np.arcsin(1 / mach), _STEEPEST_WEAK_SHOCK)
    compression, jump = normal_shock(mach * np.sin(angle))
    return angle, compression, mach * np.cos(angle) / np.cos(angle - turn) * np.sqrt(compression / jump)


def _reflection_density(grid: Grid, mach: float, deflection: float) -> Floats:
    turn = np.radians(deflection)
    incident, first, slowed = _oblique_shock(mach, turn)
    reflected, second, _ = _oblique_shock(slowed, turn)
    offsets = grid.points - [1 / np.tan(incident), 0]
    past_first, past_second = (
        smooth_step(offsets @ [np.sin(slope), sign * np.cos(slope)], _SHOCK_THICKNESS)
        for slope, sign in ((incident, 1), (reflected - turn, -1))
    )
    return (1 + (first - 1) * past_first + first * (second - 1) * past_second).reshape(grid.shape)
