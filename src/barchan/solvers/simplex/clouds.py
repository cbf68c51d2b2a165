"""From the user's points to the centred, scaled and ordered ones that the simplex needs, and back."""

import math
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.jit import inline, kernel, step
from barchan.solvers.ground import OVERFLOW, Ground
from barchan.solvers.kdtree import kd_order
from barchan.solvers.simplex.costs import point_costs
from barchan.solvers.simplex.multiscale import solve_multiscale
from barchan.solvers.simplex.plan import evaluate, rescale_masses, scale_in_place, transposed
from barchan.solvers.solution import Fields

_FARTHEST = 1e154
_LEAST_EXPONENT = -900
# Centring rounds each coordinate, which changes two plans' costs by this much of extent times distance.
_CENTRING_ERROR = 8 * 2.0**-53
_FLAT = 1e-12


class _Cloud(NamedTuple):
    """One side's points that have mass."""

    support: Integers
    centre: Floats
    spread: Floats  # the mean distance from the centre along each axis
    extent: float  # the greatest along any
    total: float


@kernel
def _describe(points: Floats, masses: Floats) -> _Cloud:
    ndim, count, total, extent = points.shape[1], 0, 0.0, 0.0
    support, centre, spread = np.empty(len(masses), np.uint32), np.empty(ndim), np.empty(ndim)
    for index in range(len(masses)):
        support[count] = index
        count += masses[index] > 0
        total += masses[index]
    if not count:
        raise InputError("Both measures need some mass.")
    for axis in range(ndim):
        mean = deviation = 0.0
        for at in range(count):
            mean += masses[support[at]] / total * points[support[at], axis]
        for at in range(count):
            apart = abs(points[support[at], axis] - mean)
            deviation, extent = deviation + masses[support[at]] / total * apart, max(extent, apart)
        if not abs(mean) + extent < _FARTHEST:
            raise InputError(OVERFLOW)
        centre[axis], spread[axis] = mean, deviation
    return _Cloud(support[:count], centre, spread, extent, total)


@kernel
def _normalise(
    points: Floats, masses: Floats, cloud: _Cloud, other_spread: Floats, unit: float
) -> tuple[Floats, Floats, Integers]:
    """A cloud's points about its centre, in `unit` and in k-d order, with their masses and indices."""
    support, centre, ndim = cloud.support, cloud.centre, points.shape[1]
    arranged, weights = np.empty((len(support), ndim)), np.empty(len(support))
    # Stretching one cloud along an axis and shrinking the other leaves the plan as it is. Cells are cut as
    # if that had given both one shape, to within a power of two, so that cells are carried to cells.
    first = 1.0
    for axis in range(ndim):
        ratio = (other_spread[axis] / unit + _FLAT) / (cloud.spread[axis] / unit + _FLAT)
        first = first if axis else ratio
        stretch = math.ldexp(1 / unit, math.frexp(ratio / first)[1] >> 1)
        for at in range(len(support)):
            arranged[at, axis] = (points[support[at], axis] - centre[axis]) * stretch
    order = kd_order(arranged)
    for at in range(len(support)):
        order[at] = support[order[at]]
        for axis in range(ndim):
            arranged[at, axis] = (points[order[at], axis] - centre[axis]) / unit
        weights[at] = masses[order[at]]
    return arranged, weights, order


@step
def _restore(
    potential: Floats, points: Floats, order: Integers, unit: float, own: Floats, other: Floats, full: Floats
) -> None:
    """Undo the scaling and centring of one side's potentials, which adds a linear function to them."""
    for at in range(len(order)):
        value = potential[at] * unit * unit
        for axis in range(len(own)):
            apart = own[axis] - other[axis]
            value += apart * (2 * unit * points[at, axis] + apart / 2)
        full[order[at]] = value


@inline
def fill_massless(u: Floats, supply: Floats, v: Floats, demand: Floats) -> None:
    """Give points without mass a potential so low that it is feasible wherever they lie.

    The highest feasible ones would take far longer to find than the plan, for an image that is mostly empty.
    """
    highest_u = highest_v = 0.0
    for j in range(len(v)):
        highest_v = max(highest_v, v[j]) if demand[j] > 0 else highest_v
    for i in range(len(u)):
        u[i] = u[i] if supply[i] > 0 else -highest_v
        highest_u = max(highest_u, u[i])
    for j in range(len(v)):
        v[j] = v[j] if demand[j] > 0 else -highest_u


@kernel
def solve_clouds(
    sources: Floats, supply: Floats, targets: Floats, demand: Floats, ground: Ground | None, stop: Booleans
) -> Fields:
    """The optimal plan between two clouds. A gap above `LARGEST_GAP` calls for `refine`."""
    p, q = _describe(sources, supply), _describe(targets, demand)
    extent = max(p.extent, q.extent)
    unit = math.ldexp(1.0, max(math.frexp(extent)[1], _LEAST_EXPONENT))
    if ground is not None:
        # Only the quadratic cost keeps its plan when one cloud is moved or stretched.
        unit, extent = 1.0, 0.0
        for axis in range(sources.shape[1]):
            p.centre[axis], q.centre[axis], p.spread[axis], q.spread[axis] = 0.0, 0.0, 1.0, 1.0
    x, a, i = _normalise(sources, supply, p, q.spread, unit)
    y, b, j = _normalise(targets, demand, q, p.spread, unit)
    units = rescale_masses(a, b)[1]
    flip = len(a) > len(b)
    fewer, more = ((y, b), (x, a)) if flip else ((x, a), (y, b))
    plan, error = solve_multiscale(fewer[0], fewer[1], more[0], more[1], ground, stop)
    plan = transposed(plan) if flip else plan
    scale_in_place(plan.flows, p.total / units)
    u, v = np.empty(len(supply)), np.empty(len(demand))
    _restore(plan.row_potential, x, i, unit, p.centre, q.centre, u)
    _restore(plan.column_potential, y, j, unit, q.centre, p.centre, v)
    fill_massless(u, supply, v, demand)
    rows, columns = np.empty(len(plan.flows), np.int64), np.empty(len(plan.flows), np.int64)
    for arc in range(len(rows)):
        rows[arc], columns[arc] = i[plan.rows[arc]], j[plan.columns[arc]]
    cost = evaluate(rows, columns, plan.flows, point_costs(sources, targets, ground))[0]
    # No cost is negative, so a plan that costs nothing is optimal.
    mean_cost, gap = cost / p.total, 0.0
    if cost:
        centring = _CENTRING_ERROR * extent * math.sqrt(sources.shape[1] / mean_cost)
        gap = min(error * unit * unit / mean_cost + centring, 1.0)
    return rows, columns, plan.flows, u, v, cost, gap if error < np.inf else error
