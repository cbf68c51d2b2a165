"""Climbing the entropic dual on one level: Sinkhorn steps with a multilevel correction, extrapolated."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import vector_kernel
from barchan.solvers.grid.envelope import transform
from barchan.solvers.grid.pyramid import Level

_MEMORY = 6
_COARSE_WEIGHT = 0.2
# Where there is less mass than this, a shortfall is no reason to move the potential far.
_NEGLIGIBLE = 1e-14
_BACKTRACKS = 2


class Iterate(NamedTuple):
    """A target potential, with the stages of the transforms to the source and back that gave it.

    `error` estimates the mean squared distance by which mass misses its place.
    """

    potential: Floats
    back: list[Floats]
    forth: list[Floats]
    error: float

    def take_guides(self) -> list[Floats]:
        """Up to a factor for each line, the entropic plan's mass after it has moved along each axis.

        The stages are then dropped, to make room for the plan.
        """
        guides: list[Floats] = [
            forth + back for forth, back in zip(self.forth[1:-1], self.back[-2:0:-1], strict=True)
        ]
        del self.forth[:], self.back[:]
        for axis, logs in enumerate(guides):
            logs -= logs.max(axis=axis, keepdims=True, initial=-1e300)  # a line may be empty
            np.exp(logs, out=logs)
        return guides


def ascend(
    source: Level, target: Level, potential: Floats, softness: float, stretch: float
) -> Iterator[Iterate]:
    """Ever better iterates from this target potential. `stretch` is about how much wider the target is."""
    history = _History()
    base = balanced = potential
    height, slope, retreats = -np.inf, 0.0, 0
    while True:
        back = transform(
            target.logs + potential / softness, target.axes, source.axes, softness, backwards=True
        )
        reached = dot(target.masses, potential) - softness * dot(source.masses, back[-1])
        if reached < height - 1e-6 * softness:
            retreats += 1
            if retreats <= _BACKTRACKS and slope > 0:
                share = max(slope / (2 * (slope + height - reached)), 0.1)
                potential, slope = base + share * (potential - base), share * slope
            else:
                potential, height, history = balanced, -np.inf, _History()
            continue
        height, base, retreats = reached, potential, 0
        forth = transform(source.logs - back[-1], source.axes, target.axes, softness)
        balanced = -softness * forth[-1]
        step = balanced - potential
        arrived = np.exp(target.logs - step / softness)
        arrived /= arrived.sum()
        step += _coarse_step(target, arrived, _COARSE_WEIGHT / stretch)
        step -= dot(target.masses, step)
        shortfall = np.subtract(target.masses, arrived, out=arrived)
        iterate = Iterate(balanced, back, forth, dot(shortfall, step))
        yield iterate
        potential = history.extrapolate(base + step, step, shortfall)
        slope = dot(shortfall, potential - base)
        if not slope > 0:
            potential, slope, history = base + step, iterate.error, _History()


def _coarse_step(level: Level, arrived: Floats, weight: float) -> Floats | float:
    """Each coarser level's relative shortfall times its squared pitch: about one weighted Poisson solve."""
    if level.is_coarsest:
        return 0.0
    arrived, coarser = level.restrict(arrived), level.coarser
    step = weight * coarser.pitch**2 * (coarser.masses - arrived) / (coarser.masses + arrived + _NEGLIGIBLE)
    return level.interpolate(step + _coarse_step(coarser, arrived, weight))


class _History:
    """Anderson's extrapolation: the mixture of recent proposals that would have the least error."""

    def __init__(self) -> None:
        self.entries: list[tuple[Floats, Floats, Floats]] = []
        self.products = np.empty((0, 0))

    def extrapolate(self, proposal: Floats, step: Floats, shortfall: Floats) -> Floats:
        self.entries = [*self.entries[1 - _MEMORY :], (proposal, step, shortfall)]
        products = np.empty((len(self.entries),) * 2)
        products[:-1, :-1] = self.products[1 - _MEMORY :, 1 - _MEMORY :]
        products[-1] = products[:, -1] = [
            dot(step, old) + dot(past, shortfall) for _, past, old in self.entries
        ]
        self.products = products
        towards = products[-1, -1] - products[-1, :-1]
        curvature = products[:-1, :-1] - products[-1, :-1] + towards[:, None]
        mixture = proposal.copy()
        for share, (old, _, _) in zip(
            np.linalg.lstsq(curvature, towards, 1e-10)[0], self.entries, strict=False
        ):
            _add_difference(mixture.ravel(), share, old.ravel(), proposal.ravel())
        return mixture


def dot(first: Floats, second: Floats) -> float:
    """The sum of the products. BLAS would start threads, and its result depend on their number."""
    return _dot(first.ravel(), second.ravel())


@vector_kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@vector_kernel
def _add_difference(total: Floats, factor: float, plus: Floats, minus: Floats) -> None:
    for k in range(len(total)):
        total[k] += factor * (plus[k] - minus[k])
