"""What the three surrogates share: checking, validation, prediction, scoring and saving."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_limits

from barchan import storage
from barchan.geometry import Domain, Grid, Mesh
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.display import Displayed, card, percent
from barchan.runtime.errors import InputError
from barchan.surrogate import snapshots as checks
from barchan.surrogate.fitted import FittedField, Summary
from barchan.surrogate.modes import Modes
from barchan.surrogate.parameters import ParameterSpace, find_runs, parameter_table
from barchan.surrogate.snapshots import Snapshots, feature_nodes, relative_errors
from barchan.surrogate.uncertainty import ErrorBars
from barchan.surrogate.validation import SAMPLE_NODES, Fold, Predictor, cross_validate, held_out_error


class Fit(NamedTuple):
    """A fitted field, its description in words, and its folds on the validation sample."""

    predictor: Predictor
    method: str
    folds: list[Fold]


class FieldModel(Displayed, BaseEstimator):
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

    def _fit_field(self, snapshots: Snapshots, sample: Snapshots, pod_folds: list[Fold]) -> Fit:
        """Fit one field to `snapshots`, and validate on `sample`: the same, or on fewer nodes of a large mesh.

        `validation.cross_validate(fit, sample, self.n_jobs)` gives the folds; `pod_folds` are POD's.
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
        checks.check_size(*table.shape, max(stack.size for stack in stacks.values()))
        flat = {
            name: stack.reshape(len(stack), len(self.domain.volumes), -1) for name, stack in stacks.items()
        }
        nodes = {name: checks.live_nodes(values, name) for name, values in flat.items()}
        space = ParameterSpace.around(names, table)
        unit = space.to_unit(table)
        rows = checks.distinct_rows(unit, flat)
        checks.check_size(len(rows), len(names))
        # The work is spread over threads already, and one BLAS thread keeps results the same for any n_jobs.
        with threadpool_limits(1):
            self.fields_ = [
                self._fit_named(name, unit[rows], flat[name][rows], nodes[name], stacks[name].shape[1:])
                for name in stacks
            ]
        self.parameter_space_, self.training_params_ = space, table[rows]
        return self

    def _fit_named(
        self, name: str | None, unit: Floats, values: Floats, nodes: Integers | None, shape: tuple[int, ...]
    ) -> FittedField:
        values = values if nodes is None else values[:, nodes]
        snapshots = Snapshots(unit, values, self._live_domain(nodes), find_runs(unit))
        sample = snapshots.thinned(SAMPLE_NODES)
        pod_folds = cross_validate(Modes.fit, sample, self.n_jobs)
        predictor, method, folds = self._fit_field(snapshots, sample, pod_folds)
        errors = held_out_error(folds, sample), held_out_error(pod_folds, sample)
        summary = Summary(name, values.shape[2], method, *errors, float(values.min()), float(values.max()))
        error_bars = ErrorBars.calibrate(folds, sample) if folds else None
        return FittedField(summary, predictor, error_bars, values, nodes, shape)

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
        means = [field.predictor(unit) for field in self.fields_]
        if not return_std:
            return self._present(means, pick)
        stds = [self._std(field, unit, mean) for field, mean in zip(self.fields_, means, strict=True)]
        return self._present(means, pick), self._present(stds, pick)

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
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    def _present(self, values: list[Floats], pick: int | slice) -> Any:
        return self._by_name(
            [field.unflatten(item)[pick] for field, item in zip(self.fields_, values, strict=True)]
        )

    def _by_name(self, results: list[Any]) -> Any:
        if self.fields_[0].summary.name is None:
            return results[0]
        return {field.summary.name: result for field, result in zip(self.fields_, results, strict=True)}

    @staticmethod
    def _std(field: FittedField, unit: Floats, mean: Floats) -> Floats:
        if field.error_bars is None:
            raise InputError("Error bars are calibrated on held-out runs, so they need at least 3. Add runs.")
        return field.error_bars(field.predictor, unit, mean)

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
        if metric not in ("l2", "wasserstein"):
            raise InputError(f"metric must be 'l2' or 'wasserstein', not {metric!r}.")

        def measure(field: FittedField, unit: Floats, true: Floats) -> Floats:
            domain = self._live_domain(field.nodes)
            if metric == "l2":
                return relative_errors(field.predictor(unit), true, domain.volumes)
            from barchan.surrogate.wasserstein_error import wasserstein_errors

            return wasserstein_errors(field.predictor(unit), true, field.training_values, domain, self.n_jobs)

        return self._compare(params, fields, measure)

    def coverage(self, params: Any, fields: Any, level: float = 0.9) -> Any:
        """The share of true values that lie in the band of nominal `level`, where the feature is.

        The feature is where a snapshot departs from its background by over a tenth of the most that it does.
        """
        from scipy.special import ndtri

        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level}.")

        def measure(field: FittedField, unit: Floats, true: Floats) -> float:
            mean = field.predictor(unit)
            covered = abs(mean - true) <= ndtri((1 + level) / 2) * self._std(field, unit, mean)
            return float(covered[np.array([feature_nodes(snapshot) for snapshot in true])].mean())

        return self._compare(params, fields, measure)

    def score(self, params: Any, fields: Any) -> float:
        """One less the mean relative L2 error, so that higher is better, as scikit-learn expects."""
        return 1 - float(np.mean(list(checks.named_fields(self.errors(params, fields)).values())))

    def _compare(
        self, params: Any, fields: Any, measure: Callable[[FittedField, Floats, Floats], Any]
    ) -> Any:
        unit, _ = self._query(params)
        given = checks.named_fields(fields)
        results = []
        for field in self.fields_:
            name = field.summary.name
            if name not in given and (len(given) > 1 or len(self.fields_) > 1):
                raise InputError(f"fields has no {name!r}. Give a dict with each of {self.field_names_}.")
            stack = checks.field_stack(
                given.get(name, next(iter(given.values()))), name, self.domain, len(unit)
            )
            if stack.shape[1:] != field.shape:
                raise InputError(
                    f"A snapshot has shape {stack.shape[1:]}, but the model's have {field.shape}."
                )
            true = field.flatten(stack)
            if checks.live_nodes(true, name) is not None:
                raise InputError(f"{name or 'fields'} is NaN at nodes where the training snapshots were not.")
            results.append(measure(field, unit, true))
        return self._by_name(results)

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
