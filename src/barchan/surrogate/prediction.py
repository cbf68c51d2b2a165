"""The online stage: from the user's parameters to fields in the user's names, shapes and units."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain, Grid, Mesh
from barchan.geometry.shapes.topology import WALL_TOLERANCE
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import fill_rows
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.parameters import ParameterSpace, Params
from barchan.surrogate.probe import Probe, coordinates
from barchan.surrogate.protocol import slopes
from barchan.surrogate.results import FittedResult, ResultSummary, ScalarProcess
from barchan.surrogate.shapes.level_set import LevelSet
from barchan.surrogate.shapes.moving import MovingMesh
from barchan.surrogate.shapes.probe import Locator, ShapedProbe
from barchan.surrogate.snapshots import named_fields
from barchan.surrogate.summary import Summary
from barchan.surrogate.uncertainty import normal_quantile


class FieldPredictor:
    """The queries that a fitted `FieldModel` answers."""

    domain: Domain
    n_jobs: int | None
    fields_: list[FittedField]
    results_: Sequence[FittedResult] = ()
    training_params_: Floats
    parameter_space_: ParameterSpace
    shape_: MovingMesh | None = None
    level_sets_: Mapping[str | None, LevelSet] = {}
    _last_probes: tuple[object, Sequence[Probe | ShapedProbe]] = b"", ()

    def domain_at(self, params: Params) -> Domain:
        """The mesh that `predict` gives its values on, for one row of parameters.

        It has the nodes and cells of `domain`, moved if the shape follows the parameters.
        """
        unit, _ = self._query(params)
        if len(unit) != 1:
            raise InputError(f"domain_at takes one row of parameters, not {len(unit)}.")
        return self._domain_at(unit[0])

    def _domain_at(self, point: Floats) -> Domain:
        return self.shape_.mesh_at(point) if self.shape_ else self.domain

    def predict(self, params: Params, return_std: bool = False, *, level: float = 0.9) -> Any:
        """The field at new parameters. An `ExtrapolationWarning` says if they are far from the runs.

        Parameters
        ----------
        params : array of shape (Q,) or (M, Q), a dict by name, or a DataFrame
        return_std : bool
            Also return a standard deviation for each value: 1.645 of them make a 90% band.
        level : float
            Errors are not normal, so the deviation is that of the normal band that holds at this level.

        Returns
        -------
        array of shape ([M,] *domain.shape[, components]), or a pair of them with `return_std`
            The values are at the nodes of `domain_at(params)`, and NaN in a solid.
            Named fields, and scalar results ([M,]), come in a dict. Beside results, a bare array is "field".
        """
        unit, pick = self._query(params)
        means = [self._in_batches(field, field.model, unit) for field in self.fields_]
        answer = self._with_results(
            self._present(self._masked(unit, means), pick), lambda model: model(unit)[pick]
        )
        if not return_std:
            return answer
        stds = [
            self._with_shape_variance(
                field, self._in_batches(field, partial(field.std, level=level), unit, mean)
            )
            for field, mean in zip(self.fields_, means, strict=True)
        ]
        spreads = self._present(self._masked(unit, stds), pick)
        return answer, self._with_results(spreads, lambda model: model.std(unit)[pick])

    def _with_results(self, fields: Any, function: Callable[[ScalarProcess], Floats]) -> Any:
        if not self.results_:
            return fields
        named = fields if isinstance(fields, dict) else {"field": fields}
        return named | {result.summary.name: function(result.model) for result in self.results_}

    def _masked(self, unit: Floats, values: list[Floats]) -> list[Floats]:
        """The fields' values (M, n, C), with NaN written into the solids."""
        if self.level_sets_:
            solids = {level_set: level_set(unit) < 0 for level_set in set(self.level_sets_.values())}
            for field, item in zip(self.fields_, values, strict=True):
                if level_set := self.level_sets_.get(field.summary.name):
                    item[solids[level_set]] = np.nan
        return values

    def _with_shape_variance(self, field: FittedField, stds: Floats) -> Floats:
        variance = self._shape_variance(field)
        return stds if variance is None else np.sqrt(stds**2 + variance)

    def _shape_variance(self, field: FittedField) -> Floats | None:
        variance = self.shape_.variances.get(field.summary.name) if self.shape_ else None
        return variance if variance is None or field.nodes is None else variance[field.nodes]

    def _in_batches(self, field: FittedField, function: Callable[..., Floats], *rows: Floats) -> Floats:
        if len(rows[0]) == 1:
            return function(*rows)
        return fill_rows(function, rows, field.flat_shape, self.n_jobs)

    def predict_at(
        self, params: Params, points: ArrayLike | Domain, return_std: bool = False, *, level: float = 0.9
    ) -> Any:
        """The field ([M,] k[, components]) at `points` (k, d), computed from the nodes around them alone.

        The rest is as for `predict`. The first call with new points prepares them; later calls are quick.
        A point that a changing shape leaves outside is NaN. `points` may also be a mesh or a grid.
        """
        unit, pick = self._query(params)
        probes = self._probes(points)
        layout = points.shape if isinstance(points, Grid) else probes[0].shape[:1]
        means = self._present_at([probe(unit) for probe in probes], pick, layout)
        if not return_std:
            return means
        return means, self._present_at([probe.std(unit, True, level) for probe in probes], pick, layout)

    def predict_band(
        self, params: Params, level: float = 0.9, points: ArrayLike | Domain | None = None
    ) -> tuple[Any, Any]:
        """The lower and the upper end of the band that holds each true value with probability `level`.

        Both keep within the field's bounds. They are shaped as by `predict`, or by `predict_at` at `points`.
        """
        predict = self.predict if points is None else partial(self.predict_at, points=points)
        answer, stds = predict(params, return_std=True, level=level)
        means = named_fields(answer)
        bounds = {field.summary.name or "field": field.bounds.T for field in self.fields_}

        def end(reach: Floats) -> Any:
            ends = {
                name: np.clip(means[name] + reach * std, *bounds.get(name or "field", (-np.inf, np.inf)))
                for name, std in named_fields(stds).items()
            }
            return ends.get(None, ends)

        return end(-normal_quantile(level)), end(normal_quantile(level))

    def _present_at(self, values: list[Floats], pick: int | slice, layout: tuple[int, ...]) -> Any:
        return self._by_name(
            [
                value.reshape(len(value), *layout, *field.shape[len(self.domain.shape) :])[pick]
                for field, value in zip(self.fields_, values, strict=True)
            ]
        )

    def _probes(self, points: Any, extended: bool = False) -> Sequence[Probe | ShapedProbe]:
        """A probe for each field. If `extended`, it continues the field into solids, where it is else NaN."""
        self.require_fields()
        places = coordinates(points.points if isinstance(points, Grid | Mesh) else points, self.domain)
        # The nodes of a mesh that is meant to have the predicted shape may lie a whole cell outside it.
        tolerance = 1.0 if isinstance(points, Mesh) else WALL_TOLERANCE
        key, probes = self._last_probes
        if key != (wanted := (places.tobytes(), tolerance, extended)):
            probes = self._new_probes(self.fields_, places, tolerance, extended)
            self._last_probes = wanted, probes
        return probes

    def _new_probes(
        self,
        fields: Sequence[FittedField],
        points: Floats,
        tolerance: float = WALL_TOLERANCE,
        extended: bool = False,
    ) -> Sequence[Probe | ShapedProbe]:
        if not (self.shape_ or self.level_sets_):
            return [Probe(field, self.domain, points) for field in fields]
        locator = self._locator(points, tolerance)
        return [self._shaped_probe(field, locator, extended) for field in fields]

    def _locator(self, points: Floats, tolerance: float = np.inf) -> Locator:
        return Locator(self.domain, self.shape_, points, tolerance)

    def _shaped_probe(self, field: FittedField, locator: Locator, extended: bool) -> ShapedProbe:
        level_set = self.level_sets_.get(field.summary.name)
        return ShapedProbe(field, locator, level_set, self._shape_variance(field), extended)

    def jacobian(self, params: Params) -> Any:
        """The field's derivatives with respect to the parameters, in your units.

        Returns
        -------
        array of shape ([M,] *domain.shape[, components], Q)
            Zero for a parameter that never varied in training. If the mesh moves, they are derivatives at
            fixed places, which are the nodes of `domain_at(params)`.
        """
        unit, pick = self._query(params)
        space, results = self._space, []
        scales = space.unit_slopes(space.from_unit(unit))
        for field in self.fields_:
            result = np.zeros((len(unit), *field.shape, len(space.names)))
            for row, point, scale in zip(result, unit, scales, strict=True):
                by_axis = field.unflatten(self._slopes(field, point))
                row[..., space.varying] = np.moveaxis(by_axis, 0, -1) * scale
            results.append(result[pick])

        def gradients(model: ScalarProcess) -> Floats:
            result = np.zeros((len(unit), len(space.names)))
            result[:, space.varying] = np.array([slopes(model, point) for point in unit]) * scales
            return result[pick]

        return self._with_results(self._by_name(results), gradients)

    def _slopes(self, field: FittedField, point: Floats) -> Floats:
        result = slopes(field.model, point)
        if self.shape_:
            result = result - self.shape_.convection(point, field.model(point[None])[0], field.nodes)
        if level_set := self.level_sets_.get(field.summary.name):
            result[:, level_set(point[None])[0] < 0] = np.nan
        return result

    def _query(self, params: Params) -> tuple[Floats, int | slice]:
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

    def require_fields(self) -> list[FittedField]:
        """The fitted fields, of which there must be some."""
        if not self.fields_:
            raise InputError(
                "This needs a field, but the model has only scalar results. Fit it to fields too."
            )
        return self.fields_

    def _present(self, values: list[Floats], pick: int | slice) -> Any:
        return self._by_name(
            [field.unflatten(item)[pick] for field, item in zip(self.fields_, values, strict=True)]
        )

    def _by_name(self, results: list[Any]) -> Any:
        if self.fields_ and self.fields_[0].summary.name is None:
            return results[0]
        return {field.summary.name: result for field, result in zip(self.fields_, results, strict=True)}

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

    @property
    def result_summaries_(self) -> list[ResultSummary]:
        return [result.summary for result in self.results_]

    @property
    def result_names_(self) -> list[str]:
        return [result.summary.name for result in self.results_]

    @property
    def has_error_bars_(self) -> bool:
        """False if there were too few runs to hold any out."""
        bands = [result.model.band for result in self.results_]
        return all(field.error_bars for field in self.fields_) and not np.isnan(bands).any()
