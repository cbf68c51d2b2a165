"""Between measures and vectors, at a given reference.

A vector is three blocks, scaled so that its Euclidean norm is the tangent's norm: root mass times velocity
(n * d numbers), then in Hellinger-Kantorovich space root mass times kappa * growth / 2 (n), and kappa times
the root of the created mass that is nearest to each reference point (n).
"""

import numpy as np

from barchan.geometry import Measure
from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel
from barchan.solvers.ground import squared_length
from barchan.spaces import Space, Tangent, Transport
from barchan.spaces.logarithm import within_cells


def to_vector(
    space: Space, with_created: bool, subpixel: bool, reference: Measure, measure: Measure, solved: Transport
) -> Floats:
    """The logarithm of `measure` at `reference`, as a vector."""
    solution, periods = solved.solution, space.periods(reference.ndim)
    if subpixel:
        measure, solution = within_cells(reference, measure, solution, periods)
    motion = space.motion(reference, measure, solution)
    blocks = 0 if space.balanced else 1 + with_created
    return _pack(
        reference.points, reference.masses, measure.points, *motion, float(space.kappa), periods, blocks
    )


def to_tangent(space: Space, reference: Measure, sites: Measure | None, vector: Floats) -> Tangent:
    """The tangent that a vector stands for, with any created mass placed at `sites`."""
    live = np.flatnonzero(reference.masses)
    roots = np.sqrt(reference.masses[live])
    moving, rest = np.split(vector, [len(live) * reference.ndim])
    velocity, growth = np.zeros_like(reference.points), np.zeros(len(reference))
    velocity[live] = moving.reshape(len(live), -1) / roots[:, None]
    if len(rest):
        growth[live] = 2 / space.kappa * rest[: len(live)] / roots
    if sites is None:
        return Tangent(velocity, growth)
    created = (np.maximum(rest[len(live) :], 0) / space.kappa) ** 2
    return Tangent(velocity, growth, sites.with_masses(created))


@kernel
def _pack(
    points: Floats,
    masses: Floats,
    targets: Floats,
    velocity: Floats,
    growth: Floats,
    created: Floats,
    kappa: float,
    periods: Floats,
    blocks: int,
) -> Floats:
    count, ndim = 0, points.shape[1]
    for mass in masses:
        count += mass > 0
    vector, slots, slot = np.zeros(count * (ndim + blocks)), np.empty(len(masses), np.int64), 0
    for i in range(len(masses)):
        if masses[i] > 0:
            for axis in range(ndim):
                vector[slot * ndim + axis] = np.sqrt(masses[i]) * velocity[i, axis]
            if blocks:
                vector[count * ndim + slot] = np.sqrt(masses[i]) * kappa * growth[i] / 2
            slots[i] = slot
            slot += 1
    if blocks == 2:
        pooled = vector[count * (ndim + 1) :]
        for j in range(len(created)):
            if created[j] > 0:
                pooled[slots[_nearest(points, masses, targets, j, periods)]] += created[j]
        for slot in range(count):
            pooled[slot] = kappa * np.sqrt(pooled[slot])
    return vector


@kernel
def _nearest(points: Floats, masses: Floats, targets: Floats, j: int, periods: Floats) -> int:
    nearest, least = 0, np.inf
    for i in range(len(masses)):
        squared = squared_length(points, i, targets, j, periods)
        if squared < least and masses[i] > 0:
            nearest, least = i, squared
    return nearest
