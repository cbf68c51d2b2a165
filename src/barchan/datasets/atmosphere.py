"""A short release from a stack, on an unstructured three-dimensional cloud of cells."""

from functools import partial

import numpy as np
from scipy.special import ndtr

from barchan.datasets.problem import Problem
from barchan.geometry import Mesh
from barchan.runtime.arrays import Floats, checked_count, sobol_points
from barchan.runtime.errors import InputError

_CORNER = np.array([0.0, -350.0, 0.0])  # m
_SIZE = np.array([1100.0, 700.0, 260.0])  # m
_GRADING = np.array([0.8, 0.3, 1.4])  # the log of the ratio of the last cell's width to the first's
_SOURCE_WIDTH = 12.0  # m
_RANGES = {
    "time": (70.0, 170.0),
    "direction": (-0.25, 0.25),
    "wind": (3.0, 5.0),
    "height": (30.0, 80.0),
    "diffusivity": (3.0, 8.0),
    "buoyancy": (0.5, 5.0),
    "duration": (20.0, 40.0),
    "source_y": (-50.0, 50.0),
    "stability": (0.25, 0.6),
    "decay": (0.0, 0.004),
}


def plume(
    n_train: int = 50,
    n_test: int = 16,
    *,
    n_cells: int = 30_000,
    n_parameters: int = 5,
    random_state: int = 0,
) -> Problem:
    """A kilogram of warm gas, released over some seconds, that the wind carries away above the ground.

    The concentration `C` (kg/m^3) is that of a Gaussian plume of finite length: it rises with the
    two-thirds power of distance, widens downwind, is reflected by the ground and has blurred ends.
    The cells fill 1100 x 700 x 260 m without order, and are finest near the ground and the stack.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs.
    n_cells : int
        The number of cells. Each snapshot takes 8 bytes a cell.
    n_parameters : int
        How many of these vary, in this order; the others stay in the middle of their ranges: `time`
        (s), the wind's `direction` (radians) and speed `wind` (m/s), the stack's `height` (m), the
        horizontal `diffusivity` (m^2/s), the `buoyancy` flux (m^4/s^3), the release's `duration` (s),
        `source_y` (m), `stability` (vertical over horizontal diffusivity) and the `decay` rate (1/s).
    random_state : int
        Seeds the choice of runs. The cells depend on `n_cells` alone.

    Examples
    --------
    >>> bc.datasets.plume(4, 2, n_cells=5000, n_parameters=2)
    <Problem: C(time, direction), 4 training and 2 test runs on <Mesh of 5000 nodes in 3-D>>
    """
    if checked_count(n_parameters, "n_parameters", 1) > len(_RANGES):
        raise InputError(
            f"The plume has {len(_RANGES)} parameters, so n_parameters cannot be {n_parameters}."
        )
    mesh = _graded_cloud(checked_count(n_cells, "n_cells", 1))
    middles = {name: (low + high) / 2 for name, (low, high) in _RANGES.items()}
    solver = partial(_concentration, mesh.points.T.copy(), **middles)
    ranges = dict(list(_RANGES.items())[:n_parameters])
    return Problem(mesh, "C", ranges, solver, n_train, n_test, random_state)


def _graded_cloud(n_cells: int) -> Mesh:
    """Even points under an exponential stretch, whose Jacobian gives their volumes."""
    growth = np.exp(_GRADING * sobol_points(n_cells, 3, np.random.default_rng(0)))
    scale = _SIZE / np.expm1(_GRADING)
    return Mesh(_CORNER + scale * (growth - 1), (scale * _GRADING * growth).prod(axis=1) / n_cells)


def _concentration(coordinates: Floats, **run: float) -> Floats:
    x, y, z = coordinates[0], coordinates[1] - run["source_y"], coordinates[2]
    cos, sin, wind = np.cos(run["direction"]), np.sin(run["direction"]), run["wind"]
    downwind, crosswind = cos * x + sin * y, cos * y - sin * x
    age = np.maximum(downwind, 0) / wind
    width = np.sqrt(_SOURCE_WIDTH**2 + 2 * run["diffusivity"] * age)
    depth = np.sqrt(_SOURCE_WIDTH**2 + 2 * run["diffusivity"] * run["stability"] * age)
    axis = run["height"] + 1.6 * np.cbrt(run["buoyancy"] * age**2 / wind)
    front, back = wind * run["time"], wind * max(run["time"] - run["duration"], 0)
    along = (ndtr((front - downwind) / width) - ndtr((back - downwind) / width)) / (wind * run["duration"])
    across = np.exp(-0.5 * (crosswind / width) ** 2 - run["decay"] * age) / width
    upwards = (np.exp(-0.5 * ((z - axis) / depth) ** 2) + np.exp(-0.5 * ((z + axis) / depth) ** 2)) / depth
    return along * across * upwards / (2 * np.pi)
