"""A travelling pair of viscous vortices."""

from functools import partial

import numpy as np
from scipy.integrate import fixed_quad
from scipy.special import exprel

from barchan.datasets.problem import Problem
from barchan.geometry import Grid
from barchan.runtime.arrays import Floats, checked_count

_START = np.array([0.2, 0.5])
_FIRST_CORE_RADIUS = 0.035
_RANGES = {
    "circulation": (0.25, 0.4),
    "separation": (0.11, 0.16),
    "heading": (-0.35, 0.35),
    "viscosity": (1e-4, 4e-4),
    "time": (0.1, 1.0),
}


def vortex_pair(
    n_train: int = 48, n_test: int = 32, *, velocity: bool = False, n_nodes: int = 97, random_state: int = 0
) -> Problem:
    """Two opposite Lamb-Oseen vortices that carry each other across the unit square as their cores spread.

    The field is the signed `vorticity`, whose total is zero. It depends on each vortex's `circulation`,
    their `separation`, the pair's `heading` in radians, the kinematic `viscosity` and the `time`.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs.
    velocity : bool
        Give the velocity `U` instead, with two components on a last axis.
    n_nodes : int
        Nodes a side.
    random_state : int
        Seeds the choice of runs.

    Examples
    --------
    >>> bc.datasets.vortex_pair(4, 2, velocity=True).train_fields.shape
    (4, 97, 97, 2)
    """
    nodes = np.linspace(0, 1, checked_count(n_nodes, "n_nodes", 2))
    grid = Grid(nodes, nodes)
    name = "U" if velocity else "vorticity"
    return Problem(grid, name, _RANGES, partial(_pair, grid, velocity), n_train, n_test, random_state)


def _pair(
    grid: Grid,
    velocity: bool,
    circulation: float,
    separation: float,
    heading: float,
    viscosity: float,
    time: float,
) -> Floats:
    def squared_radius(age: Floats | float) -> Floats | float:
        return _FIRST_CORE_RADIUS**2 + 4 * viscosity * age

    def induced_speed(age: Floats) -> Floats:
        return -circulation / (2 * np.pi * separation) * np.expm1(-(separation**2) / squared_radius(age))

    forward = np.array([np.cos(heading), np.sin(heading)])
    middle = _START + forward * fixed_quad(induced_speed, 0, time, n=8)[0]
    to_left = separation / 2 * np.array([-forward[1], forward[0]])
    left, right = (
        _lamb_oseen(grid.points - center, float(squared_radius(time)), velocity)
        for center in (middle + to_left, middle - to_left)
    )
    return circulation * (left - right).reshape(grid.shape + left.shape[1:])


def _lamb_oseen(offsets: Floats, squared_radius: float, velocity: bool) -> Floats:
    """The vorticity or velocity of an anticlockwise vortex of unit circulation."""
    exponent = -(offsets**2).sum(axis=1) / squared_radius
    if velocity:
        return offsets[:, ::-1] * [-1, 1] * exprel(exponent)[:, None] / (2 * np.pi * squared_radius)
    return np.exp(exponent) / (np.pi * squared_radius)
