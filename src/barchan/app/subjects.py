"""What the server needs from a model, whichever kind it is."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from barchan.app import particles
from barchan.app.sampling import FieldSampler
from barchan.embedding import TangentPCA
from barchan.geometry import Domain
from barchan.geometry.signed import Sample
from barchan.plot.fields import magnitudes, value_range
from barchan.plot.measures import is_pixels
from barchan.plot.scene import Scene, evenly, scene_of
from barchan.plot.views import Window
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import ExtrapolationWarning, InputError
from barchan.surrogate.model import FieldModel
from barchan.surrogate.parameters import ParameterSpace, find_runs
from barchan.surrogate.summary import Summary

Fields = dict[str, Floats]

# A mode's slider runs this many standard deviations to each side, which holds nearly all samples.
_MODE_REACH = 3.0
# Without snapshots, a vector's range is taken from predictions at this many runs and nodes.
_RANGE_RUNS, _RANGE_NODES = 40, 10_000
# More than a page lists.
_KEPT_QUANTITIES = 32


class Subject(ABC):
    """A model as named fields that depend on a row of numbers.

    `runs` (P, Q) are the training rows and `start` (Q,) is where the sliders begin. `domain` is None
    if the prediction is a cloud of masses or has no fields, and `image` says to draw rows downwards.
    A request may leave out the parameters that have `defaults`.
    """

    model: Any
    space: ParameterSpace
    runs: Floats
    start: Floats
    fields: dict[str, Summary]
    defaults: dict[str, float]
    notes: list[str]
    domain: Domain | None
    run_names: Sequence[str] = ()
    image = False
    has_std = False
    has_simulations = False
    predicts_at_points = False
    shape_moves = False

    @abstractmethod
    def predict(self, rows: Floats, std: bool = False, points: Any = None) -> tuple[Fields, Fields]:
        """All fields and results at (Q,) or (M, Q) rows, and their standard deviations if asked for."""

    def sampler(self, name: str, nodes: Integers) -> Callable[..., Floats]:
        """A function from a row, and what to show, to a field's values (k, C) at k rising `nodes`."""
        return lambda row, _=None: self.predict(row)[0][name].reshape(-1, 1)[nodes]

    def quantity(self, text: str, row: Floats) -> tuple[float, float]:
        """A result or a quantity at one row, and its standard deviation, which is NaN if unknown."""
        raise InputError("Only a surrogate has quantities.")

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.domain.volumes) if self.domain else 0

    def domain_at(self, row: Floats) -> Domain:
        """The domain, in the shape that it has at one row."""
        if self.domain is None:
            raise InputError("This model has no domain.")
        return self.domain

    def scene_at(self, row: Floats) -> Scene | None:
        """The same, ready to be drawn."""
        return scene_of(self.domain) if self.domain else None

    @cached_property
    def cloud_window(self) -> Window:
        """The window in which predictions without a domain are drawn."""
        (name,), ends = self.fields, _MODE_REACH * np.eye(len(self.start))[:3]
        return particles.window_around(
            np.concatenate([self.predict(row)[0][name] for row in (*ends, *-ends)])
        )

    def caution(self, row: Floats) -> str | None:
        """Why the prediction at one row is an extrapolation, if it is."""
        return self.space.extrapolation(row[None])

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

    def one_row(self, params: Any) -> Floats:
        """A request's parameters as one row (Q,)."""
        row = self.rows(params)
        if row.ndim != 1:
            raise InputError("Give one row of parameters here, not several.")
        return row

    def field_name(self, name: str | None) -> str:
        """The name, if there is such a field; the first field's, for None."""
        if not self.fields:
            raise InputError("This model has results, and no fields.")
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

    predicts_at_points = True

    def __init__(self, model: FieldModel) -> None:
        self.model, self.domain = model, model.domain if model.fields_ else None
        self.space, self.runs = model.parameter_space_, model.training_params_
        self.start = self.space.from_unit(np.full((1, len(self.space.varying)), 0.5))[0]
        self._fitted = {field.summary.name or "field": field for field in model.fields_}
        self.fields = {name: replace(field.summary, name=name) for name, field in self._fitted.items()}
        self.defaults = {}
        self.notes = ["log scale" if logarithmic else "" for logarithmic in self.space.logarithmic]
        self.run_names = model.training_labels_ or self._numbered_runs()
        self.has_std, self.shape_moves = model.has_error_bars_, model.shape_ is not None
        self.has_simulations = bool(model.fields_) and model.has_snapshots_
        self._vector_range = cache(self._find_vector_range)
        self._prepared = lru_cache(_KEPT_QUANTITIES)(lambda text: model.prepared_quantities([text]))
        self._moved = lru_cache(2)(self._move)

    def _numbered_runs(self) -> list[str]:
        runs = find_runs(self.space.to_unit(self.runs, warn=False)).tolist()
        numbers = {run: number for number, run in enumerate(dict.fromkeys(runs), 1)}
        return [f"Run {numbers[run]}" for run in runs]

    def predict(self, rows: Floats, std: bool = False, points: Any = None) -> tuple[Fields, Fields]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ExtrapolationWarning)  # The answer says so instead.
            if points is None:
                answer = self.model.predict(rows, return_std=std)
            else:
                answer = self.model.predict_at(rows, points, return_std=std)
        parts: tuple[Any, Any] = answer if std else (answer, {})
        values, stds = (part if isinstance(part, dict) else {"field": part} for part in parts)
        return values, stds

    def quantity(self, text: str, row: Floats) -> tuple[float, float]:
        prepared = self._prepared(text)
        return prepared(row[None]).item(), prepared.std_if_known(row[None]).item()

    def sampler(self, name: str, nodes: Integers) -> FieldSampler:
        return FieldSampler(self.model, self._fitted[name], nodes)

    def domain_at(self, row: Floats) -> Domain:
        return self._moved(tuple(row))[0] if self.shape_moves else super().domain_at(row)

    def scene_at(self, row: Floats) -> Scene | None:
        return self._moved(tuple(row))[1] if self.shape_moves else super().scene_at(row)

    def _move(self, row: tuple[float, ...]) -> tuple[Domain, Scene]:
        shape = self.model.shape_
        mesh = shape.mesh_at(self.space.to_unit(np.array([row]), warn=False)[0])
        return mesh, Scene(mesh, shape.extent, scene_of(self.model.domain).kind)

    def usual_range(self, name: str, component: int | None) -> tuple[float, float]:
        if self.fields[name].components == 1:
            return super().usual_range(name, component)
        return self._vector_range(name, component)

    def _find_vector_range(self, name: str, component: int | None) -> tuple[float, float]:
        if self.has_simulations:
            snapshots = iter(self._fitted[name].training_values)
        else:
            sampler = self.sampler(name, evenly(self.size, _RANGE_NODES))
            snapshots = map(sampler, self.runs[evenly(len(self.runs), _RANGE_RUNS)])
        return value_range(np.array([value_range(magnitudes(vectors, component)) for vectors in snapshots]))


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
        self.image = is_pixels(self.domain)
        # Colours start from half the sliders' reach, since the samples at its ends may be sharp peaks.
        steps = _MODE_REACH / 2 * np.eye(count)[:3]
        samples = np.concatenate([self._sample(scores) for scores in (self.start, *steps, *-steps)])
        name, components = ("density", 1) if self.domain else ("particles", samples.shape[1])
        values = samples if self.domain else samples[:, -1]
        method = f"{count} modes in {type(model.embedding_.space_).__name__} space"
        ends = min(0.0, float(values.min())), float(values.max())
        self.fields = {name: Summary(name, components, method, np.nan, np.nan, *ends)}

    def predict(self, rows: Floats, std: bool = False, points: Any = None) -> tuple[Fields, Fields]:
        if std or points is not None or rows.ndim > 1:
            raise InputError("A TangentPCA takes one row of scores a request, and neither std nor points.")
        return {name: self._sample(rows) for name in self.fields}, {}

    def caution(self, row: Floats) -> str | None:
        beyond = ", ".join(self.extrapolated(row))
        return (
            f"Few samples lie beyond {_MODE_REACH:g} standard deviations, as {beyond} does."
            if beyond
            else None
        )

    def _sample(self, scores: Floats) -> Floats:
        sample = self.model.at(scores)
        if self.domain is None:
            return np.column_stack([sample.points, sample.masses])
        if isinstance(sample, Sample):
            return sample.to_field(self.domain)
        return sample.reshape(self.domain.shape)


def subject_of(model: object) -> Subject:
    """Wrap a fitted model, or say why it cannot be served."""
    if isinstance(model, FieldModel):
        return SurrogateSubject(model)
    if isinstance(model, TangentPCA):
        return ModesSubject(model)
    raise InputError(
        f"A {type(model).__name__} has nothing to move a slider along. Serve a surrogate or a TangentPCA."
    )
