"""Transport for a dense or sparse matrix of costs, in which a pair may be forbidden."""

from typing import TYPE_CHECKING

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.extrema import greater, lesser
from barchan.runtime.jit import kernel
from barchan.solvers.ground import SMALLEST_COST
from barchan.solvers.interrupt import run_interruptibly
from barchan.solvers.simplex.greedy import solve_stored
from barchan.solvers.simplex.matrix import Matrix, dense_matrix
from barchan.solvers.simplex.refine import refine
from barchan.solvers.solution import LARGEST_GAP, Solution

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# From this many costs on, a solve may take long enough for someone to press Ctrl-C.
_LONG = 4_000_000


def solve_matrix(a: Floats, b: Floats, costs: "Floats | csr_array") -> Solution:
    """The optimal plan for (n, m) float64 costs, which are finite or inf. Sparse ones have sorted rows.

    Masses are non-negative and have equal, positive totals, up to rounding. A point without mass gets the
    highest feasible potential, or 0 if all its pairs are forbidden.
    """
    if a.all() and b.all():
        return _solve_positive(a, b, costs, np.arange(len(a)), np.arange(len(b)))
    i, j = np.flatnonzero(a), np.flatnonzero(b)
    if not (len(i) and len(j)):
        raise InputError("Both measures need some mass.")
    solution = _solve_positive(a[i], b[j], costs[np.ix_(i, j)], i, j).expanded(i, len(a), j, len(b))
    u, v = solution.source_potential, solution.target_potential
    v[b == 0] = _c_transform(costs[np.ix_(i, np.flatnonzero(b == 0))].T, u[i])
    u[a == 0] = _c_transform(costs[np.flatnonzero(a == 0)], v)
    return solution


def _c_transform(costs: "Floats | csr_array", potential: Floats) -> Floats:
    if isinstance(costs, np.ndarray):
        least = (costs - potential).min(axis=1)
    else:
        entries = costs.tocoo()
        np.minimum.at(
            least := np.full(costs.shape[0], np.inf), entries.row, entries.data - potential[entries.col]
        )
    return np.where(least < np.inf, least, 0.0)


def _solve_positive(a: Floats, b: Floats, costs: "Floats | csr_array", i: Integers, j: Integers) -> Solution:
    """`i` and `j` are what an error calls the rows and columns."""
    # The simplex is quickest with few rows, which is worth a copy if there are far fewer columns.
    by_columns = isinstance(costs, np.ndarray) and costs.flags.f_contiguous and not costs.flags.c_contiguous
    flip = 2 * len(a) >= len(b) if by_columns else len(a) > 2 * len(b)
    supply, demand = (b, a) if flip else (a, b)
    matrix = _by_rows(costs.T if flip else costs)
    low, high, allowed = _cost_range(matrix.values)
    if not max(-low, high) < 1 / SMALLEST_COST:
        raise InputError(f"Costs must be smaller than {1 / SMALLEST_COST:g}. Write inf to forbid a pair.")
    # No path that avoids a forbidden arc has more arcs than there are points, nor a dearer one than this.
    matrix = matrix._replace(penalty=2 * (len(a) + len(b)) * (max(-low, high) or 1.0))
    long = len(matrix.values) >= _LONG or len(a) + len(b) >= _LONG**0.5 * 2
    solution = Solution(*run_interruptibly(solve_stored, matrix, supply, demand, long=long))
    if solution.gap < np.inf and allowed < len(a) * len(b):
        from barchan.solvers.simplex.infeasible import without_forbidden

        solution = without_forbidden(solution, matrix, supply, demand, (i, j), flip)
    if solution.gap > LARGEST_GAP:
        solution = refine(solution, matrix, supply, demand, low >= 0)
    return solution.transposed() if flip else solution


def _by_rows(costs: "Floats | csr_array") -> Matrix:
    if isinstance(costs, np.ndarray):
        return dense_matrix(np.require(costs, float, ["C", "W"]))
    costs = costs.tocsr().sorted_indices()
    # One spare column keeps a matrix without entries from looking dense.
    columns = np.append(costs.indices, 0).astype(np.uint32)
    return Matrix(costs.data, costs.indptr.astype(np.int64), columns, 0.0)


@kernel
def _cost_range(values: Floats) -> tuple[float, float, int]:
    """The least and the greatest of 0 and the finite costs, and how many are finite."""
    low, high, count = 0.0, 0.0, 0
    for at in range(len(values)):
        cost = values[at] if values[at] < np.inf else 0.0
        low, high, count = lesser(low, cost), greater(high, cost), count + (values[at] < np.inf)
    return low, high, count
