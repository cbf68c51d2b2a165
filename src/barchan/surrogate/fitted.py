"""What a model keeps for each of its fields."""

from dataclasses import dataclass
from math import prod

import numpy as np

from barchan.export.expression import shared
from barchan.geometry import Domain, Mesh
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.storage import Deferred, stored
from barchan.surrogate.held_out import HeldOut
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.uncertainty import ErrorBars


def live_domain(domain: Domain, nodes: Integers | None) -> Domain:
    """The `nodes` of `domain` that lie outside holes."""
    return domain if nodes is None else Mesh.of_nodes(domain, nodes)


@stored("summary", "name components method validation_error pod_error low high")
@dataclass(frozen=True)
class Summary:
    """How one field was fitted, and how well.

    Attributes
    ----------
    name : str or None
        None for a bare array.
    components : int
        1 for a scalar.
    method : str
        The model that was chosen, in words.
    validation_error, pod_error : float
        Mean relative L2 error on held-out runs, as a fraction, of this model and of POD.
        NaN with fewer than three runs.
    low, high : float
        The least and the greatest training value.
    """

    name: str | None
    components: int
    method: str
    validation_error: float
    pod_error: float
    low: float
    high: float


@stored("fitted_field", "summary model error_bars hyperparameters snapshots nodes shape held_out")
@dataclass(frozen=True, eq=False)
class FittedField:
    """A field's online model and error bars, its training snapshots (P, n, C), and its place on the domain.

    `nodes` lists the n nodes outside holes, or is None if there are no holes; `shape` is a whole field's.
    """

    summary: Summary
    model: OnlineModel
    error_bars: ErrorBars | None
    hyperparameters: Floats
    snapshots: Deferred | None
    nodes: Integers | None
    shape: tuple[int, ...]
    held_out: HeldOut | None = None

    @property
    def training_values(self) -> Floats:
        if self.snapshots is None:
            raise InputError(
                "This needs the training snapshots, but the model was saved without them. "
                "Fit it again and keep them."
            )
        return self.snapshots.read()

    @property
    def flat_shape(self) -> tuple[int, int]:
        """(n, C)."""
        components = self.summary.components
        return prod(self.shape) // components if self.nodes is None else len(self.nodes), components

    def std(self, params: Floats, means: Floats) -> Floats:
        """Standard deviations (M, n, C) of the `means` that the model gave at `params`."""
        if self.error_bars is None:
            raise InputError("Error bars are calibrated on held-out runs, so they need at least 3. Add runs.")
        return self.error_bars(self.model, params, means)

    def unflatten(self, values: Floats) -> Floats:
        """Fields (M, n, C) in the user's shape, with NaN in the holes."""
        if self.nodes is not None:
            whole = np.full((len(values), *self.shape), np.nan)
            whole.reshape(len(values), -1, values.shape[2])[:, self.nodes] = values
            return whole
        return values.reshape(len(values), *self.shape)

    def formula(self, point: Floats) -> Floats:
        """The values (n, C) at all the domain's nodes at one `point` (Q,), with NaN in holes, for export."""
        values, components = shared(self.model.formula, point), self.summary.components
        if self.nodes is None:
            return values
        places = np.full(prod(self.shape) // components, len(self.nodes))
        places[self.nodes] = range(len(self.nodes))
        return np.concatenate([values, np.full((1, components), np.nan)])[places]

    def flatten(self, fields: Floats) -> Floats:
        """Fields in the user's shape as (M, n, C), without the holes."""
        values = fields.reshape(len(fields), -1, self.summary.components)
        return values if self.nodes is None else values[:, self.nodes]
