"""What the three surrogates share: checking, validation, prediction, scoring and saving."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from barchan import storage
from barchan.geometry import Domain, Grid, Mesh
from barchan.runtime.arrays import Floats, Integers, on_lattice
from barchan.runtime.batches import fill_rows
from barchan.runtime.display import Displayed, card, percent
from barchan.runtime.errors import InputError
from barchan.runtime.parameters import Parametrised
from barchan.surrogate import scoring
from barchan.surrogate import snapshots as checks
from barchan.surrogate.baseline import Baseline
from barchan.surrogate.calibration import Calibration, calibrate
from barchan.surrogate.covariance import default_prior
from barchan.surrogate.design import next_runs
from barchan.surrogate.fitted import Fit, FittedField, Summary
from barchan.surrogate.parameters import ParameterSpace, find_runs, parameter_table
from barchan.surrogate.probe import Probe, coordinates, slopes
from barchan.surrogate.scales import choose_scales
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.uncertainty import ErrorBars
from barchan.surrogate.validation import SAMPLE_NODES, held_out_error

if TYPE_CHECKING:
    from pandas import DataFrame


class FieldModel(Displayed, Parametrised):
    """A model of fields as functions of parameters.

    A subclass stores its arguments, among them `domain` and `n_jobs`, is marked `@storable`, and
    implements `_fit_field`.

    Attributes
    ----------
    parameter_names_ : list of str
        A table's column names, or `p0`, `p1` and so on.
    parameter_ranges_ : array of shape (Q, 2)
        The least and greatest training value of each parameter.
    training_params_ : array of shape (P, Q)
    field_names_ : list of str, or None if the model was fitted to a bare array
    summaries_ : list of Summary
        For each field, the method chosen and its error on held-out runs beside POD's.
    """

    domain: Domain
    n_jobs: int | None
    _last_probes: tuple[bytes, Sequence[Probe]] = b"", ()

    def _fit_field(self, snapshots: Snapshots, sample: Snapshots, pod: Baseline) -> Fit:
        """Fit one field to `snapshots`, and validate on `sample`, which has fewer nodes of a large mesh.

        `validation.cross_validate(fit, sample, self.n_jobs)` gives the folds.
        """
        raise NotImplementedError

    def fit(self, params: Any, fields: Any) -> Self:
        """Fit to P snapshots, and validate on runs held out in turn.

        Parameters
        ----------
        params : array of shape (P, Q), or DataFrame
            One row a snapshot, in your units.
        fields : array of shape (P, *domain.shape[, components]), or a dict of those by name
            Nodes that are NaN in every snapshot are a hole. With a dict, every result is a dict too.
        """
        if not isinstance(self.domain, Grid | Mesh):
            raise InputError(f"domain must be a Grid or a Mesh, not a {type(self.domain).__name__}.")
        names, table = parameter_table(params)
        checks.check_size(*table.shape)
        stacks = {
            name: checks.field_stack(values, name, self.domain, len(table))
            for name, values in checks.named_fields(fields).items()
        }
        checks.check_size(len(table), len(names), max(stack.size for stack in stacks.values()))
        flat = {
            name: stack.reshape(len(stack), len(self.domain.volumes), -1) for name, stack in stacks.items()
        }
        nodes = {name: checks.live_nodes(values, name) for name, values in flat.items()}
        space = choose_scales(names, table, next(iter(flat.values())))
        unit = on_lattice(space.to_unit(table))
        rows = checks.distinct_rows(unit, flat)
        checks.check_size(len(rows), len(names))
        # The work is spread over threads already, and one BLAS thread keeps results the same for any n_jobs.
        with threadpool_limits(1):
            self.fields_ = [
                self._fit_named(name, unit[rows], flat[name][rows], nodes[name], stacks[name].shape[1:])
                for name in stacks
            ]
        self.parameter_space_, self.training_params_ = space, table[rows]
        self._last_probes = b"", []
        return self

    def _fit_named(
        self, name: str | None, unit: Floats, values: Floats, nodes: Integers | None, shape: tuple[int, ...]
    ) -> FittedField:
        values = values if nodes is None else values[:, nodes]
        snapshots = Snapshots(unit, values, self._live_domain(nodes), find_runs(unit))
        sample = snapshots.thinned(SAMPLE_NODES)
        pod = Baseline.choose(sample, self.n_jobs)
        predictor, method, folds, priors = self._fit_field(snapshots, sample, pod)
        errors = held_out_error(folds, sample), held_out_error(pod.folds, sample)
        summary = Summary(name, values.shape[2], method, *errors, float(values.min()), float(values.max()))
        priors = default_prior(unit.shape[1])[None] if priors is None else priors
        error_bars = ErrorBars.calibrate(folds, sample, priors) if folds else None
        return FittedField(summary, predictor, error_bars, priors, values, nodes, shape)

    def _live_domain(self, nodes: Integers | None) -> Domain:
        return self.domain if nodes is None else Mesh(self.domain.points[nodes], self.domain.volumes[nodes])

    def predict(self, params: Any, return_std: bool = False) -> Any:
        """The field at new parameters. Warns with `ExtrapolationWarning` outside the training range.

        Parameters
        ----------
        params : array of shape (Q,) or (M, Q), a dict by name, or a DataFrame
        return_std : bool
            Also return a standard deviation for each value: 1.645 of them make a 90% band.

        Returns
        -------
        array of shape ([M,] *domain.shape[, components]), or a pair of them with `return_std`
        """
        unit, pick = self._query(params)
        means = [self._in_batches(field, field.predictor, unit) for field in self.fields_]
        if not return_std:
            return self._present(means, pick)
        stds = [
            self._in_batches(field, field.std, unit, mean)
            for field, mean in zip(self.fields_, means, strict=True)
        ]
        return self._present(means, pick), self._present(stds, pick)

    def _in_batches(self, field: FittedField, function: Callable[..., Floats], *rows: Floats) -> Floats:
        if len(rows[0]) == 1:
            return function(*rows)
        return fill_rows(function, rows, field.training_values.shape[1:], self.n_jobs)

    def predict_at(self, params: Any, points: ArrayLike, return_std: bool = False) -> Any:
        """The field ([M,] k[, components]) at `points` (k, d), computed from the nodes around them alone.

        The rest is as for `predict`. The first call with new points prepares them; later calls are quick.
        """
        unit, pick = self._query(params)
        probes = self._probes(points)
        means = self._present_at([probe(unit) for probe in probes], pick)
        if not return_std:
            return means
        return means, self._present_at([probe.std(unit, required=True) for probe in probes], pick)

    def _present_at(self, values: list[Floats], pick: int | slice) -> Any:
        return self._by_name(
            [
                value.reshape(*value.shape[:2], *field.shape[len(self.domain.shape) :])[pick]
                for field, value in zip(self.fields_, values, strict=True)
            ]
        )

    def _probes(self, points: ArrayLike) -> Sequence[Probe]:
        places = coordinates(points, self.domain)
        key, probes = self._last_probes
        if key != places.tobytes():
            probes = [Probe(field, self.domain, places) for field in self.fields_]
            self._last_probes = places.tobytes(), probes
        return probes

    def jacobian(self, params: Any) -> Any:
        """The field's derivatives with respect to the parameters, in your units.

        Returns
        -------
        array of shape ([M,] *domain.shape[, components], Q)
            Zero for a parameter that never varied in training.
        """
        unit, pick = self._query(params)
        space, results = self._space, []
        scales = space.unit_slopes(space.from_unit(unit))
        for field in self.fields_:
            result = np.zeros((len(unit), *field.shape, len(space.names)))
            for row, point, scale in zip(result, unit, scales, strict=True):
                by_axis = field.unflatten(slopes(field.predictor, point))
                row[..., space.varying] = np.moveaxis(by_axis, 0, -1) * scale
            results.append(result[pick])
        return self._by_name(results)

    def suggest(self, n: int = 1) -> "DataFrame":
        """The `n` runs within the training range that would most reduce the model's uncertainty.

        If the study's runs are series in a parameter called `time` or `t`, each new run has a row a time.
        """
        return next_runs(self._space, self.training_params_, [field.priors[-1] for field in self.fields_], n)

    def calibrate(
        self,
        points: ArrayLike,
        readings: ArrayLike,
        noise: float | None = None,
        field: str | None = None,
        fixed: Mapping[str, float] | None = None,
    ) -> Calibration:
        """The parameters, with their uncertainty, that explain sensor readings.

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
        space, names = self._space, [summary.name for summary in self.summaries_]
        if field not in names and (field is not None or len(names) > 1):
            raise InputError(f"field must name the one that was measured, of {names}, not {field!r}.")
        index = names.index(field) if field else 0
        return calibrate(space, self._probes(points)[index], readings, noise, fixed or {})

    def _query(self, params: Any) -> tuple[Floats, int | slice]:
        """The query in the unit cube, and the index that drops the leading axis again for a single row."""
        space = self._space
        rows = space.rows(params)
        return (space.to_unit(rows[None]), 0) if rows.ndim == 1 else (space.to_unit(rows), slice(None))

    @property
    def _space(self) -> ParameterSpace:
        try:
            return self.parameter_space_
        except AttributeError:
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    def _present(self, values: list[Floats], pick: int | slice) -> Any:
        return self._by_name(
            [field.unflatten(item)[pick] for field, item in zip(self.fields_, values, strict=True)]
        )

    def _by_name(self, results: list[Any]) -> Any:
        if self.fields_[0].summary.name is None:
            return results[0]
        return {field.summary.name: result for field, result in zip(self.fields_, results, strict=True)}

    def errors(self, params: Any, fields: Any, metric: str = "l2") -> Any:
        """The error (M,) on each of M snapshots that the model was not fitted to, as a fraction.

        Parameters
        ----------
        params, fields
            As for `fit`.
        metric : {"l2", "wasserstein"}
            The volume-weighted relative L2 error, or the W2 distance from the truth over the
            largest W2 distance between training snapshots.
        """
        return self._by_name(
            [
                scoring.errors(field, unit, true, self._live_domain(field.nodes), metric, self.n_jobs)
                for field, unit, true in self._cases(params, fields)
            ]
        )

    def coverage(self, params: Any, fields: Any, level: float = 0.9) -> Any:
        """The share of true values that lie in the band of nominal `level`, where the feature is.

        The feature is where a snapshot departs from its background by over a tenth of the most that it does.
        """
        return self._by_name([scoring.coverage(*case, level) for case in self._cases(params, fields)])

    def score(self, params: Any, fields: Any) -> float:
        """One less the mean relative L2 error, so that higher is better, as scikit-learn expects."""
        return 1 - float(np.mean(list(checks.named_fields(self.errors(params, fields)).values())))

    def _cases(self, params: Any, fields: Any) -> Iterator[tuple[FittedField, Floats, Floats]]:
        unit, _ = self._query(params)
        given = checks.named_fields(fields)
        for field in self.fields_:
            name = field.summary.name
            if name not in given and (len(given) > 1 or len(self.fields_) > 1):
                raise InputError(f"fields has no {name!r}. Give a dict with each of {self.field_names_}.")
            values = given.get(name, next(iter(given.values())))
            yield field, unit, scoring.true_values(field, values, self.domain, len(unit))

    def baseline(self) -> "FieldModel":
        """A `PODSurrogate` fitted to the same snapshots, to compare with."""
        from barchan.surrogate.pod import PODSurrogate

        params = dict(zip(self.parameter_names_, self.training_params_.T, strict=True))
        fields = self._present([field.training_values for field in self.fields_], slice(None))
        return PODSurrogate(self.domain, n_jobs=self.n_jobs).fit(params, fields)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its domain and training snapshots, to one file that `barchan.load` opens."""
        _ = self._space
        storage.save(self, path)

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
        facts = f"{len(self.training_params_):,} snapshots on a {repr(self.domain).strip('<>')}"
        return card(type(self).__name__, facts, [fields, ranges])

    @property
    def parameter_names_(self) -> list[str]:
        return self._space.names

    @property
    def parameter_ranges_(self) -> Floats:
        return self._space.ranges

    @property
    def summaries_(self) -> list[Summary]:
        return [field.summary for field in self.fields_]

    @property
    def field_names_(self) -> list[str] | None:
        return [summary.name for summary in self.summaries_ if summary.name is not None] or None
