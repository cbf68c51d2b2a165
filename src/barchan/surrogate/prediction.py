"""The online stage: from the user's parameters to fields in the user's names, shapes and units."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats
from barchan.runtime.parallel import fill_rows
from barchan.surrogate.fitted import FittedField, Summary
from barchan.surrogate.parameters import ParameterSpace, Params
from barchan.surrogate.probe import Probe, coordinates, slopes


class FieldPredictor:
    """The queries that a fitted `FieldModel` answers."""

    domain: Domain
    n_jobs: int | None
    fields_: list[FittedField]
    parameter_space_: ParameterSpace
    _last_probes: tuple[bytes, Sequence[Probe]] = b"", ()

    def predict(self, params: Params, return_std: bool = False) -> Any:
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
        means = [self._in_batches(field, field.model, unit) for field in self.fields_]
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
        return fill_rows(function, rows, field.flat_shape, self.n_jobs)

    def predict_at(self, params: Params, points: ArrayLike, return_std: bool = False) -> Any:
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

    def jacobian(self, params: Params) -> Any:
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
                by_axis = field.unflatten(slopes(field.model, point))
                row[..., space.varying] = np.moveaxis(by_axis, 0, -1) * scale
            results.append(result[pick])
        return self._by_name(results)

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

    def _present(self, values: list[Floats], pick: int | slice) -> Any:
        return self._by_name(
            [field.unflatten(item)[pick] for field, item in zip(self.fields_, values, strict=True)]
        )

    def _by_name(self, results: list[Any]) -> Any:
        if self.fields_[0].summary.name is None:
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
