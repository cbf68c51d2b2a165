"""Transport between point clouds: the choice of route, and the check of its certificate."""

import math

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.solvers.ground import OVERFLOW, SMALLEST_COST, Ground, cost_matrix, simplified
from barchan.solvers.interrupt import run_interruptibly
from barchan.solvers.kdtree import kd_order
from barchan.solvers.simplex.clouds import fill_massless, solve_clouds
from barchan.solvers.simplex.costs import point_costs
from barchan.solvers.simplex.line import solve_line
from barchan.solvers.simplex.matrices import solve_matrix
from barchan.solvers.simplex.matrix import LARGEST_MATRIX
from barchan.solvers.simplex.refine import refine
from barchan.solvers.simplex.small import solve_by_matrix
from barchan.solvers.solution import LARGEST_GAP, Solution

MOST_POINTS = 2_000_000
# From this many coordinates on, a solve may take long enough for someone to press Ctrl-C.
_LONG = 10_000
# From this many dimensions on a search prunes so little that a matrix is quicker.
MATRIX_DIMENSIONS = 12
# What `cost_matrix` may be off by.
_MATRIX_ERROR = 1e-11


def solve_balanced(
    source_points: Floats,
    source_masses: Floats,
    target_points: Floats,
    target_masses: Floats,
    ground: Ground | None = None,
) -> Solution:
    """The optimal plan between (n, d) and (m, d) points, by default for the squared Euclidean cost.

    Masses are non-negative and have equal, positive totals, up to rounding. Only arcs with flow are listed.
    A point without mass gets a potential that is feasible, but need not be the highest such.

    Examples
    --------
    >>> points, masses = np.array([[0.0, 0.0], [1.0, 0.0]]), np.array([0.5, 0.5])
    >>> solve_balanced(points, masses, points + [0, 3], masses).cost
    9.0
    """
    # With writable, C-ordered arrays the kernels compile only once.
    x, a, y, b = map(_for_kernels, (source_points, source_masses, target_points, target_masses))
    if ground := simplified(x, y, ground):
        _check_overflow(x, y, ground[0])
    if x.shape[1] == 1 and not (ground and ground[1].any()):
        solution = solve_line(x, a, y, b, ground[0] if ground else 2.0)
    elif x.shape[1] >= MATRIX_DIMENSIONS and len(a) * len(b) <= LARGEST_MATRIX:
        solution = _solve_high_dimensional(x, a, y, b, ground)
    elif ground and suits_small_matrix(x, y):
        solution = solve_by_matrix(x, a, y, b, ground)
    else:
        _check_size(a, b)
        solution = Solution(
            *run_interruptibly(solve_clouds, x, a, y, b, ground, long=x.size + y.size >= _LONG)
        )
        if solution.gap > LARGEST_GAP and math.isfinite(solution.cost):
            solution = _refined(solution, x, a, y, b, ground)
    if not math.isfinite(solution.cost):
        raise InputError(OVERFLOW)
    if ground and solution.cost < SMALLEST_COST:
        _check_underflow(x[solution.rows] - y[solution.columns], *ground)
    return solution


def _for_kernels(values: Floats) -> Floats:
    array = np.ascontiguousarray(values, float)
    return array if array.flags.writeable else array.copy()


def suits_small_matrix(x: Floats, y: Floats) -> bool:
    """Whether a matrix is quicker than going from coarse to fine, for a cost other than the quadratic."""
    return len(x) * len(y) <= 40_000


def _solve_high_dimensional(x: Floats, a: Floats, y: Floats, b: Floats, ground: Ground | None) -> Solution:
    solution = solve_matrix(a, b, cost_matrix(x, y, ground))
    return solution._replace(gap=solution.gap + _MATRIX_ERROR if solution.cost else 0.0)


def _refined(start: Solution, x: Floats, a: Floats, y: Floats, b: Floats, ground: Ground | None) -> Solution:
    """`refine` on the points with mass, in k-d order and in their own coordinates, which nothing rounds."""
    i, j = (np.flatnonzero(masses)[kd_order(points[masses > 0])] for points, masses in ((x, a), (y, b)))
    rows, columns = np.empty(len(a), np.int64), np.empty(len(b), np.int64)
    rows[i], columns[j] = np.arange(len(i)), np.arange(len(j))
    start = start._replace(rows=rows[start.rows], columns=columns[start.columns])
    costs = point_costs(x[i], y[j], ground)
    solution = refine(start, costs, a[i], b[j]).expanded(i, len(a), j, len(b))
    fill_massless(solution.source_potential, a, solution.target_potential, b)
    return solution


def _check_size(a: Floats, b: Floats) -> None:
    if len(a) + len(b) > MOST_POINTS and (count := np.count_nonzero(a) + np.count_nonzero(b)) > MOST_POINTS:
        raise InputError(
            f"The exact solver takes at most {MOST_POINTS:,} points with mass, both measures together, and "
            f"these have {count:,}. Use fewer points, or put the measures on a grid and use solver='grid'."
        )


def _check_overflow(x: Floats, y: Floats, p: float) -> None:
    width = max(x.max(initial=0), y.max(initial=0)) - min(x.min(initial=0), y.min(initial=0))
    if not width * math.sqrt(x.shape[1]) < SMALLEST_COST ** (-1 / max(p, 2)):
        raise InputError(OVERFLOW)


def _check_underflow(offsets: Floats, p: float, periods: Floats) -> None:
    if np.where(periods > 0, np.fmod(offsets, np.where(periods > 0, periods, 1)), offsets).any():
        raise InputError(f"The distances to the power {p:g} underflow. Give the points in smaller units.")
