"""What the three surrogates share: fitting, scoring, analysis and saving."""

import copy
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from barchan import storage
from barchan.geometry import Domain
from barchan.geometry.shaped_field import meshes_of
from barchan.runtime.arrays import Floats
from barchan.runtime.display import Displayed, Table, card, percent
from barchan.runtime.errors import InputError, ValidationWarning
from barchan.runtime.parameters import Parametrised
from barchan.surrogate import scoring
from barchan.surrogate.analysis.calibration import Calibration, calibrate
from barchan.surrogate.analysis.design import next_runs
from barchan.surrogate.decisions import DecisionMaker
from barchan.surrogate.fitted import FittedField, live_domain
from barchan.surrogate.fitting import TrainingField, fit_field, fit_plain, prepare
from barchan.surrogate.inputs import Fields
from barchan.surrogate.parameters import ParameterSpace, Params, parameter_table, row_labels
from barchan.surrogate.probe import coordinates
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.results import Results, fit_results, prepare_results, result_columns
from barchan.surrogate.selection import Trial
from barchan.surrogate.shapes.conforming import conform
from barchan.surrogate.shapes.fitting import fit_level_sets, fit_moving_mesh, with_shape_error
from barchan.surrogate.shapes.scoring import on_model_nodes, own_mesh_cases
from barchan.surrogate.snapshots import named_fields
from barchan.surrogate.validation import Validation

if TYPE_CHECKING:
    from pandas import DataFrame


