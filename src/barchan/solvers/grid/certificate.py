"""Bounds on the exact cost: from above by a feasible plan, from below by feasible potentials."""

import math

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import vector_kernel
from barchan.solvers.grid.ascent import dot
from barchan.solvers.grid.envelope import transform
from barchan.solvers.grid.frame import Frame
from barchan.solvers.grid.plan import Arcs
from barchan.solvers.grid.pyramid import Level
from barchan.solvers.solution import Solution

# A cost below this many squared pixels is zero but for rounding.
_ROUNDING = 1e-12
_MOST_MASS_LOST = 1e-10


def feasible_potential(source: Level, target: Level, potential: Floats) -> Floats:
    """The largest source potential that is feasible beside this target potential."""
    return -transform(np.where(target.masses > 0, potential, -np.inf), target.axes, source.axes, 0)[-1]


class Certificate:
    """The cheapest plan and the highest potentials offered so far. Values are in the given units."""

    def __init__(self, source: Frame, target: Frame) -> None:
        self.source, self.target = source, target
        self.unit = source.pitch * target.pitch
        self.upper, self.lower = math.inf, -math.inf
        self._base = dot(source.masses, source.offsets(target)) + dot(target.masses, target.offsets(source))

    @property
    def excess(self) -> float:
        """The most by which the plan's cost can exceed the least, in squared pixels."""
        return (self.upper - self.lower) / self.unit

    @property
    def distances(self) -> tuple[float, float]:
        """The exact distance lies between these two; the second is the plan's."""
        return math.sqrt(max(self.lower, 0)), math.sqrt(self.upper)

    def offer_plan(self, arcs: Arcs) -> None:
        """Keep this plan between the frames' levels, if it is the cheapest."""
        cost = sum(
            _cost_along(self.source.coordinates(axis), self.target.coordinates(axis), *arcs)
            for axis in range(self.source.masses.ndim)
        )
        if cost < self.upper and abs(arcs.flows.sum() - 1) < _MOST_MASS_LOST:
            self.upper, self._arcs = cost, arcs

    def offer_potential(self, potential: Floats) -> None:
        """Make a pair of feasible potentials from this one on the target's level, and keep it if highest."""
        source, target = self.source, self.target
        ours = feasible_potential(source.level, target.level, potential)
        ours[source.level.masses == 0] = -np.inf
        theirs = -transform(ours, source.level.axes, target.scaled, 0)[-1]
        value = self._base + self.unit * (
            dot(source.level.masses, np.nan_to_num(ours, neginf=0)) + dot(target.masses, theirs)
        )
        if value > self.lower:
            self.lower, self._potential = value, theirs

    def solution(self) -> Solution:
        """The plan, with potentials that are feasible at every node, whether or not it has mass."""
        source, target = self.source, self.target
        ours = -transform(self._potential, target.scaled, source.scaled, 0)[-1]
        potentials = (
            (self.unit * ours + source.offsets(target))[source.flip].ravel(),
            (self.unit * self._potential + target.offsets(source))[target.flip].ravel(),
        )
        gap = max(1 - self.lower / self.upper, 0.0) if self.upper > _ROUNDING * self.unit else 0.0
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
