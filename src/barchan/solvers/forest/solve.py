"""The solver's entry point: it sets aside points without mass, and picks the route and the start."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import ConvergenceError
from barchan.runtime.jit import kernel
from barchan.solvers.cone import Cone, reported
from barchan.solvers.forest.dense import solve_dense
from barchan.solvers.forest.multiscale import solve_multiscale
from barchan.solvers.forest.search import Shortlists
from barchan.solvers.forest.start import balanced_arcs
from barchan.solvers.forest.support import Support
from barchan.solvers.interrupt import run_interruptibly
from barchan.solvers.kdtree import kd_order
from barchan.solvers.solution import LARGEST_GAP, Solution

_NO_ARCS: Integers = np.zeros((2, 0), np.int64)
# Pairs of points up to which a matrix beats short lists: in the plane, and in any dimension.
_PLANE_MATRIX, _LARGEST_MATRIX = 200_000, 25_000_000
# Growth displaces the Wasserstein plan by about size^3 / kappa^2. It is a good start unless that is many
# times the points' spacing: for a kappa above this factor of size * points^(1/4).
_LARGE_KAPPA = 0.15


def solve_unbalanced(
    source_points: Floats,
    source_masses: Floats,
    target_points: Floats,
    target_masses: Floats,
    kappa: float,
    periods: Floats | None = None,
) -> Solution:
    """Exact Hellinger-Kantorovich transport between (n, d) and (m, d) points with masses.

    The flows' marginals are a u and b v, and the potentials are kappa^2 (1 - u) and kappa^2 (1 - v).
    `periods` (d,) has the period of each axis, or 0.
    """
    cone = Cone(float(kappa), np.zeros(source_points.shape[1]) if periods is None else periods)
    solution = _solve(source_points, source_masses, target_points, target_masses, cone)
    if not (solution.gap < LARGEST_GAP or _is_rounding(solution, source_masses, target_masses)):
        raise ConvergenceError(
            f"The Hellinger-Kantorovich solver stopped at a relative gap of {solution.gap:.1e}."
        )
    return solution


def _is_rounding(solution: Solution, a: Floats, b: Floats) -> bool:
    """Whether the gap lies in the potentials' last digits, which can exceed 1e-9 of a cost near zero."""
    size = a @ np.abs(solution.source_potential) + b @ np.abs(solution.target_potential)
    return bool(solution.gap * solution.cost <= 1e-12 * size < np.inf)


def _solve(x: Floats, a: Floats, y: Floats, b: Floats, cone: Cone, distinct: bool = False) -> Solution:
    """Pick the route. `distinct` says that both measures are already reduced to their `Support`."""
    n, m = len(a), len(b)
    if n < m:
        return _solve(y, b, x, a, cone, distinct).transposed()
    size = box_diagonal(x, a, y, b)
    dense = size >= 0 and _suits_matrix(n, m, x.shape[1])
    if not (dense or distinct):
        return _solve_on_support(x, a, y, b, cone)
    if not dense:
        return Solution(*solve_multiscale(x, a, y, b, cone, size))
    arcs = (
        balanced_arcs(x, a, y, b, cone.periods)
        if starts_from_wasserstein(cone.kappa, size, n + m)
        else _NO_ARCS
    )
    return Solution(*run_interruptibly(solve_dense, x, a, y, b, *cone, arcs, long=n * m > _PLANE_MATRIX))


@kernel
def starts_from_wasserstein(kappa: float, size: float, count: int) -> bool:
    """Whether a matrix solve of `count` points in a box of this size needs the Wasserstein plan first."""
    return kappa > _LARGE_KAPPA * size * count**0.25


def _suits_matrix(n: int, m: int, ndim: int) -> bool:
    """Searches prune less in more dimensions, and from a poor start few targets make for slow pivots."""
    work = n * m + 2 * n * n // m
    return work <= _PLANE_MATRIX or work <= min(_PLANE_MATRIX * (ndim / 2) ** 2.5, _LARGEST_MATRIX)


def _solve_on_support(x: Floats, a: Floats, y: Floats, b: Floats, cone: Cone) -> Solution:
    """Solve for the places with mass, then give points without any their highest feasible potentials."""
    f, g = (reported(np.full(len(masses), np.inf), cone.kappa) for masses in (a, b))
    (rows, columns), cost, gap = _NO_ARCS, cone.kappa**2 * float(a.sum() + b.sum()), 0.0
    flows: Floats = np.zeros(0)
    if a.any() and b.any():
        sources, targets = Support(x, a), Support(y, b)
        found = _solve(sources.points, sources.masses, targets.points, targets.masses, cone, distinct=True)
        rows, columns, flows = sources.expand_arcs(found.rows, found.columns, found.flows)
        columns, rows, flows = targets.expand_arcs(columns, rows, flows)
        sources.scatter(found.source_potential, f)
        targets.scatter(found.target_potential, g)
        cost, gap = found.cost, found.gap
    g[b == 0] = _highest_potentials(y[b == 0], x[a > 0], f[a > 0], cone)
    f[a == 0] = _highest_potentials(x[a == 0], y, g, cone)
    return Solution(rows, columns, flows, f, g, cost, gap)


def _highest_potentials(points: Floats, others: Floats, known: Floats, cone: Cone) -> Floats:
    net = np.full(len(points), np.inf)
    if len(points) and len(others):
        order = kd_order(others)
        potentials = -np.log1p(-known[order] / cone.kappa**2)
        net = Shortlists.empty(len(points), 1).improve(points, others[order], potentials, cone)
    return reported(net, cone.kappa)


@kernel
def box_diagonal(x: Floats, a: Floats, y: Floats, b: Floats) -> float:
    """The length across the box that holds both clouds, or -1 unless both have points and all have mass."""
    if len(a) == 0 or len(b) == 0:
        return -1.0
    for masses in a, b:
        for mass in masses:
            if mass == 0:
                return -1.0
    total = 0.0
    for axis in range(x.shape[1]):
        low, high = np.inf, -np.inf
        for cloud in x, y:
            for i in range(len(cloud)):
                low, high = min(low, cloud[i, axis]), max(high, cloud[i, axis])
        total += (high - low) ** 2
    return total**0.5
