"""The fitted particles: how they move with the parameters, and the field that they make."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.solvers.splat.blocks import Blocks
from barchan.solvers.splat.predict import predict_fields
from barchan.storage import stored
from barchan.surrogate.gaussian_process import Regression
from barchan.surrogate.methods.particles.formula import particle_field


@stored("particle_trajectories", "regression mean loadings faces axes origin lengths level scale periods")
@dataclass(frozen=True, eq=False)
class ParticleTrajectories:
    """F frames, each with N particles of K attributes, as functions of the parameters.

    Attributes
    ----------
    regression : Regression
        Gives the F frames, and then r basis functions for each.
    mean, loadings : arrays of shape (F N, K) and (F r, N K)
        A frame's attributes are its rows of `mean` plus its basis functions times its rows of `loadings`.
    faces : array of shape (2 d, 2)
        The place and the strength of the mirror in each face of the domain's box.
    axes, origin, lengths, level, scale, periods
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
    periods: Floats = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        if not len(self.periods):
            object.__setattr__(self, "periods", np.zeros(len(self.axes)))

    @property
    def n_frames(self) -> int:
        return self.mean.size // self.loadings.shape[1]


@stored("particles", "trajectories points reachable")
@dataclass(frozen=True, eq=False)
class Particles:
    """Particles drawn on `points` (n, d). Those not `reachable` keep the background's level."""

    trajectories: ParticleTrajectories
    points: Floats
    reachable: Integers | None = None

    @cached_property
    def _kernel_arguments(self) -> tuple[Any, ...]:
        """Those of `predict_fields` that are the same for every query."""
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
            trajectories.periods,
            *boxes,
            slots,
            trajectories.level,
            trajectories.scale,
            len(self.points),
        )

    def __call__(self, params: Floats) -> Floats:
        return predict_fields(self.trajectories.regression(params), *self._kernel_arguments)

    def formula(self, point: Floats) -> Floats:
        paths = self.trajectories
        regressed, count = paths.regression.formula(point), paths.n_frames
        split = count * (len(paths.faces) + 1)
        bases, loadings = regressed[split:].reshape(count, -1), np.split(paths.loadings, count)
        changes = np.stack([bases[index] @ loadings[index] for index in range(count)])
        attributes = (paths.mean.reshape(count, -1) + changes).reshape(count, -1, paths.mean.shape[1])
        points = (self.points[:, paths.axes] - paths.origin) / paths.lengths
        frames = regressed[:split].reshape(count, -1)
        drawn = particle_field(frames, attributes, paths.faces, paths.periods, points).astype(np.float64)
        if self.reachable is not None:
            drawn = np.where(np.isin(np.arange(len(points)), self.reachable)[:, None], drawn, 0)
        return paths.level + paths.scale * drawn

    def at(self, nodes: Integers) -> "Particles":
        reachable = None if self.reachable is None else np.flatnonzero(np.isin(nodes, self.reachable))
        return Particles(self.trajectories, self.points[nodes], reachable)

    def describe(self) -> str:
        count, features = len(self.trajectories.mean), self.trajectories.n_frames
        words = f"{count} moving particles" + (f" in {features} features" if features > 1 else "")
        return words if self.reachable is None else f"{words} within walls"
