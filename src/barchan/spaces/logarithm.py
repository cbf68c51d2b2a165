"""From a plan to the initial velocity and growth of its source points.

Wasserstein space is the case of infinite kappa, in which nothing grows and nothing is created.
"""

import math

import numpy as np

from barchan.geometry import Measure
from barchan.geometry.footprints import OFFSET, divide
from barchan.geometry.measure import merge
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.solution import Solution


def within_cells(mu: Measure, nu: Measure, solution: Solution) -> tuple[Measure, Solution]:
    """The target and plan again, with each arc ending in its own part of a cell instead of at the node.

    Arcs that end at nodes make a map as rough as the cells are wide, and its pictures speckled.
    """
    if not (mu.has_extent and nu.has_extent):
        return nu, solution
    rows, columns, flows = solution[:3]
    shares, unmatched = carried_masses(columns, flows, nu.masses)
    parts = divide(nu.boxes(columns), columns, shares, mu.points[rows])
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


@kernel
def initial_motion(
    rows: Integers,
    columns: Integers,
    flows: Floats,
    source_points: Floats,
    source_masses: Floats,
    target_points: Floats,
    target_masses: Floats,
    kappa: float,
) -> tuple[Floats, Floats, Floats]:
    """Each source's velocity and growth, averaged over its arcs, and the mass created at each target.

    An arc is a geodesic between two Diracs. That form holds for any plan, and needs no tangent of an angle
    near pi/2.
    """
    leaving, _ = carried_masses(rows, flows, source_masses)
    arriving, created = carried_masses(columns, flows, target_masses)
    count, ndim = source_points.shape
    velocity, growth = np.zeros((count, ndim)), np.zeros(count)
    for arc in range(len(flows)):
        i, j, weight = rows[arc], columns[arc], leaving[arc]
        if kappa < np.inf and weight > 0 and source_masses[i] > 0:
            squared = 0.0
            for axis in range(ndim):
                squared += (target_points[j, axis] - source_points[i, axis]) ** 2
            angle = math.sqrt(squared) / kappa
            weight = (
                math.sqrt(weight * arriving[arc]) * math.sqrt(target_masses[j]) / math.sqrt(source_masses[i])
            )
            growth[i] += 2 * weight * math.cos(angle)
            weight *= math.sin(angle) / angle if angle > 0 else 1.0
        for axis in range(ndim):
            velocity[i, axis] += weight * (target_points[j, axis] - source_points[i, axis])
    if kappa == np.inf:
        return velocity, growth, np.zeros(len(created))
    for i in range(count):
        growth[i] -= 2.0 if source_masses[i] > 0 else 0.0
    return velocity, growth, created
