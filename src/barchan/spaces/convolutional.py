"""The convolutional barycentre of fields on a grid."""

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Grid
from barchan.geometry.collection import Samples, as_measures
from barchan.runtime.arrays import Floats, checked_count
from barchan.runtime.errors import InputError
from barchan.solvers.convolutional import solve_convolutional
from barchan.spaces.checks import check_length, checked_weights

_LONGEST_AXIS = 4096
# In cells. At this blur a neighbouring node gets 4e-6 of a node's mass, so a smaller one is only slower.
_LEAST_BLUR = 0.2


def convolutional_barycenter(
    fields: Samples,
    grid: Grid | None = None,
    weights: ArrayLike | None = None,
    blur: float | None = None,
    debiased: bool = False,
    *,
    tol: float = 1e-4,
    max_iter: int = 5000,
) -> Floats:
    """The entropic Wasserstein barycentre of Solomon et al., as a field on the same grid.

    Parameters
    ----------
    fields : array of shape (k, *grid.shape), or k Measures from `Measure.from_field`
        Non-negative fields or images, in 1 to 3 dimensions.
    grid : Grid, optional
        By default pixels. It may be uneven.
    weights : array of shape (k,), optional
        Equal by default.
    blur : float, optional
        The Gaussian's standard deviation, in the grid's units. By default one cell, or a hundredth of the
        grid's longest side if that is more.
    debiased : bool, default False
        Undo the blur, so that the barycentre of shifted copies of a shape is that shape.
    tol : float, default 1e-4
        The share of the mass on which the plans may disagree.
    max_iter : int, default 5000
        Iterations before a `ConvergenceError`.

    Returns
    -------
    array of shape grid.shape
        Its integral is the weighted mean of the fields' integrals.

    Examples
    --------
    >>> left, right = np.eye(9)[[1, 7]]
    >>> bc.spaces.convolutional_barycenter([left, right], blur=0.5).round(2).tolist()
    [0.0, 0.0, 0.0, 0.11, 0.79, 0.11, 0.0, 0.0, 0.0]
    """
    measures = as_measures(fields, grid, "fields")
    domain = measures[0].domain
    if not (isinstance(domain, Grid) and all(measure.is_field_on(domain) for measure in measures)):
        raise InputError("fields must lie on one Grid. For meshes and clouds use Wasserstein().barycenter.")
    if max(domain.shape) > _LONGEST_AXIS:
        raise InputError(
            f"The grid may have {_LONGEST_AXIS} nodes along an axis, but has {domain.shape}. Coarsen it."
        )
    shares = checked_weights(weights, len(measures))
    totals = np.array([measure.total for measure in measures])
    if empty := np.flatnonzero((totals == 0) & (shares > 0)).tolist():
        raise InputError(f"fields{empty[:1]} is zero everywhere, so it has no shape. Leave it out.")
    steps = [np.abs(np.diff(axis)) for axis in domain.axes if len(axis) > 1] or [np.ones(1)]
    blur = max(max(step.mean(), step.sum() / 100) for step in steps) if blur is None else blur
    check_length(blur, "blur")
    checked_count(max_iter, "max_iter")
    if not 0 < tol < 1:
        raise InputError(f"tol is a share of the mass, so it must lie between 0 and 1, not at {tol!r}.")
    used = np.flatnonzero(shares)
    masses = np.array([measures[index].masses / totals[index] for index in used]).reshape(-1, *domain.shape)
    volumes, blur = domain.volumes.reshape(domain.shape), max(blur, _LEAST_BLUR * min(map(np.min, steps)))
    centre = solve_convolutional(masses, volumes, domain.axes, shares[used], blur, debiased, tol, max_iter)
    return (shares @ totals) * centre / volumes
