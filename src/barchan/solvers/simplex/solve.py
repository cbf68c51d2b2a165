"""The entry point of the network simplex."""

import math

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError, InputError
from barchan.solvers.interrupt import run_interruptibly
from barchan.solvers.simplex.clouds import OVERFLOW, solve_clouds
from barchan.solvers.simplex.line import solve_line
from barchan.solvers.solution import Solution

MOST_POINTS = 2_000_000
# From this many coordinates on, a solve may take long enough for someone to press Ctrl-C.
_LONG = 10_000


def solve_balanced(
    source_points: Floats, source_masses: Floats, target_points: Floats, target_masses: Floats
) -> Solution:
    """The optimal plan between (n, d) and (m, d) points, for the squared Euclidean cost.

    Masses are non-negative and have equal, positive totals, up to rounding. Only arcs with flow are listed.
    A point without mass gets a potential that is feasible, but need not be the highest such.

    Examples
    --------
    >>> points, masses = np.array([[0.0, 0.0], [1.0, 0.0]]), np.array([0.5, 0.5])
    >>> solve_balanced(points, masses, points + [0, 3], masses).cost
    9.0
    """
    # Copies are writable and C-ordered, so the kernels compile only once.
    x, y = np.array(source_points, float, order="C"), np.array(target_points, float, order="C")
    a, b = np.array(source_masses, float), np.array(target_masses, float)
    if x.shape[1] == 1:
        solution = solve_line(x, a, y, b)
    else:
        check_size(a, b)
        solution = Solution(*run_interruptibly(solve_clouds, x, a, y, b, long=x.size + y.size >= _LONG))
        if solution.gap == np.inf:
            raise ConvergenceError("Rounding errors kept the exact solver from proving its plan optimal.")
    if not math.isfinite(solution.cost):
        raise InputError(OVERFLOW)
    return solution


def check_size(a: Floats, b: Floats) -> None:
    if len(a) + len(b) > MOST_POINTS and (count := np.count_nonzero(a) + np.count_nonzero(b)) > MOST_POINTS:
        raise InputError(
            f"The exact solver takes at most {MOST_POINTS:,} points with mass, both measures together, and "
            f"these have {count:,}. Use fewer points, or put the measures on a grid and use solver='grid'."
        )
