"""The trained network, as a function of place and parameters, and on a set of nodes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from barchan.export.loops import in_blocks
from barchan.runtime.arrays import Floats, Integers
from barchan.solvers.perceptron import evaluation
from barchan.solvers.perceptron.layers import BEND, GATE_GAIN, GATES
from barchan.solvers.perceptron.matmul import aligned_zeros
from barchan.storage import stored
from barchan.surrogate.methods.network.encoding import PARAMETER_SPAN, Encoding, encode_params


@stored("neural_field", "members encoding level scale training_error")
@dataclass(frozen=True, eq=False)
class NeuralField:
    """A field anywhere: `level` (C,) plus `scale` times the mean of E perceptrons.

    `members` (E, layers, width, width) are their weights, laid out as `solvers.perceptron.layers` says.
    `training_error` is relative to the snapshots' variation.
    """

    members: Floats
    encoding: Encoding
    level: Floats
    scale: float
    training_error: float

    @cached_property
    def arrays(self) -> tuple[Floats, Floats, float]:
        """What the kernels need, with the weights on cache lines."""
        count, layers, width, _ = self.members.shape
        aligned = aligned_zeros(count * layers, width, width).reshape(self.members.shape)
        aligned[:] = self.members
        return aligned, self.level, self.scale

    def member(self, index: int) -> "NeuralField":
        """The field of one of the perceptrons."""
        return replace(self, members=self.members[[index]])

    def on(self, points: Floats) -> "NetworkModel":
        """The online model at `points` (n, d)."""
        return NetworkModel(self, points)

    def formula(self, point: Floats, features: Floats) -> Floats:
        """The field (n, C) at one `point` (Q,) of the unit cube, from encoded coordinates (n, F)."""
        shared = encode_params(point)

        def mean(block: Floats) -> Floats:
            first, *others = (self._member(weights, block, shared) for weights in self.members)
            return sum(others, first) / len(self.members)

        return self.level + self.scale * in_blocks(mean, features, 256)

    def _member(self, weights: Floats, features: Floats, shared: Floats) -> Floats:
        own, components = features.shape[1], len(self.level)
        sums = features @ weights[0, :own, 1:] + shared @ weights[0, own : own + len(shared), 1:]
        for layer in (*weights[1:-1, :, 1:], weights[-1, :, : GATES * (1 + components)]):
            sums = sums * (0.5 + 0.5 * sums / np.sqrt(sums * sums + BEND)) @ layer[1:] + layer[0]
        logits, values = sums[:, :GATES], sums[:, GATES:].reshape(-1, components, GATES)
        gates = np.exp(GATE_GAIN * (logits - logits.max(axis=1)[:, None]))
        return (gates[:, None] * values).sum(axis=2) / gates.sum(axis=1)[:, None]


@stored("network", "field points")
@dataclass(frozen=True, eq=False)
class NetworkModel:
    """A neural `field` at `points` (n, d)."""

    field: NeuralField
    points: Floats

    @cached_property
    def features(self) -> Floats:
        return self.field.encoding(self.points)

    def __call__(self, params: Floats) -> Floats:
        return evaluation.fields(*self.field.arrays, self.features, encode_params(params))

    def jacobian(self, params: Floats) -> Floats:
        members, level, scale = self.field.arrays
        slopes = [
            evaluation.derivatives(members, self.features, row, len(level)) for row in encode_params(params)
        ]
        return PARAMETER_SPAN * scale * np.array(slopes)

    def formula(self, point: Floats) -> Floats:
        return self.field.formula(point, self.features)

    def at(self, nodes: Integers) -> "NetworkModel":
        return self.field.on(self.points[nodes])

    def describe(self) -> str:
        count = len(self.field.members)
        return "a neural field" + (f" of {count} networks" if count > 1 else "")
