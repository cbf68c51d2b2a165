"""Dual ascent on one level: Sinkhorn steps with a multigrid correction and Anderson acceleration."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import vector_kernel
from barchan.solvers.dot import vdot
from barchan.solvers.grid.c_transform import transform
from barchan.solvers.grid.pyramid import Level

_MEMORY = 6
_COARSE_WEIGHT = 0.2
# Where there is less mass than this, a residual is no reason to move the potential far.
_NEGLIGIBLE = 1e-14
_BACKTRACKS = 2


class Iterate(NamedTuple):
    """A target potential, with the stages of the transforms to the source and back that gave it.

    `error` estimates the mean squared distance by which mass misses its place.
    """

    potential: Floats
    back: list[Floats]
    forward: list[Floats]
    error: float

    def take_intermediates(self) -> list[Floats]:
        """Up to a factor for each line, the entropic plan's mass after it has moved along each axis.

        The stages are then dropped, to make room for the plan.
        """
        intermediates: list[Floats] = [
            forward + back for forward, back in zip(self.forward[1:-1], self.back[-2:0:-1], strict=True)
        ]
        del self.forward[:], self.back[:]
        for axis, logs in enumerate(intermediates):
            logs -= logs.max(axis=axis, keepdims=True, initial=-1e300)  # a line may be empty
            np.exp(logs, out=logs)
        return intermediates


def dual_ascent(
    source: Level, target: Level, potential: Floats, epsilon: float, stretch: float
) -> Iterator[Iterate]:
    """Yield iterates of the entropic semi-dual from this target potential. `stretch` is the widths' ratio."""
    anderson = _Anderson()
    base = balanced = potential
    value, slope, backtracks = -np.inf, 0.0, 0
    while True:
        back = transform(target.logs + potential / epsilon, target.axes, source.axes, epsilon, backwards=True)
        reached = vdot(target.masses, potential) - epsilon * vdot(source.masses, back[-1])
        if reached < value - 1e-6 * epsilon:
            backtracks += 1
            if backtracks <= _BACKTRACKS and slope > 0:
                share = max(slope / (2 * (slope + value - reached)), 0.1)
                potential, slope = base + share * (potential - base), share * slope
            else:
                potential, value, anderson = balanced, -np.inf, _Anderson()
            continue
        value, base, backtracks = reached, potential, 0
        forward = transform(source.logs - back[-1], source.axes, target.axes, epsilon)
        balanced = -epsilon * forward[-1]
        step = balanced - potential
        marginal = np.exp(target.logs - step / epsilon)
        marginal /= marginal.sum()
        step += _coarse_step(target, marginal, _COARSE_WEIGHT / stretch)
        step -= vdot(target.masses, step)
        residual = np.subtract(target.masses, marginal, out=marginal)
        iterate = Iterate(balanced, back, forward, vdot(residual, step))
        yield iterate
        potential = anderson.extrapolate(base + step, step, residual)
        slope = vdot(residual, potential - base)
        if not slope > 0:
            potential, slope, anderson = base + step, iterate.error, _Anderson()


def _coarse_step(level: Level, marginal: Floats, weight: float) -> Floats | float:
    """Each coarser level's relative residual times its squared spacing: about one weighted Poisson solve."""
    if level.is_coarsest:
        return 0.0
    marginal, coarser = level.restrict(marginal), level.coarser
    step = (
        weight * coarser.spacing**2 * (coarser.masses - marginal) / (coarser.masses + marginal + _NEGLIGIBLE)
    )
    return level.interpolate(step + _coarse_step(coarser, marginal, weight))


class _Anderson:
    """Anderson acceleration: the mixture of recent proposals that would have the least error."""

    def __init__(self) -> None:
        self.entries: list[tuple[Floats, Floats, Floats]] = []
        self.products = np.empty((0, 0))

    def extrapolate(self, proposal: Floats, step: Floats, residual: Floats) -> Floats:
        self.entries = [*self.entries[1 - _MEMORY :], (proposal, step, residual)]
        products = np.empty((len(self.entries),) * 2)
        products[:-1, :-1] = self.products[1 - _MEMORY :, 1 - _MEMORY :]
        products[-1] = products[:, -1] = [
            vdot(step, old) + vdot(past, residual) for _, past, old in self.entries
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


@vector_kernel
def _add_difference(total: Floats, factor: float, plus: Floats, minus: Floats) -> None:
    for k in range(len(total)):
        total[k] += factor * (plus[k] - minus[k])
