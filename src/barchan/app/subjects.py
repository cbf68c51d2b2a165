"""What the server needs from a model, whichever kind it is."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from barchan.embedding import TangentPCA
from barchan.geometry import Domain, Grid, Measure
from barchan.plot.fields import magnitudes, value_range
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ExtrapolationWarning, InputError
from barchan.surrogate.base import FieldModel
from barchan.surrogate.fitted import Summary
from barchan.surrogate.parameters import ParameterSpace

Fields = dict[str, Floats]

_MODE_REACH = 3.0


class Subject(ABC):
    """A model as named fields that depend on a row of numbers.

    `runs` (P, Q) are the training rows and `start` (Q,) is where the sliders begin. `domain` is None
    if the prediction is a cloud of masses, and `image` says to draw rows downwards. A request may leave
    out the parameters that have `defaults`.
    """

    model: Any
    space: ParameterSpace
    runs: Floats
    start: Floats
    fields: dict[str, Summary]
    defaults: dict[str, float]
    notes: list[str]
    domain: Domain | None
    image = False
    has_std = False

    @abstractmethod
    def predict(self, rows: Floats, std: bool = False, points: Any = None) -> tuple[Fields, Fields]:
        """All fields at (Q,) or (M, Q) rows, and their standard deviations if asked for."""

    def usual_range(self, name: str, component: int | None) -> tuple[float, float]:
        """The range that a field's colours should cover."""
        return self.fields[name].low, self.fields[name].high

    def rows(self, params: Any) -> Floats:
        """A request's parameters as (Q,) or (M, Q) rows."""
        names = self.space.names
        if isinstance(params, dict):
            for name in params.keys() - names:
                raise InputError(f"There is no parameter {name!r}. The parameters are {', '.join(names)}.")
            if len({len(value) for value in params.values() if isinstance(value, list)}) > 1:
                raise InputError("The parameters' lists must all have the same length.")
            params = self.defaults | params
        rows = self.space.rows(params)
        if rows.size == 0:
            raise InputError("params is empty. Give at least one row.")
        return rows

    def field_name(self, name: str | None) -> str:
        """The name, if there is such a field; the first field's, for None."""
        if name is not None and name not in self.fields:
            raise InputError(f"There is no field {name!r}. The fields are {', '.join(self.fields)}.")
        return next(iter(self.fields)) if name is None else name

    def extrapolated(self, rows: Floats) -> list[str]:
        """The parameters that lie outside the training range in any row."""
        low, high = self.space.ranges.T
        slack = 1e-7 * np.maximum(abs(low), abs(high))
        outside = np.atleast_2d((rows < low - slack) | (rows > high + slack)).any(axis=0)
        return [self.space.names[index] for index in np.flatnonzero(outside)]


class SurrogateSubject(Subject):
    """A surrogate. A field that was fitted as a bare array is called "field"."""

    def __init__(self, model: FieldModel) -> None:
        self.model, self.domain = model, model.domain
        self.space, self.runs = model.parameter_space_, model.training_params_
        self.start = self.space.from_unit(np.full((1, len(self.space.varying)), 0.5))[0]
        summaries = [replace(summary, name=summary.name or "field") for summary in model.summaries_]
        self.fields = {str(summary.name): summary for summary in summaries}
        self.defaults = {}
        self.notes = ["log scale" if logarithmic else "" for logarithmic in self.space.logarithmic]
        self._vector_ranges: dict[tuple[str, int | None], tuple[float, float]] = {}
        self.has_std = all(field.error_bars for field in model.fields_)

    def predict(self, rows: Floats, std: bool = False, points: Any = None) -> tuple[Fields, Fields]:
        options = {"return_std": True} if std else {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ExtrapolationWarning)  # The answer says so instead.
            if points is None:
                result = self.model.predict(rows, **options)
            else:
                result = self.model.predict_at(rows, points, **options)
        return (self._named(result[0]), self._named(result[1])) if std else (self._named(result), {})

    def usual_range(self, name: str, component: int | None) -> tuple[float, float]:
        if self.fields[name].components == 1:
            return super().usual_range(name, component)
        if (name, component) not in self._vector_ranges:
            snapshots = self.model.fields_[list(self.fields).index(name)].training_values
            ranges = np.array([value_range(magnitudes(vectors, component)) for vectors in snapshots])
            self._vector_ranges[name, component] = value_range(ranges)
        return self._vector_ranges[name, component]

    def _named(self, result: Any) -> Fields:
        return dict(zip(self.fields, result.values() if isinstance(result, dict) else [result], strict=True))


class ModesSubject(Subject):
    """A TangentPCA, whose parameters are the scores in standard deviations.

    Its one field is "density" on a domain, or else "particles": (n, d + 1) coordinates and masses.
    """

    def __init__(self, model: TangentPCA) -> None:
        count = len(model.explained_variance_)
        names = [f"mode{index + 1}" for index in range(count)]
        self.model, self.domain = model, model.embedding_.domain_
        self.space = ParameterSpace(
            names, np.tile([-_MODE_REACH, _MODE_REACH], (count, 1)), np.zeros(count, bool)
        )
        self.runs, self.start = np.empty((0, count)), np.zeros(count)
        self.defaults = dict.fromkeys(names, 0.0)
        self.notes = [f"{share:.0%} of variance" for share in model.explained_variance_ratio_]
        self.image = isinstance(self.domain, Grid) and self.domain.is_image
        samples = self.samples_around(1.5)
        name, components = ("density", 1) if self.domain else ("particles", samples.shape[1])
        values = samples if self.domain else samples[:, -1]
        method = f"{count} modes in {type(model.embedding_.space_).__name__} space"
        self.fields = {name: Summary(name, components, method, np.nan, np.nan, 0.0, float(values.max()))}

    def predict(self, rows: Floats, std: bool = False, points: Any = None) -> tuple[Fields, Fields]:
        if std or points is not None or rows.ndim > 1:
            raise InputError("A TangentPCA takes one row of scores a request, and neither std nor points.")
        return {name: self._sample(rows) for name in self.fields}, {}

    def samples_around(self, reach: float) -> Floats:
        """The mean, and the samples this far to both sides along the leading modes, end to end."""
        ends = reach * np.eye(len(self.start))[:3]
        return np.concatenate([self._sample(scores) for scores in (self.start, *ends, *-ends)])

    def _sample(self, scores: Floats) -> Floats:
        sample = self.model.at(scores)
        if not isinstance(sample, Measure):
            return sample.reshape(self.domain.shape if self.domain else -1)
        return (
            sample.to_field(self.domain) if self.domain else np.column_stack([sample.points, sample.masses])
        )


def subject_of(model: Any) -> Subject:
    """Wrap a fitted model, or say why it cannot be served."""
    if isinstance(model, FieldModel):
        return SurrogateSubject(model)
    if isinstance(model, TangentPCA):
        return ModesSubject(model)
    raise InputError(
        f"A {type(model).__name__} has nothing to move a slider along. Serve a surrogate or a TangentPCA."
    )
