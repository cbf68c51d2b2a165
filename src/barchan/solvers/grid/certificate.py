"""Bounds on the exact cost: from above by a feasible plan, from below by feasible potentials."""

import math

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import vector_kernel
from barchan.solvers.dot import vdot
from barchan.solvers.grid.c_transform import TOLERANCE, transform
from barchan.solvers.grid.image import Image
from barchan.solvers.grid.plan import Arcs
from barchan.solvers.grid.pyramid import Level
from barchan.solvers.solution import Solution

# A cost below this many squared pixels is zero but for rounding.
_ROUNDING = 1e-12
# A few roundings of a double.
_PRECISION = 2.0**-49
_MOST_MASS_LOST = 1e-10


def feasible_potential(source: Level, target: Level, potential: Floats) -> Floats:
    """The largest source potential that is feasible beside this target potential."""
    return -transform(np.where(target.masses > 0, potential, -np.inf), target.axes, source.axes, 0)[-1]


class Certificate:
    """The cheapest plan and the highest potentials found so far. Values are in the given units."""

    def __init__(self, source: Image, target: Image) -> None:
        self.source, self.target = source, target
        self.unit = source.spacing * target.spacing
        self.upper, self.lower = math.inf, -math.inf
        sides = (source.masses, source.offsets(target)), (target.masses, target.offsets(source))
        self._base = sum(vdot(masses, offsets) for masses, offsets in sides)
        self._size = sum(vdot(masses, np.abs(offsets)) for masses, offsets in sides)
        self._size += self.unit * (source.variance + target.variance)

    @property
    def excess(self) -> float:
        """The most by which the plan's cost can exceed the least, in squared pixels."""
        return (self.upper - self.lower) / self.unit

    @property
    def distances(self) -> tuple[float, float]:
        """The exact distance lies between these two; the second is the plan's."""
        return math.sqrt(max(self.lower, 0)), math.sqrt(self.upper)

    def update_plan(self, arcs: Arcs) -> None:
        """Keep this plan between the images' levels, if it is the cheapest."""
        cost = sum(
            _cost_along(self.source.coordinates(axis), self.target.coordinates(axis), *arcs)
            for axis in range(self.source.masses.ndim)
        )
        if cost < self.upper and abs(arcs.flows.sum() - 1) < _MOST_MASS_LOST:
            self.upper, self._arcs = cost, arcs

    def update_potential(self, potential: Floats) -> None:
        """Make a pair of feasible potentials from this one on the target's level, and keep it if highest."""
        source, target = self.source, self.target
        f = feasible_potential(source.level, target.level, potential)
        f[source.level.masses == 0] = -np.inf
        g = -transform(f, source.level.axes, target.scaled, 0)[-1]
        f = np.nan_to_num(f, neginf=0)
        value = self._base + self.unit * (vdot(source.level.masses, f) + vdot(target.masses, g))
        # The transforms and sums round in proportion to their terms, which a far node makes huge.
        terms = vdot(source.level.masses, np.abs(f)) + vdot(target.masses, np.abs(g))
        value -= _PRECISION * (self._size + self.unit * terms) + self.unit * g.ndim * TOLERANCE
        if value > self.lower:
            self.lower, self._potential = value, g

    def solution(self) -> Solution:
        """The plan, with potentials that are feasible at every node, whether or not it has mass."""
        source, target = self.source, self.target
        f = -transform(self._potential, target.scaled, source.scaled, 0)[-1]
        potentials = (
            (self.unit * f + source.offsets(target))[source.flip].ravel(),
            (self.unit * self._potential + target.offsets(source))[target.flip].ravel(),
        )
        pixel = self.unit * source.finest * target.finest
        gap = min(max(1 - self.lower / self.upper, 0.0), 1.0) if self.upper > _ROUNDING * pixel else 0.0
        rows, columns, flows = self._arcs
        return Solution(
            source.positions(rows), target.positions(columns), flows, *potentials, self.upper, gap
        )


@vector_kernel
def _cost_along(starts: Floats, ends: Floats, rows: Integers, columns: Integers, flows: Floats) -> float:
    cost = 0.0
    for arc in range(len(flows)):
        cost += flows[arc] * (starts[rows[arc]] - ends[columns[arc]]) ** 2
    return cost
