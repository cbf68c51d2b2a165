"""A surrogate's field at some of its nodes, at a cost that follows their number and not the mesh's."""

from typing import Literal

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.model import FieldModel
from barchan.surrogate.uncertainty import normal_quantile

Showing = Literal["prediction", "uncertainty", "simulation", "difference"]

BAND_LEVEL = 0.9
# Above this share of the nodes, computing them all is little slower, and copies nothing of the model.
_WORTH_RESTRICTING = 0.7


class FieldSampler:
    """A `field` at k rising `nodes` of the domain. Arrays are (k, C), with NaN in holes and solids."""

    def __init__(self, model: FieldModel, field: FittedField, nodes: Integers) -> None:
        self._model, self._field = model, field
        self._count, self._live = len(nodes), np.arange(len(nodes))
        variance = model.shape_.variances.get(field.summary.name) if model.shape_ else None
        if field.nodes is not None:  # The field counts its nodes without the holes.
            slots = np.minimum(np.searchsorted(field.nodes, nodes), len(field.nodes) - 1)
            self._live = np.flatnonzero(field.nodes[slots] == nodes)
            variance = None if variance is None else variance[field.nodes]
            nodes = slots[self._live]
        self._nodes, self._shape_variance = nodes, 0.0 if variance is None else variance[nodes]
        restricted = len(nodes) < _WORTH_RESTRICTING * field.flat_shape[0]
        # A picture that shows only a hole still needs a model to give its empty answer a shape.
        self._part = field.at((nodes if len(nodes) else np.zeros(1, int)) if restricted else None)
        self._pick = slice(len(nodes)) if restricted else nodes

    def __call__(self, row: Floats, showing: Showing = "prediction") -> Floats:
        """What is shown at a `row` (Q,) of parameters. Uncertainty is a standard deviation."""
        unit = self._model.parameter_space_.to_unit(row[None], warn=False)
        if showing == "simulation":
            return self._placed(unit, self._simulation(row))
        means = self._part.model(unit)
        if showing == "uncertainty":
            variances = self._part.std(unit, means, BAND_LEVEL)[0, self._pick] ** 2 + self._shape_variance
            return self._placed(unit, np.sqrt(variances))
        values = means[0, self._pick]
        return self._placed(unit, values - self._simulation(row) if showing == "difference" else values)

    def band(self, row: Floats, means: Floats) -> Floats:
        """(2, k, C) the ends of the band of `BAND_LEVEL` round the predicted `means`, within the bounds."""
        reach = normal_quantile(BAND_LEVEL) * self(row, "uncertainty")
        return np.clip([means - reach, means + reach], *self._field.bounds.T)

    def _simulation(self, row: Floats) -> Floats:
        for index in np.flatnonzero((self._model.training_params_ == row).all(axis=1))[:1]:
            return self._field.training_values[index, self._nodes]
        raise InputError("There is no simulation at these parameters. Go to a training run.")

    def _placed(self, unit: Floats, values: Floats) -> Floats:
        if level_set := self._model.level_sets_.get(self._field.summary.name):
            values = np.where(level_set(unit, self._nodes).T < 0, np.nan, values)
        if len(values) == self._count:
            return values
        result = np.full((self._count, values.shape[1]), np.nan)
        result[self._live] = values
        return result
