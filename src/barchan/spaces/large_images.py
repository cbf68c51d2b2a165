"""Which measures go to the grid solver, and how."""

from typing import cast

from barchan.geometry import Grid, Measure
from barchan.runtime.arrays import Floats
from barchan.solvers.solution import Solution

# Up to this many points in a pair, the exact solver is quick.
_MOST_EXACT_POINTS = 2 * 128**2
# The grid solver's work goes by the nodes, empty or not; it loses on images with fewer than 1 in 64 filled.
_MOST_NODES_A_POINT = 64
# Past this many points the exact solver takes minutes, so nearly equal images get a tolerance in pixels.
_MOST_FALLBACK_POINTS = 300_000
_SLACK_IN_PIXELS = 0.05


def is_image(measure: Measure) -> bool:
    """Whether the measure is a field on a 2-D or 3-D grid."""
    return measure.ndim > 1 and isinstance(measure.domain, Grid) and measure.is_field_on(measure.domain)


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
