"""The fitted particles: how they move with the parameters, and the field that they make."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.solvers.splat.blocks import Blocks
from barchan.solvers.splat.paint import paint
from barchan.storage import stored
from barchan.surrogate.gaussian_process import Regression
from barchan.surrogate.methods.particles.formula import particle_field

# How much the particles vary within their frame, for weighing their uncertainty against the frame's.
_VARIANCE_IN_FRAME = 0.01


@stored("particle_trajectories", "regression mean loadings faces axes origin lengths level scale")
@dataclass(frozen=True, eq=False)
class ParticleTrajectories:
    """N particles of K attributes as functions of the parameters, whatever nodes they are drawn on.

    Attributes
    ----------
    regression : Regression
        Gives the frame, and then r features.
    mean, loadings : arrays of shape (N, K) and (r, N K)
        The attributes are `mean` plus the features times `loadings`.
    faces : array of shape (2 d, 2)
        The place and the strength of the mirror in each face of the domain's box.
    axes, origin, lengths, level, scale
        The user's units, as in `NormalisedSnapshots`.
    """

    regression: Regression
    mean: Floats
    loadings: Floats
    faces: Floats
    axes: Integers
    origin: Floats
    lengths: Floats
    level: Floats
    scale: float


@stored("particles", "trajectories points reachable")
@dataclass(frozen=True, eq=False)
class Particles:
    """Particles drawn on `points` (n, d). Those not `reachable` keep the background's level."""

    trajectories: ParticleTrajectories
    points: Floats
    reachable: Integers | None = None

    @cached_property
    def _canvas(self) -> tuple[Any, ...]:
        trajectories = self.trajectories
        nodes = np.arange(len(self.points)) if self.reachable is None else self.reachable
        order, *boxes = Blocks.of(
            (self.points[nodes][:, trajectories.axes] - trajectories.origin) / trajectories.lengths
        )
        slots = nodes[order].astype(np.uint32)
        return (
            trajectories.mean,
            trajectories.loadings,
            trajectories.faces,
            *boxes,
            slots,
            trajectories.level,
            trajectories.scale,
            len(self.points),
        )

    def __call__(self, params: Floats) -> Floats:
        return paint(self.trajectories.regression(params), *self._canvas)

    def formula(self, point: Floats) -> Floats:
        paths = self.trajectories
        regressed, split = paths.regression.formula(point), len(paths.faces) + 1
        attributes = paths.mean + (regressed[split:] @ paths.loadings).reshape(paths.mean.shape)
        points = (self.points[:, paths.axes] - paths.origin) / paths.lengths
        field = particle_field(regressed[:split], attributes, paths.faces, points).astype(np.float64)
        if self.reachable is not None:
            field = np.where(np.isin(np.arange(len(points)), self.reachable)[:, None], field, 0)
        return paths.level + paths.scale * field

    def at(self, nodes: Integers) -> "Particles":
        reachable = None if self.reachable is None else np.flatnonzero(np.isin(nodes, self.reachable))
        return Particles(self.trajectories, self.points[nodes], reachable)

    def describe(self) -> str:
        return f"{len(self.trajectories.mean)} moving particles" + (
            "" if self.reachable is None else " within walls"
        )

    @property
    def hyperparameters(self) -> Floats:
        packed = self.trajectories.regression.hyperparameters.copy()
        packed[-1, -1] = np.log(_VARIANCE_IN_FRAME)
        return packed
