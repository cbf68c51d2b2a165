"""A laser spot that moves over a cooled plate."""

from functools import partial

import numpy as np

from barchan.datasets.problem import Problem
from barchan.geometry import Grid
from barchan.runtime.arrays import Floats, checked_count

_AMBIENT = 293.0  # K
_SIDE = 0.1  # m
_START = np.array([0.015, 0.05])  # m
_DIFFUSIVITY = 4e-6  # m^2/s, of stainless steel
_HEAT_CAPACITY = 3.9e3  # J/(m^2 K), for a thickness of 1 mm
_COOLING_TIME = 2.5  # s
_QUADRATURE = np.polynomial.legendre.leggauss(64)
_RANGES = {
    "power": (1.0, 3.0),
    "speed": (0.002, 0.004),
    "heading": (-0.45, 0.45),
    "radius": (0.002, 0.004),
    "time": (4.0, 16.0),
}


def hot_spot(n_train: int = 48, n_test: int = 32, *, n_nodes: int = 97, random_state: int = 0) -> Problem:
    """A rise of a few kelvin, with a trailing wake, on a thin steel plate at 293 K.

    A Gaussian beam moves in a straight line over a large plate, which conducts the heat and loses it
    to a coolant. The temperature `T` in a window 0.1 m square is the integral of the plate's Green's
    function along the beam's path. It depends on the beam's `power` (W), `speed` (m/s), `heading`
    (radians) and `radius` (its standard deviation, m), and on the `time` (s) since it was lit.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs.
    n_nodes : int
        Nodes a side.
    random_state : int
        Seeds the choice of runs.

    Examples
    --------
    >>> float(bc.datasets.hot_spot(4, 2).train_fields.min())
    293.0
    """
    nodes = np.linspace(0, _SIDE, checked_count(n_nodes, "n_nodes", 2))
    solver = partial(_temperature, nodes)
    return Problem(Grid(nodes, nodes), "T", _RANGES, solver, n_train, n_test, random_state)


def _temperature(
    nodes: Floats, power: float, speed: float, heading: float, radius: float, time: float
) -> Floats:
    ages, durations = time * (_QUADRATURE[0] + 1) / 2, time * _QUADRATURE[1] / 2
    centers = _START[:, None] + np.outer([np.cos(heading), np.sin(heading)], speed * (time - ages))
    variances = radius**2 + 2 * _DIFFUSIVITY * ages
    peaks = power * durations * np.exp(-ages / _COOLING_TIME) / (_HEAT_CAPACITY * 2 * np.pi * variances)
    along_x, along_y = np.exp(-0.5 * (nodes[:, None] - centers[:, None]) ** 2 / variances)
    return _AMBIENT + (along_x * peaks) @ along_y.T
