"""Telling a plan that needs forbidden pairs from one that only rounding sent along them."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.jit import kernel
from barchan.solvers.indices import int64
from barchan.solvers.simplex.matrix import Matrix
from barchan.solvers.solution import Solution

# Masses that were meant to balance can differ by this share of their total through rounding.
_ROUNDING = 1e-13
_MOST_NAMED = 8


def without_forbidden(
    solution: Solution, costs: Matrix, a: Floats, b: Floats, names: tuple[Integers, Integers], flip: bool
) -> Solution:
    """The solution without its forbidden arcs, if they carry only rounding, and then due for `refine`.

    Otherwise the error names points with more mass than all the partners open to them, as Hall's
    theorem says there must be. `names` number the user's rows and columns, which `flip` says are swapped.
    """
    rows, columns, flows = solution[:3]
    allowed = _arc_costs(costs, rows, columns) < costs.penalty
    if allowed.all():
        return solution
    solution = solution._replace(rows=rows[allowed], columns=columns[allowed], flows=flows[allowed], gap=1.0)
    ends, stuck = (rows[~allowed], len(a) + columns[~allowed]), flows[~allowed]
    masses = np.concatenate([a, b])
    unmet = np.bincount(np.concatenate(ends), np.tile(stuck, 2), len(masses)) / masses
    if stuck.sum() <= _ROUNDING * a.sum() and unmet.max() < 0.5:
        return solution
    # Either side's set proves it, and the smaller is the more telling.
    graph, n = _residual_graph(solution, costs), len(a)
    searches = (graph, unmet[:n].argmax()), (graph.T, n + unmet[n:].argmax())
    sets = [np.sort(breadth_first_order(*search, return_predecessors=False)) for search in searches]
    side = int(len(sets[1]) < len(sets[0]))
    nodes = sets[side][sets[side] < n], sets[side][sets[side] >= n]
    own, other = (
        (("rows", "columns")[k ^ flip], names[k ^ flip][nodes[k] - k * n], masses[nodes[k]].sum())
        for k in (side, 1 - side)
    )
    partners = f"only with {other[0]} {_listed(other[1])}, which have {other[2]:.12g}"
    raise InputError(
        f"The problem is infeasible: {own[0]} {_listed(own[1])} have mass {own[2]:.12g}, but may pair "
        f"{partners if len(other[1]) else 'with nothing'}. Allow more pairs, or change the masses."
    )


def _residual_graph(solution: Solution, costs: Matrix) -> csr_array:
    """Where flow could be added: forwards along allowed arcs, and back along the plan's."""
    n, m = len(solution.source_potential), len(solution.target_potential)
    entries = np.flatnonzero(costs.values < np.inf)
    tails = np.searchsorted(costs.starts, entries, "right") - 1
    heads = costs.columns[entries] if len(costs.columns) else entries % m
    arcs = np.concatenate([tails, n + solution.columns]), np.concatenate([n + heads, solution.rows])
    return csr_array((np.ones(len(arcs[0])), arcs), (n + m, n + m))


def _listed(indices: Integers) -> str:
    more = f" and {len(indices) - _MOST_NAMED:,} more" if len(indices) > _MOST_NAMED else ""
    return f"{indices[:_MOST_NAMED].tolist()}{more}"


@kernel
def _arc_costs(costs: Matrix, rows: Integers, columns: Integers) -> Floats:
    values = np.empty(len(rows))
    for arc in range(len(rows)):
        values[arc] = costs.between(int64(rows[arc]), int64(columns[arc]))
    return values
