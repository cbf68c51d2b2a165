"""Online models made of other online models."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import stored
from barchan.surrogate.modes import Modes, query_seconds
from barchan.surrogate.protocol import OnlineModel, Refinement, slopes
from barchan.surrogate.snapshots import Snapshots


@stored("corrected_model", "model residual")
@dataclass(frozen=True, eq=False)
class Corrected:
    """A model, plus modes on the fixed mesh for its residual, such as a background that varies."""

    model: OnlineModel
    residual: Modes

    @classmethod
    def fit(cls, model: OnlineModel, snapshots: Snapshots, rank: int) -> "Corrected":
        residual, scale = np.empty(snapshots.values.shape, np.float32), float(np.ptp(snapshots.values)) or 1.0
        for index, (point, field) in enumerate(zip(snapshots.params, snapshots.values, strict=True)):
            residual[index] = (field - model(point[None])[0]) / scale
        return cls(model, Modes.fit(replace(snapshots, values=residual), rank, alone=2).scaled(scale))

    def __call__(self, params: Floats) -> Floats:
        fields = self.model(params)
        fields += self.residual(params)
        return fields

    def formula(self, point: Floats) -> Floats:
        return self.model.formula(point) + self.residual.formula(point)

    def at(self, nodes: Integers) -> "Corrected":
        return Corrected(self.model.at(nodes), self.residual.at(nodes))

    def describe(self) -> str:
        return f"{self.model.describe()} and {len(self.residual.modes)} fixed modes"

    def jacobian(self, params: Floats) -> Floats:
        return np.array([slopes(self.model, point) + slopes(self.residual, point) for point in params])


@stored("blend", "first second weight")
@dataclass(frozen=True, eq=False)
class Blend:
    """`weight` times the `first` model, plus the rest times the `second`."""

    first: OnlineModel
    second: OnlineModel
    weight: float

    def _mix(self, first: Floats, second: Floats) -> Floats:
        # In this form the blend is exact where the two agree, as they do on a bound.
        return second + self.weight * (first - second)

    def __call__(self, params: Floats) -> Floats:
        return self._mix(self.first(params), self.second(params))

    def formula(self, point: Floats) -> Floats:
        return self._mix(self.first.formula(point), self.second.formula(point))

    def jacobian(self, params: Floats) -> Floats:
        return np.array(
            [self._mix(slopes(self.first, point), slopes(self.second, point)) for point in params]
        )

    def at(self, nodes: Integers) -> "Blend":
        return Blend(self.first.at(nodes), self.second.at(nodes), self.weight)

    def describe(self) -> str:
        return f"{self.first.describe()} ({self.weight:.0%}) blended with {self.second.describe()}"


def residual_modes(snapshots: Snapshots, rank: int) -> Refinement:
    """The refinement that adds up to `rank` modes of a model's residual."""
    return Refinement(partial(Corrected.fit, rank=rank), query_seconds(snapshots, rank))
