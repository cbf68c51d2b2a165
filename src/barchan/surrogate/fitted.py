"""What a model keeps for each of its fields."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from barchan.export.expression import shared
from barchan.geometry import Domain, Mesh
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.storage import Deferred, stored
from barchan.surrogate.conformal import TOO_FEW_RUNS
from barchan.surrogate.held_out import HeldOut
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.summary import Summary
from barchan.surrogate.uncertainty import ErrorBars, HalfWidths, normal_quantile
from barchan.surrogate.whole_field_bars import WholeFieldErrorBars


def live_domain(domain: Domain, nodes: Integers | None) -> Domain:
    """The `nodes` of `domain` that lie outside holes."""
    return domain if nodes is None else Mesh.of_nodes(domain, nodes)


@stored(
    "fitted_field", "summary model error_bars hyperparameters snapshots nodes shape held_out variation dtype"
)
@dataclass(frozen=True, eq=False)
class FittedField:
    """A field's online model and error bars, its training snapshots (P, n, C), and its place on the domain.

    `nodes` lists the n nodes outside holes, or is None if there are no holes; `shape` is a whole field's.
    `variation` is the training snapshots' mean one, and `dtype` names their type. Older files have neither.
    """

    summary: Summary
    model: OnlineModel
    error_bars: ErrorBars | WholeFieldErrorBars | None
    hyperparameters: Floats
    snapshots: Deferred | None
    nodes: Integers | None
    shape: tuple[int, ...]
    held_out: HeldOut | None = None
    variation: float | None = None
    dtype: str | None = None

    @property
    def training_values(self) -> Floats:
        if self.snapshots is None:
            raise InputError(
                "This needs the training snapshots, but the model was saved without them. "
                "Fit it again and keep them."
            )
        return self.snapshots.read()

    @property
    def is_single_precision(self) -> bool:
        """Whether the training snapshots were, even if they have not been kept."""
        if self.dtype is None and self.snapshots is not None:
            return self.training_values.dtype == np.float32
        return self.dtype == "float32"

    @property
    def flat_shape(self) -> tuple[int, int]:
        """(n, C)."""
        components = self.summary.components
        return prod(self.shape) // components if self.nodes is None else len(self.nodes), components

    @property
    def bounds(self) -> Floats:
        """(C, 2) the floor and the ceiling that predictions keep, which may be infinite."""
        return getattr(self.model, "bounds", np.tile([-np.inf, np.inf], (self.summary.components, 1)))

    def at(self, nodes: Integers | None) -> "FieldPart":
        """The model and its error bars on some of the n nodes, at a cost that follows their number."""
        return FieldPart(self, nodes)

    def std(self, params: Floats, means: Floats, level: float = 0.9) -> Floats:
        """`FieldPart.std` on all nodes."""
        return self.at(None).std(params, means, level)

    def unflatten(self, values: Floats) -> Floats:
        """Fields (M, n, C) in the user's shape, with NaN in the holes."""
        if self.nodes is not None:
            whole = np.full((len(values), *self.shape), np.nan)
            count = prod(self.shape) // self.summary.components
            whole.reshape(len(values), count, values.shape[2])[:, self.nodes] = values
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


class FieldPart:
    """A field's online `model` on some of its nodes, and its error bars there."""

    def __init__(self, field: FittedField, nodes: Integers | None) -> None:
        self._field, self._nodes = field, nodes
        self.model = field.model if nodes is None else field.model.at(nodes)

    @cached_property
    def _half_widths(self) -> HalfWidths:
        if self._field.error_bars is None:
            raise InputError(TOO_FEW_RUNS)
        return self._field.error_bars.on(self._field.model, self._nodes)

    def std(self, params: Floats, means: Floats, level: float = 0.9) -> Floats:
        """The deviations (M, n, C) of the `means` at `params` with which a normal band of `level` holds."""
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level}.")
        widths, (low, high) = self._half_widths(params, means, level), self._field.bounds.T
        if isinstance(self._field.error_bars, ErrorBars):
            np.minimum(widths, np.maximum(means - low, high - means), out=widths)
        return widths / normal_quantile(level)
