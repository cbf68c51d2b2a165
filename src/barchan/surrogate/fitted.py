"""What a model keeps for each of its fields."""

from dataclasses import dataclass

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import storable
from barchan.surrogate.uncertainty import ErrorBars
from barchan.surrogate.validation import Predictor


@storable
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


@storable
@dataclass(frozen=True, eq=False)
class FittedField:
    """A field's predictor and error bars, its training values (P, n, C), and its place on the domain.

    `nodes` lists the n nodes outside holes, or is None if there are no holes; `shape` is a whole field's.
    """

    summary: Summary
    predictor: Predictor
    error_bars: ErrorBars | None
    training_values: Floats
    nodes: Integers | None
    shape: tuple[int, ...]

    def unflatten(self, values: Floats) -> Floats:
        """Fields (M, n, C) in the user's shape, with NaN in the holes."""
        if self.nodes is not None:
            whole = np.full((len(values), *self.shape), np.nan)
            whole.reshape(len(values), -1, values.shape[2])[:, self.nodes] = values
            return whole
        return values.reshape(len(values), *self.shape)

    def flatten(self, fields: Floats) -> Floats:
        """Fields in the user's shape as (M, n, C), without the holes."""
        values = fields.reshape(len(fields), -1, self.summary.components)
        return values if self.nodes is None else values[:, self.nodes]
