"""The fitted particles: how they move with the parameters, and the field that they make."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.solvers.splat.blocks import Blocks
from barchan.solvers.splat.paint import paint
from barchan.storage import storable
from barchan.surrogate.regression import Regression


@storable
@dataclass(frozen=True, eq=False)
class Motion:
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
        The user's units, as in `Scene`.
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


@storable
@dataclass(frozen=True, eq=False)
class Particles:
    """A motion drawn on `points` (n, d). Those that `reachable` does not list keep the background's level."""

    motion: Motion
    points: Floats
    reachable: Integers | None = None

    @cached_property
    def _canvas(self) -> tuple[Any, ...]:
        motion = self.motion
        nodes = np.arange(len(self.points)) if self.reachable is None else self.reachable
        order, *boxes = Blocks.of((self.points[nodes][:, motion.axes] - motion.origin) / motion.lengths)
        slots = nodes[order].astype(np.uint32)
        return (
            motion.mean,
            motion.loadings,
            motion.faces,
            *boxes,
            slots,
            motion.level,
            motion.scale,
            len(self.points),
        )

    def __call__(self, params: Floats) -> Floats:
        return paint(self.motion.regression(params), *self._canvas)

    def at(self, nodes: Integers) -> "Particles":
        """The same model on some of the nodes."""
        reachable = None if self.reachable is None else np.flatnonzero(np.isin(nodes, self.reachable))
        return Particles(self.motion, self.points[nodes], reachable)
