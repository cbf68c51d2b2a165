"""From a plan to the initial velocity and growth of its source points.

Wasserstein space is the case of infinite kappa, in which nothing grows and nothing is created.
"""

import math

import numpy as np

from barchan.geometry import Measure
from barchan.geometry.footprints import OFFSET, divide
from barchan.geometry.measure import merge
from barchan.geometry.wrapping import nearest_images
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.ground import squared_length, wrapped
from barchan.solvers.solution import Solution

_Arcs = tuple[Integers, Integers, Floats]


def within_cells(mu: Measure, nu: Measure, solution: Solution, periods: Floats) -> tuple[Measure, Solution]:
    """The target and plan again, with each arc ending in its own part of a cell instead of at the node.

    Arcs that end at nodes make a map as rough as the cells are wide, and its pictures speckled.
    """
    if not (mu.has_extent and nu.has_extent):
        return nu, solution
    rows, columns, flows = solution[:3]
    shares, unmatched = carried_masses(columns, flows, nu.masses)
    parts = divide(
        nu.boxes(columns), columns, shares, nearest_images(mu.points[rows], nu.points[columns], periods)
    )
    arrivals = Measure(nu.points[columns] + parts[:, OFFSET], shares * nu.masses[columns])
    target = merge([arrivals, nu.select(np.flatnonzero(unmatched))])
    return target, solution._replace(columns=np.arange(len(flows), dtype=columns.dtype))


@kernel
def carried_masses(ends: Integers, flows: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """Each arc's share of the point at one of its ends, and the masses of the points that have no arc."""
    totals = np.zeros(len(masses))
    for arc in range(len(flows)):
        totals[ends[arc]] += max(flows[arc], 0.0)
    shares, unmatched = np.zeros(len(flows)), masses.copy()
    for arc in range(len(flows)):
        if flows[arc] > 0:
            shares[arc], unmatched[ends[arc]] = flows[arc] / totals[ends[arc]], 0.0
    return shares, unmatched


def initial_motion(
    mu: Measure, nu: Measure, solution: Solution, kappa: float, periods: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each source's velocity and growth, averaged over its arcs, and the mass created at each target.

    An arc is a geodesic between two Diracs. That form holds for any plan, and needs no tangent of an angle
    near pi/2.
    """
    return _motion(solution[:3], mu.points, mu.masses, nu.points, nu.masses, kappa, periods)


@kernel
def _motion(
    arcs: _Arcs, x: Floats, a: Floats, y: Floats, b: Floats, kappa: float, periods: Floats
) -> tuple[Floats, Floats, Floats]:
    rows, columns, flows = arcs
    leaving, _ = carried_masses(rows, flows, a)
    arriving, created = carried_masses(columns, flows, b)
    count, ndim = x.shape
    velocity, growth = np.zeros((count, ndim)), np.zeros(count)
    for arc in range(len(flows)):
        i, j, weight = rows[arc], columns[arc], leaving[arc]
        if kappa < np.inf and weight > 0 and a[i] > 0:
            angle = math.sqrt(squared_length(x, i, y, j, periods)) / kappa
            weight = math.sqrt(weight * arriving[arc]) * math.sqrt(b[j]) / math.sqrt(a[i])
            growth[i] += 2 * weight * math.cos(angle)
            weight *= math.sin(angle) / angle if angle > 0 else 1.0
        for axis in range(ndim):
            velocity[i, axis] += weight * wrapped(y[j, axis] - x[i, axis], periods[axis])
    if kappa == np.inf:
        return velocity, growth, np.zeros(len(created))
    for i in range(count):
        growth[i] -= 2.0 if a[i] > 0 else 0.0
    return velocity, growth, created
