"""Features on prescribed paths: round a torus, in a circle, downstream and past each other."""

from functools import partial

import numpy as np

from barchan.datasets.designs import scattered_runs, series_runs
from barchan.datasets.problem import Problem
from barchan.datasets.shocks import cell_centres, smooth_step
from barchan.geometry import Grid
from barchan.geometry.period import shortest_offsets
from barchan.runtime.arrays import Floats

_BLOB_RANGES = {"u": (0.6, 1.2), "v": (0.2, 0.8), "time": (0.0, 1.0)}
_DISC_RANGES = {"angle": (0.0, np.pi), "radius": (0.13, 0.18)}
_STREET_RANGES = {"speed": (0.7, 1.5), "time": (0.0, 10.0)}
_SWARM_RANGES = {"time": (0.0, 1.0), "steering": (0.0, 1.0)}
_DISC_EDGE = 0.008


def periodic_blob(
    n_train: int = 32, n_test: int = 16, *, periodic: bool = True, random_state: int = 3
) -> Problem:
    """A spreading Gaussian blob that leaves a periodic unit square by one face and enters by the opposite.

    The concentration `C`, on 64 x 64 nodes, depends on the velocity (`u`, `v`) and the `time`.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs.
    periodic : bool
        Whether the grid is given its period. The fields are the same either way.
    random_state : int
        Seeds the choice of runs.

    Examples
    --------
    >>> bc.datasets.periodic_blob().domain.period
    (1.0, 1.0)
    """
    nodes = np.arange(64) / 64
    grid = Grid(nodes, nodes, period=1 if periodic else None)
    runs = scattered_runs(_BLOB_RANGES, n_train, n_test, random_state)
    return Problem(grid, "C", _BLOB_RANGES, partial(_wrapped_blob, grid), *runs)


def slotted_disc(n_train: int = 16, n_test: int = 16, *, random_state: int = 6) -> Problem:
    """Zalesak's slotted disc, which turns rigidly about the centre of the unit square.

    The volume fraction `alpha`, on 96 x 96 cells, depends on the `angle` (radians) and the disc's `radius`.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs.
    random_state : int
        Seeds the choice of runs.

    Examples
    --------
    >>> bc.datasets.slotted_disc().train_fields.shape
    (16, 96, 96)
    """
    grid = Grid(cell_centres(96), cell_centres(96))
    runs = scattered_runs(_DISC_RANGES, n_train, n_test, random_state)
    return Problem(grid, "alpha", _DISC_RANGES, partial(_turned_disc, grid), *runs)


def vortex_street(n_train: int = 4, n_test: int = 4, *, n_times: int = 21, random_state: int = 9) -> Problem:
    """Two rows of opposite Gaussian vortices, which are shed at a rate that depends on the flow's speed.

    The `vorticity`, on 144 x 48 nodes of a 12 x 4 channel, depends on the `speed` and the `time`.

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
    >>> bc.datasets.vortex_street().train_fields.shape
    (84, 144, 48)
    """
    grid = Grid(np.linspace(0, 12, 144), np.linspace(-2, 2, 48))
    runs = series_runs(_STREET_RANGES, n_times, n_train, n_test, random_state)
    return Problem(grid, "vorticity", _STREET_RANGES, partial(_street, grid), *runs)


def swarm(n_train: int = 8, n_test: int = 16, *, random_state: int = 11) -> Problem:
    """Three small blobs on paths of their own, which jump by many times their width from run to run.

    The concentration `C`, on 96 x 96 nodes of the unit square, depends on the `time` and a `steering`.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs.
    random_state : int
        Seeds the choice of runs.

    Examples
    --------
    >>> bc.datasets.swarm().train_fields.shape
    (8, 96, 96)
    """
    grid = Grid(np.linspace(0, 1, 96), np.linspace(0, 1, 96))
    runs = scattered_runs(_SWARM_RANGES, n_train, n_test, random_state)
    return Problem(grid, "C", _SWARM_RANGES, partial(_three_blobs, grid), *runs)


def _blob(grid: Grid, x: float, y: float, width: float, period: float = 0.0) -> Floats:
    """A Gaussian of unit height."""
    offsets = (
        shortest_offsets(axis - at, np.array(period)) for axis, at in zip(grid.axes, (x, y), strict=True)
    )
    return np.outer(*(np.exp(-0.5 * (offset / width) ** 2) for offset in offsets))


def _wrapped_blob(grid: Grid, u: float, v: float, time: float) -> Floats:
    growth = 1 + 0.4 * time
    return _blob(grid, 0.5 + u * time, 0.5 + v * time, 0.05 * growth, period=1.0) / growth**2


def _turned_disc(grid: Grid, angle: float, radius: float) -> Floats:
    place = ((grid.points - 0.5) @ [1, 1j]).reshape(grid.shape) * np.exp(-1j * angle) - 0.25j
    slot = smooth_step(0.03 - abs(place.real), _DISC_EDGE) * smooth_step(0.08 - place.imag, _DISC_EDGE)
    return smooth_step(radius - abs(place), _DISC_EDGE) * (1 - slot)


def _street(grid: Grid, speed: float, time: float) -> Floats:
    spacing, lead = 2.2 - 0.2 * speed, 0.8 * speed * time
    vorticity = np.zeros(grid.shape)
    # The vortices from x = -2, before they have formed, to x = 15, when they have left.
    for index in range(int(np.ceil((lead - 15) / spacing)), int(np.ceil((lead + 2) / spacing))):
        x, sign = lead - index * spacing, (-1) ** index
        core = 0.25 + 0.02 * max(x, 0)
        vorticity += sign * speed / core**2 * smooth_step(np.array(x - 1), 1) * _blob(grid, x, sign / 2, core)
    return vorticity


def _three_blobs(grid: Grid, time: float, steering: float) -> Floats:
    return (
        _blob(grid, 0.1 + 0.7 * time, 0.15 + 0.15 * steering * time, 0.02)
        + 0.6 * _blob(grid, 0.9 - 0.7 * time**2, 0.8 - 0.1 * steering, 0.025)
        + 1.3 * _blob(grid, 0.3 + 0.3 * steering, 0.4 + 0.2 * time, 0.018 + 0.01 * time)
    )
