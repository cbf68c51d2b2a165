"""Modes on the fixed mesh for what the particles leave, such as a background that varies."""

from dataclasses import dataclass, replace

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import storable
from barchan.surrogate.joint.particles import Particles
from barchan.surrogate.modes import Modes
from barchan.surrogate.snapshots import Snapshots

_REST_MODES = 6


@storable
@dataclass(frozen=True, eq=False)
class Corrected:
    """Particles, plus a few modes for what they leave."""

    particles: Particles
    rest: Modes

    def __call__(self, params: Floats) -> Floats:
        fields = self.particles(params)
        fields += self.rest(params)
        return fields

    @classmethod
    def fit(cls, particles: Particles, snapshots: Snapshots) -> "Corrected":
        rest = np.empty(snapshots.values.shape, dtype=np.float32)
        for index, (point, field) in enumerate(zip(snapshots.params, snapshots.values, strict=True)):
            rest[index] = (field - particles(point[None])[0]) / particles.motion.scale
        modes = Modes.fit(replace(snapshots, values=rest), _REST_MODES, alone=2)
        return cls(particles, modes.scaled(particles.motion.scale))

    def at(self, nodes: Integers) -> "Corrected":
        """The same model on some of the nodes."""
        return Corrected(self.particles.at(nodes), self.rest.at(nodes))