class FieldModel(DecisionMaker, Displayed, Parametrised):
    """A model of fields as functions of parameters.

    Attributes
    ----------
    parameter_names_ : list of str
        A table's column names, or `p0`, `p1` and so on.
    parameter_ranges_ : array of shape (Q, 2)
        The least and greatest training value of each parameter.
    training_params_ : array of shape (P, Q)
    training_labels_ : list of P str, or None
        The snapshots' names, if the table of parameters had an index of text.
    field_names_ : list of str, or None if the model was fitted to a bare array
    summaries_ : list of Summary
        For each field, the method chosen and its error on held-out runs beside POD's.
    result_names_ : list of str
    result_summaries_ : list of ResultSummary
        For each scalar result, its error on held-out runs.
    shape_ : MovingMesh or None
        How the mesh moves, if it does. Its `error` is that of the boundary on held-out runs, in cells.
    """

    training_labels_: list[str] | None = None

    def _choose(self, validation: Validation, baseline: Trial) -> tuple[OnlineModel, Trial]:
        """Fit one field, and return its model and trial. `baseline` is POD's trial, which by default wins."""
        return baseline.fit(validation), baseline

    def _declare(self, fields: list[TrainingField]) -> list[TrainingField]:
        """The fields, with what the model's options say about them."""
        return fields

    def fit(self, params: Params, fields: Fields | None = None, results: "Results | None" = None) -> Self:
        """Fit to P snapshots, and validate on runs and times held out in turn.

        A `ValidationWarning` says if a run does not fit the others, or the model predicts next to nothing.

        Parameters
        ----------
        params : array of shape (P, Q), or DataFrame
            One row a snapshot, in your units.
        fields : array of shape (P, *domain.shape[, components]), or a dict of those by name
            Nodes that are NaN in every snapshot are a hole, and NaN that moves is a solid that does.
            A `ShapedField` gives each snapshot its own mesh. With a dict, every answer is a dict too.
        results : DataFrame, or a dict of arrays of shape (P,)
            Scalar outputs of each row, such as a drag. A study may have these, no fields and no domain.
        """
        columns = result_columns(results, params, fields)
        # The work is spread over threads already, and one BLAS thread keeps results the same for any n_jobs.
        with threadpool_limits(1):
            if fields is None or (columns and isinstance(fields, Mapping) and not fields):
                space, table = prepare_results(params, columns)
                self.fields_, self.shape_, self.level_sets_ = [], None, {}
            else:
                space, table = self._fit_fields(params, fields)
            self.results_ = fit_results(space, params, columns, self.n_jobs)
        self.parameter_space_, self.training_params_ = space, table
        self.training_labels_ = row_labels(params, table)
        self._last_probes, self._recent_quantities = (b"", []), {}
        for warning in (each for field in self.fields_ for each in field.summary.warnings()):
            warnings.warn(warning, stacklevel=2)
        return self

    def _fit_fields(self, params: Params, fields: Fields) -> tuple[ParameterSpace, Floats]:
        """Fit the shape and the fields, and return the parameter space and the distinct training rows."""
        study = conform(self.domain, fields, self.n_jobs)
        space, table, training = prepare(study.domain, params, study.fields)
        unit, training = space.to_unit(parameter_table(params)[1], warn=False), self._declare(training)
        seed = getattr(self, "random_state", 0)
        self.shape_, costs = fit_moving_mesh(study, unit, space)
        fitter = partial(fit_plain, choose=self._choose, random_state=seed, n_jobs=self.n_jobs)
        self.level_sets_ = fit_level_sets(study, unit, fitter)
        fitted = [fit_field(each, self._choose, seed, self.n_jobs) for each in training]
        self.domain, self.fields_ = study.domain, [with_shape_error(field, costs) for field in fitted]
        return space, table

    def suggest(self, n: int = 1, ranges: Mapping[str, tuple[float, float]] | None = None) -> "DataFrame":
        """The `n` runs that the model would learn most from: in its gaps, and where its fields curve most.

        They keep to the `ranges`, given as (low, high) by name, and otherwise to the training ranges. If
        the study's runs are series in a parameter called `time` or `t`, each new run has a row a time.
        """
        space, priors = self._space, [field.hyperparameters[-1] for field in self.fields_]
        priors += [result.model.regression.hyperparameters[0] for result in self.results_]
        return next_runs(space, self.training_params_, self.fields_, priors, n, ranges or {})

    def calibrate(
        self,
        points: ArrayLike,
        readings: ArrayLike,
        noise: float | None = None,
        field: str | None = None,
        fixed: Mapping[str, float] | None = None,
    ) -> Calibration:
        """The parameters, with their uncertainty, that explain sensor readings.

        It warns, and widens the spread, if the readings do not match the model or point beyond its ranges.

        Parameters
        ----------
        points, readings : arrays of shape (k, d) and (k[, components])
        noise : float, optional
            The readings' standard deviation. By default it is estimated from the misfit.
        field : str, optional
            The field that was measured, if the model has several.
        fixed : dict, optional
            The values of the parameters that you know.
        """
        space, names = self._space, [field.summary.name for field in self.require_fields()]
        if field not in names and (field is not None or len(names) > 1):
            raise InputError(f"field must name the one that was measured, of {names}, not {field!r}.")
        index = names.index(field) if field else 0
        probe, places = self._probes(points, extended=True)[index], coordinates(points, self.domain)
        return calibrate(space, probe, places, readings, noise, fixed or {})

    def errors(self, params: Params, fields: Fields, metric: str = "l2") -> Any:
        """The error (M,) on each of M snapshots that the model was not fitted to, as a fraction.

        Parameters
        ----------
        params, fields
            As for `fit`.
        metric : {"l2", "variation", "wasserstein"}
            The volume-weighted L2 error relative to the true field, or to its variation about its mean as
            in `summaries_`; or the W2 distance from the truth over the largest between training snapshots.
        """
        if metric not in ("l2", "variation", "wasserstein"):
            raise InputError(f"metric must be 'l2', 'variation' or 'wasserstein', not {metric!r}.")
        if metric == "variation":
            given = self._given(params, fields)
            return self._by_name(
                [scoring.variation_errors(self._cases(*each), each[0].variation) for each in given]
            )
        if metric == "wasserstein":
            return self._by_name([self._wasserstein_errors(*each) for each in self._given(params, fields)])
        return self._by_name([scoring.errors(self._cases(*each)) for each in self._given(params, fields)])

    def _wasserstein_errors(self, field: FittedField, unit: Floats, values: ArrayLike) -> Floats:
        from barchan.surrogate.wasserstein_error import wasserstein_errors

        if self._has_own_shapes(field, values):
            values = on_model_nodes(field, self._domain_at, self.domain, unit, values)
        true = scoring.true_values(field, values, self.domain, len(unit))
        domain = live_domain(self.domain, field.nodes)
        return wasserstein_errors(field.model(unit), true, field.training_values, domain, self.n_jobs)

    def coverage(self, params: Params, fields: Fields, level: float = 0.9) -> Any:
        """The share of true values that lie in the band of nominal `level`, where the feature is.

        The feature is where a snapshot departs from its background by over a tenth of the most that it does.
        """
        return self._by_name(
            [scoring.coverage(self._cases(*each), level) for each in self._given(params, fields)]
        )

    def score(self, params: Params, fields: Fields) -> float:
        """One less the mean relative L2 error, so that higher is better, as scikit-learn expects."""
        return 1 - float(np.mean(list(named_fields(self.errors(params, fields)).values())))

    def _has_own_shapes(self, field: FittedField, values: ArrayLike) -> bool:
        return bool(meshes_of(values)) or field.summary.name in self.level_sets_

    def _cases(self, field: FittedField, unit: Floats, values: ArrayLike) -> Iterable[scoring.Case]:
        """Plain arrays on a moving mesh are taken to lie on the predicted one."""
        if self._has_own_shapes(field, values):
            return own_mesh_cases(
                lambda points: self._shaped_probe(field, self._locator(points), True),
                self.domain,
                unit,
                values,
            )
        true = scoring.true_values(field, values, self.domain, len(unit))
        return [scoring.Case.on_domain(field, unit, true, live_domain(self.domain, field.nodes))]

    def _given(self, params: Params, fields: Fields) -> Iterator[tuple[FittedField, Floats, ArrayLike]]:
        unit, _ = self._query(params)
        given = named_fields(fields)
        for field in self.require_fields():
            name = field.summary.name
            if name not in given and (len(given) > 1 or len(self.fields_) > 1):
                raise InputError(f"fields has no {name!r}. Give a dict with each of {self.field_names_}.")
            yield field, unit, given.get(name, next(iter(given.values())))

    def baseline(self) -> "FieldModel":
        """A `PODSurrogate` fitted to the same snapshots, to compare with."""
        params = dict(zip(self.parameter_names_, self.training_params_.T, strict=True))
        fields = self._present([field.training_values for field in self.require_fields()], slice(None))
        still = copy.copy(self.domain) if self.shape_ else self.domain  # A copy has no meshes by snapshot.
        with warnings.catch_warnings(action="ignore", category=ValidationWarning):
            pod = PODSurrogate(still, n_jobs=self.n_jobs).fit(params, fields)
        pod.shape_, pod.level_sets_ = self.shape_, self.level_sets_
        return pod

    def save(self, path: str | os.PathLike[str], snapshots: bool = True) -> None:
        """Write the model and its domain to one file that `barchan.load` opens.

        Without its training `snapshots` the file is smaller and predicts the same, but has no `baseline`
        and no Wasserstein error, and the error bars of its quantities are upper bounds.
        """
        _, model = self._space, copy.copy(self)
        if not snapshots:
            model.fields_ = [replace(field, snapshots=None, held_out=None) for field in self.fields_]
        storage.save(model, path)

    @property
    def has_snapshots_(self) -> bool:
        """Whether the model holds its training snapshots."""
        return all(field.snapshots is not None for field in self.fields_)

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.domain!r})"

    def _card(self) -> str | None:
        if not hasattr(self, "parameter_space_"):
            return None
        fields = [("Field", "Method", "Held-out error", "POD's")] + [
            (each.name or "field", each.method, percent(each.validation_error), percent(each.pod_error))
            for each in self.summaries_
        ]
        ranges = [
            ("Parameter", "From", "To"),
            *zip(self.parameter_names_, *self.parameter_ranges_.T, strict=True),
        ]
        results = [("Result", "Method", "Held-out error")] + [
            (each.name, each.method, percent(each.validation_error)) for each in self.result_summaries_
        ]
        rows = f"snapshots on a {repr(self.domain).strip('<>')}" if self.fields_ else "runs"
        tables: list[Table] = [fields, results, ranges]
        facts = f"{len(self.training_params_):,} {rows}"
        return card(type(self).__name__, facts, [table for table in tables if len(table) > 1])


@storage.stored(
    "pod_surrogate",
    "domain n_jobs fields_ results_ parameter_space_ training_params_ training_labels_ shape_ level_sets_",
)
class PODSurrogate(FieldModel):
    """Proper orthogonal decomposition with Gaussian-process regression of the coefficients.

    All modes are kept, in the volume-weighted norm. The process is chosen by marginal likelihood.
    Validation chooses its kernel, and whether to scale the snapshots to unit norm first.

    Parameters
    ----------
    domain : Grid or Mesh
    n_jobs : int
        Threads for validation and for batches; -1 uses every core.

    Examples
    --------
    >>> x, slopes = np.linspace(0, 1, 3), np.array([1.0, 2.0, 3.0, 4.0, 5.0])
    >>> model = bc.PODSurrogate(bc.Grid(x)).fit(slopes, np.outer(slopes, x))
    >>> model.predict([2.5]).round(3).tolist()
    [0.0, 1.25, 2.5]
    """

    def __init__(self, domain: Domain, *, n_jobs: int | None = -1) -> None:
        self.domain = domain
        self.n_jobs = n_jobs
