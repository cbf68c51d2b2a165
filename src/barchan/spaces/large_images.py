"""Which measures go to the grid solver, and how."""

import math
from typing import cast

from barchan.geometry import Grid, Measure
from barchan.runtime.arrays import Floats
from barchan.solvers.solution import Solution

# Up to this many points in a pair, the exact solver is quick.
_MOST_EXACT_POINTS = 2 * 128**2
# The grid solver's work goes by the nodes, empty or not; it loses on images with fewer than 1 in 64 filled.
_MOST_NODES_A_POINT = 64
# Past this many points the exact solver is too slow, so nearly equal images get a tolerance in pixels.
_MOST_FALLBACK_POINTS = 300_000
_SLACK_IN_PIXELS = 0.05
_MOST_MIXED = 16


def are_images(mu: Measure, nu: Measure) -> bool:
    """Whether both are fields on 2-D or 3-D grids that the grid solver can take."""
    start, end = mu.domain, nu.domain
    if not (isinstance(start, Grid) and isinstance(end, Grid)) or mu.ndim == 1:
        return False
    # It passes through grids that mix their axes, which are huge for a long strip across a tall one.
    mixed = math.prod(map(max, start.shape, end.shape))
    return mixed <= _MOST_MIXED * (len(mu) + len(nu)) and mu.is_field_on(start) and nu.is_field_on(end)


def are_large(mu: Measure, nu: Measure) -> bool:
    """Whether two images have too many non-zero nodes for the exact solver to be quick."""
    points = mu.support_size + nu.support_size
    return points > max(_MOST_EXACT_POINTS, (len(mu) + len(nu)) / _MOST_NODES_A_POINT)


def solve_images(mu: Measure, source: Floats, nu: Measure, target: Floats, tol: float) -> Solution:
    """Run the grid solver between two images, with these masses."""
    from barchan.solvers.grid import solve_on_grids

    start, end = cast(Grid, mu.domain), cast(Grid, nu.domain)
    slack = _SLACK_IN_PIXELS if mu.support_size + nu.support_size > _MOST_FALLBACK_POINTS else 0.0
    return solve_on_grids(
        start.axes, source.reshape(start.shape), end.axes, target.reshape(end.shape), tol, slack
    )
