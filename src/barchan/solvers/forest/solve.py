"""The solver's front door: it sets aside points without mass, and picks the route and the start."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import ConvergenceError
from barchan.runtime.jit import kernel
from barchan.solvers.cone import reported
from barchan.solvers.forest.dense import solve_dense
from barchan.solvers.forest.multiscale import solve_multiscale
from barchan.solvers.forest.search import Shortlists
from barchan.solvers.kdtree import kd_order
from barchan.solvers.simplex import solve_balanced
from barchan.solvers.solution import Solution

_LARGEST_GAP = 1e-9
_LARGEST_MATRIX = 40_000
_NO_ARCS = np.zeros((2, 0), np.int64)
_FACTOR = 0.12


def solve_unbalanced(
    source_points: Floats, source_masses: Floats, target_points: Floats, target_masses: Floats, kappa: float
) -> Solution:
    """Exact Hellinger-Kantorovich transport between (n, d) and (m, d) points with masses.

    The flows' marginals are a u and b v, and the potentials are kappa^2 (1 - u) and kappa^2 (1 - v).
    """
    problem = source_points, source_masses, target_points, target_masses, float(kappa)
    n, m = np.count_nonzero(source_masses), np.count_nonzero(target_masses)
    if n < m:
        rows, columns, flows, f, g, cost, gap = solve_unbalanced(*problem[2:4], *problem[:2], kappa)
        return Solution(columns, rows, flows, g, f, cost, gap)
    if 0 < n * m <= _LARGEST_MATRIX and n + m == len(source_masses) + len(target_masses):
        start = _balanced_start(*problem)
        solution = Solution(*solve_dense(*problem, start[0] if start else _NO_ARCS))
    else:
        solution = _solve_on_supports(*problem)
    if not (solution.gap < _LARGEST_GAP or _is_rounding(solution, source_masses, target_masses)):
        raise ConvergenceError(
            f"The Hellinger-Kantorovich solver stopped at a relative gap of {solution.gap:.1e}."
        )
    return solution


def _is_rounding(solution: Solution, a: Floats, b: Floats) -> bool:
    """Whether the gap lies in the potentials' last digits, which can exceed 1e-9 of a cost near zero."""
    size = a @ np.abs(solution.source_potential) + b @ np.abs(solution.target_potential)
    return bool(0 < solution.gap * solution.cost < 1e-12 * size)


def _solve_on_supports(x: Floats, a: Floats, y: Floats, b: Floats, kappa: float) -> Solution:
    """Solve for the points with mass, in k-d order, then give the others their highest feasible potentials."""
    rows, columns = _ordered(x, np.flatnonzero(a)), _ordered(y, np.flatnonzero(b))
    f, g = (reported(np.full(len(masses), np.inf), kappa) for masses in (a, b))
    problem = x[rows], a[rows], y[columns], b[columns], kappa
    if len(columns) == 0:
        found = Solution(columns, columns, np.zeros(0), f[rows], g[columns], kappa**2 * float(a.sum()), 0.0)
    elif len(rows) * len(columns) <= _LARGEST_MATRIX:
        found = solve_unbalanced(*problem)
    else:
        found = Solution(*solve_multiscale(*problem, _balanced_start(*problem)))
    f[rows], g[columns] = found.source_potential, found.target_potential
    if len(columns) < len(b):
        g[b == 0] = _highest_potentials(y[b == 0], x[rows], f[rows], kappa)
    if len(rows) < len(a):
        everyone = _ordered(y, np.arange(len(b)))
        f[a == 0] = _highest_potentials(x[a == 0], y[everyone], g[everyone], kappa)
    return Solution(rows[found.rows], columns[found.columns], found.flows, f, g, found.cost, found.gap)


def _ordered(points: Floats, chosen: Integers) -> Integers:
    return chosen[kd_order(points[chosen])]


def _highest_potentials(points: Floats, others: Floats, known: Floats, kappa: float) -> Floats:
    scores = np.full(len(points), np.inf)
    if len(others):
        scores = Shortlists.empty(len(points), 1).improve(points, others, -np.log1p(-known / kappa**2), kappa)
    return reported(scores, kappa)


def _balanced_start(
    x: Floats, a: Floats, y: Floats, b: Floats, kappa: float
) -> tuple[Integers, Floats] | None:
    """The Wasserstein plan's arcs and targets' potentials, if kappa is so large that they are nearly right.

    Growth displaces the plan by about size^3 / kappa^2, which must not be far beyond the points' spacing.
    """
    if kappa < _FACTOR * _diagonal(x, y) * (len(a) + len(b)) ** 0.25:
        return None
    balanced = solve_balanced(x, a / a.sum(), y, b / b.sum())
    potentials = (balanced.target_potential - balanced.target_potential.mean()) / kappa**2
    return np.array([balanced.rows, balanced.columns], np.int64), potentials


@kernel
def _diagonal(x: Floats, y: Floats) -> float:
    """The length across the box that holds both clouds."""
    total = 0.0
    for axis in range(x.shape[1]):
        low, high = np.inf, -np.inf
        for cloud in x, y:
            for i in range(len(cloud)):
                low, high = min(low, cloud[i, axis]), max(high, cloud[i, axis])
        total += (high - low) ** 2
    return total**0.5
