"""From the user's points to the centred, scaled and ordered ones that the simplex needs, and back."""

import math
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.jit import kernel, step
from barchan.solvers.kdtree import kd_order, squared_distance
from barchan.solvers.simplex.multiscale import solve_multiscale
from barchan.solvers.simplex.plan import transposed
from barchan.solvers.solution import Fields

OVERFLOW = "The squared distances between these points overflow. Give them in larger units."
_FARTHEST = 1e154
_LEAST_EXPONENT = -900
_LEAST_MASS = 5e-324
_FLAT = 1e-12


class _Cloud(NamedTuple):
    """One side's points that have mass."""

    support: Integers
    centre: Floats
    spread: Floats  # the mean distance from the centre along each axis
    extent: float  # the greatest along any
    total: float
    largest: float  # mass


@kernel
def _describe(points: Floats, masses: Floats) -> _Cloud:
    ndim, count, total, largest, extent = points.shape[1], 0, 0.0, 0.0, 0.0
    support, centre, spread = np.empty(len(masses), np.uint32), np.empty(ndim), np.empty(ndim)
    for index in range(len(masses)):
        support[count] = index
        count += masses[index] > 0
        total, largest = total + masses[index], max(largest, masses[index])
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
    return _Cloud(support[:count], centre, spread, extent, total, largest)


@kernel
def _normalise(
    points: Floats, masses: Floats, cloud: _Cloud, other_spread: Floats, unit: float
) -> tuple[Floats, Floats, Integers, float]:
    """A cloud's points about its centre, in k-d order, with their masses, indices and total mass.

    Lengths are in `unit`, and masses in units of the largest.
    """
    support, centre, ndim = cloud.support, cloud.centre, points.shape[1]
    arranged, weights, total = np.empty((len(support), ndim)), np.empty(len(support)), 0.0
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
        weights[at] = max(masses[order[at]] / cloud.largest, _LEAST_MASS)
        total += weights[at]
    return arranged, weights, order, total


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


@step
def _fill_massless(u: Floats, supply: Floats, v: Floats, demand: Floats) -> None:
    """Give points without mass a potential so low that it is feasible wherever they lie.

    The highest feasible ones would take far longer to find than the plan, for an image that is mostly empty.
    """
    highest_u = highest_v = -np.inf
    for j in range(len(v)):
        highest_v = max(highest_v, v[j]) if demand[j] > 0 else highest_v
    for i in range(len(u)):
        u[i] = u[i] if supply[i] > 0 else -highest_v
        highest_u = max(highest_u, u[i])
    for j in range(len(v)):
        v[j] = v[j] if demand[j] > 0 else -highest_u


@kernel
def solve_clouds(sources: Floats, supply: Floats, targets: Floats, demand: Floats, stop: Booleans) -> Fields:
    """The optimal plan between two clouds, of any scale and with any masses."""
    p, q = _describe(sources, supply), _describe(targets, demand)
    unit = math.ldexp(1.0, max(math.frexp(max(p.extent, q.extent))[1], _LEAST_EXPONENT))
    x, a, i, a_units = _normalise(sources, supply, p, q.spread, unit)
    y, b, j, b_units = _normalise(targets, demand, q, p.spread, unit)
    # This makes the totals agree, and equal masses whole numbers, whose ties rounding cannot break.
    _scale(a, b_units)
    _scale(b, a_units)
    flip = len(a) > len(b)
    fewer, more = ((y, b), (x, a)) if flip else ((x, a), (y, b))
    plan, solved = solve_multiscale(fewer[0], fewer[1], more[0], more[1], stop)
    plan = transposed(plan) if flip else plan
    _scale(plan.flows, p.total / (a_units * b_units))
    u, v = np.empty(len(supply)), np.empty(len(demand))
    _restore(plan.row_potential, x, i, unit, p.centre, q.centre, u)
    _restore(plan.column_potential, y, j, unit, q.centre, p.centre, v)
    _fill_massless(u, supply, v, demand)
    rows, columns = np.empty(len(plan.flows), np.int64), np.empty(len(plan.flows), np.int64)
    for arc in range(len(rows)):
        rows[arc], columns[arc] = i[plan.rows[arc]], j[plan.columns[arc]]
    cost, gap = evaluate(rows, columns, plan.flows, sources, u, targets, v)
    return rows, columns, plan.flows, u, v, cost, gap if solved else np.inf


@kernel
def evaluate(
    rows: Integers, columns: Integers, flows: Floats, sources: Floats, u: Floats, targets: Floats, v: Floats
) -> tuple[float, float]:
    """A plan's cost, and by what fraction of it the potentials' value differs."""
    cost, excess = 0.0, 0.0
    for arc in range(len(flows)):
        arc_cost = squared_distance(sources, rows[arc], targets, columns[arc])
        cost += flows[arc] * arc_cost
        excess += flows[arc] * (arc_cost - (u[rows[arc]] + v[columns[arc]]))
    # No cost is negative, so zero is a dual value too.
    return cost, min(abs(excess) / cost, 1.0) if cost else 0.0
