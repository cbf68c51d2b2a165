"""Derivatives of the cost in points and masses. The plan and the potentials give them."""

import math
from typing import NamedTuple

import numpy as np

from barchan.geometry import Measure
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel
from barchan.solvers.cone import to_arc_costs
from barchan.solvers.ground import cost_matrix, squared_length, to_cost, wrapped
from barchan.spaces.base import BaseSpace
from barchan.spaces.transport import Transport

# A derivative of minus infinity is given as this many kappa^2, so that a product with zero stays zero.
_STEEPEST = 1e15
# Costs are computed in blocks of about this many, which stay in the cache.
_BLOCK = 100_000


class Gradient(NamedTuple):
    """A cost between n source points and m target points, and its derivatives.

    Attributes
    ----------
    cost : float
    source_points, target_points : arrays of shape (n, d) and (m, d)
        The derivatives in each point's coordinates.
    source_masses, target_masses : arrays of shape (n,) and (m,)
        The derivatives in each mass as it was given. For a mass of zero, that is the derivative from above.
    """

    cost: float
    source_points: Floats
    target_points: Floats
    source_masses: Floats
    target_masses: Floats


def exact_gradient(
    space: BaseSpace, with_empty: tuple[bool, bool], mu: Measure, nu: Measure, solved: Transport
) -> Gradient:
    """The gradient of a solved problem with no blur.

    `with_empty` says for each side whether the derivatives in its zero masses are needed. They take time.
    """
    f, g = solved.potentials
    slopes = []
    for own, other, potential, known, needed in (mu, nu, f, g, with_empty[0]), (nu, mu, g, f, with_empty[1]):
        if needed and not own.masses.all():
            empty, potential = own.masses == 0, potential.copy()
            found = c_transform(space, own.points[empty], other, _log_potentials(space, known))
            potential[empty] = np.minimum(linear_potentials(space, found), space.disposal_cost(own, other))
        slopes.append(through_scaling(potential, own) if space.balanced else potential)
    return Gradient(solved.cost, *point_gradients(space, solved.solution[:3], mu.points, nu.points), *slopes)


def through_scaling(slopes: Floats, measure: Measure) -> Floats:
    """Turn derivatives in the masses scaled to a total of 1 into derivatives in the masses themselves."""
    total = measure.total
    return (slopes - slopes @ measure.masses / total) / total


def c_transform(space: BaseSpace, points: Floats, other: Measure, potentials: Floats) -> Floats:
    """At each point, the least of an arc's cost less the potential, over the points of `other` with mass.

    With a blur the minimum is soft, and `other` must have unit mass.
    """
    from scipy.special import logsumexp

    live = other.masses > 0
    targets, masses, potentials = other.points[live], other.masses[live], potentials[live]
    found = []
    for block in np.array_split(points, min(len(points) * len(targets) // _BLOCK + 1, len(points))):
        net = _arc_costs(space, block, targets)
        net -= potentials
        if space.blur:
            epsilon = 2 * space.blur**2
            found.append(-logsumexp(net / -epsilon, 1, masses) / (1 / epsilon + space.kappa**-2))
        else:
            found.append(net.min(axis=1, initial=np.inf))
    return np.concatenate(found)


def linear_potentials(space: BaseSpace, potentials: Floats) -> Floats:
    """From potentials that add up to an arc's cost to those in which the dual value is linear."""
    if space.kappa == math.inf:
        return potentials
    return space.kappa**2 * -np.expm1(np.minimum(potentials / -(space.kappa**2), math.log(_STEEPEST)))


def _log_potentials(space: BaseSpace, potentials: Floats) -> Floats:
    """Undo `linear_potentials`."""
    if space.kappa == math.inf:
        return potentials
    return space.kappa**2 * -np.log1p(np.maximum(potentials / -(space.kappa**2), 1 / _STEEPEST - 1))


def _arc_costs(space: BaseSpace, x: Floats, y: Floats) -> Floats:
    costs = cost_matrix(x, y, (float(space.p), space.periods(x.shape[1])))
    if space.kappa < math.inf:
        costs /= space.kappa**2
        to_arc_costs(costs.ravel())
        costs *= space.kappa**2
    elif space.unit_length != 1:
        costs /= space.unit_length
    return costs


def point_gradients(
    space: BaseSpace, arcs: tuple[Integers, Integers, Floats], x: Floats, y: Floats
) -> tuple[Floats, Floats]:
    """(n, d) and (m, d) the derivatives of the arcs' total cost in the points, with the flows held fixed."""
    rows, columns, flows = arcs
    # One type of index, whichever solver ran, so that the kernel compiles once.
    ends = np.asarray(rows, np.int64), np.asarray(columns, np.int64)
    weights = flows / space.unit_length
    return _sum_over_arcs(*ends, weights, x, y, float(space.p), float(space.kappa), space.periods(x.shape[1]))


@kernel
def _sum_over_arcs(
    rows: Integers,
    columns: Integers,
    flows: Floats,
    x: Floats,
    y: Floats,
    p: float,
    kappa: float,
    periods: Floats,
) -> tuple[Floats, Floats]:
    at_sources, at_targets = np.zeros(x.shape), np.zeros(y.shape)
    for arc in range(len(flows)):
        i, j = rows[arc], columns[arc]
        squared = squared_length(x, i, y, j, periods)
        if squared > 0 and flows[arc] > 0:
            weight = flows[arc] * _slope_over_length(squared, p, kappa)
            for axis in range(x.shape[1]):
                term = weight * wrapped(x[i, axis] - y[j, axis], periods[axis])
                at_sources[i, axis] += term
                at_targets[j, axis] -= term
    return at_sources, at_targets


@inline
def _slope_over_length(squared: float, p: float, kappa: float) -> float:
    """c'(d) / d, for the cost d^p, or for -2 kappa^2 log cos(d / kappa) if kappa is finite."""
    if kappa == np.inf:
        return 2.0 if p == 2 else p * to_cost(squared, p) / squared
    angle = min(math.sqrt(squared) / kappa, math.pi / 2)
    return 2 * math.tan(angle) / angle if angle > 0 else 2.0
