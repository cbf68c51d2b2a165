"""From the user's points to the centred, scaled and ordered ones that the simplex needs, and back."""

import math

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.jit import kernel, step
from barchan.solvers.kdtree import kd_order, squared_distance
from barchan.solvers.simplex.levels import descend
from barchan.solvers.simplex.plan import transposed

OVERFLOW = "The squared distances between these points overflow. Give them in larger units."
_FARTHEST = 1e154
_LEAST_EXPONENT = -1000
_LEAST_MASS = 5e-324


@kernel
def _arrange(points: Floats, masses: Floats) -> tuple[Floats, Floats, Integers, Floats, float, float, float]:
    """The points that have mass, about their centre and in k-d order, with their masses and indices.

    Masses are in units of the largest. Also returns that centre, the greatest coordinate about it, and the
    total mass, as given and in those units.
    """
    ndim, count, total, largest, extent, units = points.shape[1], 0, 0.0, 0.0, 0.0, 0.0
    live, centre = np.empty(len(masses), np.uint32), np.empty(ndim)
    for index in range(len(masses)):
        live[count] = index
        count += masses[index] > 0
        total, largest = total + masses[index], max(largest, masses[index])
    centred = np.empty((count, ndim))
    for axis in range(ndim):
        mean = 0.0
        for at in range(count):
            mean += masses[live[at]] / total * points[live[at], axis]
        centre[axis] = mean
        for at in range(count):
            centred[at, axis] = points[live[at], axis] - mean
            extent = max(extent, abs(centred[at, axis]))
        if not abs(mean) + extent < _FARTHEST:
            raise InputError(OVERFLOW)
    if not count:
        raise InputError("Both measures need some mass.")
    order, ordered, weights = kd_order(centred), np.empty((count, ndim)), np.empty(count)
    for at in range(count):
        for axis in range(ndim):
            ordered[at, axis] = centred[order[at], axis]
        order[at] = live[order[at]]
        weights[at] = max(masses[order[at]] / largest, _LEAST_MASS)
        units += weights[at]
    return ordered, weights, order, centre, extent, total, units


@step
def _scale(values: Floats, factor: float) -> None:
    for at in range(len(values)):
        values[at] *= factor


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


@kernel
def solve_clouds(
    sources: Floats, supply: Floats, targets: Floats, demand: Floats, stop: Booleans
) -> tuple[Integers, Integers, Floats, Floats, Floats, float, float, bool, Integers, Integers]:
    """The fields of a `Solution`, whether it is optimal, and each side's points with mass in k-d order.

    Only those points get potentials.
    """
    x, a, i, p, x_extent, total, a_units = _arrange(sources, supply)
    y, b, j, q, y_extent, _, b_units = _arrange(targets, demand)
    unit = 2.0 ** float(max(math.frexp(max(x_extent, y_extent))[1], _LEAST_EXPONENT))
    _scale(x.ravel(), 1 / unit)
    _scale(y.ravel(), 1 / unit)
    # This makes the totals agree, and equal masses whole numbers, whose ties rounding cannot break.
    _scale(a, b_units)
    _scale(b, a_units)
    flip = len(a) > len(b)
    fewer, more = ((y, b), (x, a)) if flip else ((x, a), (y, b))
    plan, solved = descend(fewer[0], fewer[1], more[0], more[1], stop)
    plan = transposed(plan) if flip else plan
    _scale(plan.flows, total / (a_units * b_units))
    u, v = np.empty(len(supply)), np.empty(len(demand))
    _restore(plan.row_potential, x, i, unit, p, q, u)
    _restore(plan.column_potential, y, j, unit, q, p, v)
    rows, columns = np.empty(len(plan.flows), np.int64), np.empty(len(plan.flows), np.int64)
    for arc in range(len(rows)):
        rows[arc], columns[arc] = i[plan.rows[arc]], j[plan.columns[arc]]
    cost, gap = evaluate(rows, columns, plan.flows, sources, u, targets, v)
    return rows, columns, plan.flows, u, v, cost, gap, solved, i, j


@kernel
def evaluate(
    rows: Integers, columns: Integers, flows: Floats, sources: Floats, u: Floats, targets: Floats, v: Floats
) -> tuple[float, float]:
    """A plan's cost, and by what fraction of it the potentials' value differs."""
    cost, excess = 0.0, 0.0
    for arc in range(len(flows)):
        length = squared_distance(sources, rows[arc], targets, columns[arc])
        cost += flows[arc] * length
        excess += flows[arc] * (length - (u[rows[arc]] + v[columns[arc]]))
    # No cost is negative, so zero is a dual value too.
    return cost, min(abs(excess) / cost, 1.0) if cost else 0.0
