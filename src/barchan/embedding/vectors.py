"""Between measures and vectors, at a given reference.

A vector is three blocks, scaled so that its Euclidean norm is the tangent's norm: root mass times velocity
(n * d numbers), then in Hellinger-Kantorovich space root mass times kappa * growth / 2 (n), and kappa times
the root of the created mass that is nearest to each reference point (n).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from barchan.geometry import Measure
from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel
from barchan.solvers.ground import squared_length
from barchan.spaces import Space, Tangent, Transport
from barchan.spaces.batches import map_transports
from barchan.spaces.logarithm import within_cells


class Chart(NamedTuple):
    """Coordinates on the tangent space at `reference`. Created mass goes to `sites`, if there are any."""

    space: Space
    reference: Measure
    sites: Measure | None
    subpixel: bool

    @property
    def width(self) -> int:
        """The number of entries of a vector."""
        return (self.reference.ndim + self._scalar_blocks) * self.reference.support_size

    def vectors(self, measures: Sequence[Measure], n_jobs: int | None) -> Floats:
        """(k, width) the logarithms of k measures."""
        pairs = [(self.reference, measure) for measure in measures]
        return np.array(map_transports(self._vector, self.space, pairs, n_jobs, "Embedding"))

    def tangent(self, vector: Floats) -> Tangent:
        """The tangent that a vector stands for."""
        space, reference, sites, _ = self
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

    def measure(self, vector: Floats, factor: float = 1.0) -> Measure:
        """The exponential of a vector, with its masses times `factor`."""
        measure = self.space.exp(self.reference, self.tangent(vector))
        return measure.with_masses(factor * measure.masses)

    @property
    def _scalar_blocks(self) -> int:
        return (not self.space.balanced) + (self.sites is not None)

    def _vector(self, reference: Measure, measure: Measure, solved: Transport) -> Floats:
        space, solution, periods = self.space, solved.solution, self.space.periods(reference.ndim)
        if self.subpixel:
            measure, solution = within_cells(reference, measure, solution, periods)
        motion = space.motion(reference, measure, solution)
        kappa = float(space.kappa)
        return _pack(
            reference.points, reference.masses, measure.points, *motion, kappa, periods, self._scalar_blocks
        )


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
