"""Transport for a cost matrix of the user's own."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.measure import checked_masses
from barchan.runtime.arrays import Floats, real_array, unmasked
from barchan.runtime.errors import InputError
from barchan.solvers.simplex import solve_matrix
from barchan.spaces.transport import Transport

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

# Masses that were normalised in single precision have totals that agree to about this share.
_LARGEST_IMBALANCE = 1e-6


def solve(
    a: ArrayLike | None, b: ArrayLike | None, cost_matrix: "ArrayLike | sparray | spmatrix"
) -> Transport:
    """The cheapest plan that carries the masses `a` to the masses `b`, exactly and with a certificate.

    Parameters
    ----------
    a, b : arrays of shape (n,) and (m,), or None
        Non-negative masses with equal totals, taken as they are. None gives equal masses that add up to
        the other side's total, or to 1.
    cost_matrix : array or SciPy sparse matrix of shape (n, m)
        The cost of moving a unit of mass from each row to each column. It may be negative, and `inf` or a
        mask forbids a pair.
        A sparse matrix allows only the pairs that it stores, so store any zero costs.

    Returns
    -------
    Transport
        With `cost`, `plan`, `potentials` and `gap`.

    Raises
    ------
    InputError
        If no plan avoids the forbidden pairs. The message names the rows or columns that cannot be served.

    Examples
    --------
    >>> result = bc.solve([2, 1], [1, 2], [[1, 4], [np.inf, 2]])
    >>> result.cost, result.plan.toarray().tolist()
    (7.0, [[1.0, 1.0], [0.0, 1.0]])
    """
    costs = _checked_costs(cost_matrix)
    given = [None if each is None else checked_masses(each, name) for each, name in ((a, "a"), (b, "b"))]
    total = next((masses.sum() for masses in given if masses is not None), 1.0)
    supply, demand = (
        np.full(count, total / count) if masses is None else masses
        for masses, count in zip(given, costs.shape, strict=True)
    )
    if supply.shape + demand.shape != costs.shape or supply.ndim != 1:
        raise InputError(
            f"a and b have shapes {supply.shape} and {demand.shape}, but need one mass for each row and for "
            f"each column of cost_matrix, which has shape {costs.shape}."
        )
    if not abs(supply.sum() - demand.sum()) <= _LARGEST_IMBALANCE * total:
        raise InputError(
            f"a and b must have equal totals, but have {supply.sum():.9g} and {demand.sum():.9g}. Divide "
            "each by its sum, or add a row or a column that takes up the difference."
        )
    return Transport(solve_matrix(supply, demand, costs), "exact", 1.0)


def _checked_costs(costs: Any) -> Any:
    """Float64 costs, as an array or in sparse rows, without a copy where they are so already."""
    values: Floats
    if hasattr(costs, "tocsr"):
        from scipy.sparse import csr_array

        costs = csr_array(costs, copy=True)
        costs.sum_duplicates()
        values = costs.data = real_array(costs.data, "cost_matrix")
    elif np.ma.isMaskedArray(costs):
        values = costs = real_array(unmasked(costs, np.inf), "cost_matrix")
    else:
        is_ready = type(costs) is np.ndarray and costs.dtype == np.float64
        values = costs = costs if is_ready else real_array(costs, "cost_matrix")
    if costs.ndim != 2 or not all(costs.shape):
        raise InputError(
            f"cost_matrix must have shape (n, m), with some rows and columns, not {costs.shape}."
        )
    if not values.min(initial=0) > -np.inf:
        first = np.flatnonzero(~(values > -np.inf))[0]
        place = divmod(first, costs.shape[1]) if values is costs else [k[first] for k in costs.tocoo().coords]
        raise InputError(
            f"cost_matrix{list(map(int, place))} is {values.flat[first]}. Give a number, or inf to forbid it."
        )
    return costs
