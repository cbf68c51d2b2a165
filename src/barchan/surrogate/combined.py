"""Online models made of other online models."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import stored
from barchan.surrogate.modes import Modes, query_seconds
from barchan.surrogate.protocol import OnlineModel, Refinement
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

    @property
    def hyperparameters(self) -> Floats | None:
        return getattr(self.model, "hyperparameters", None)


def residual_modes(snapshots: Snapshots, rank: int) -> Refinement:
    """The refinement that adds up to `rank` modes of a model's residual."""
    return Refinement(partial(Corrected.fit, rank=rank), query_seconds(snapshots, rank))
