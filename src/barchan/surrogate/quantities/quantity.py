"""Quantities that are bound to a model: their values, and their error bars."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from barchan.geometry.layout import axis_names
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map
from barchan.surrogate.conformal import band_factor
from barchan.surrogate.quantities.arithmetic import evaluate, spread
from barchan.surrogate.quantities.query import Query
from barchan.surrogate.quantities.syntax import Name, Reduction, Tree, leaves, parse_quantity
from barchan.surrogate.quantities.terms import PointValue, RegionReduction, fields_by_name

if TYPE_CHECKING:
    from barchan.surrogate.prediction import FieldPredictor

# A batch of this many values stays in a core's cache. One of more rows gains nothing.
_BATCH_VALUES, _BATCH_ROWS = 200_000, 512


def known_names(model: "FieldPredictor") -> list[str]:
    """Everything that a quantity may name."""
    axes = axis_names(model.domain) if model.fields_ else ()
    return list(dict.fromkeys([*fields_by_name(model), *model.result_names_, *model.parameter_names_, *axes]))


class Quantities:
    """T quantities of one model, which share the terms and the predictions that they have in common."""

    def __init__(self, model: "FieldPredictor", labels: Sequence[str], trees: Sequence[Tree]) -> None:
        self.model, self.labels, self.trees = model, list(labels), list(trees)
        self._results = {result.summary.name: result.model for result in model.results_}
        self._points: dict[Any, PointValue] = {}
        self._regions: dict[Any, RegionReduction] = {}
        for label, tree in zip(labels, trees, strict=True):
            try:
                for leaf in leaves(tree):
                    self._bind(leaf)
            except InputError as error:
                raise InputError(error.reason, argument=label) from None

    @classmethod
    def parse(cls, model: "FieldPredictor", texts: Sequence[str]) -> "Quantities":
        parsed = [parse_quantity(text, known_names(model)) for text in dict.fromkeys(texts)]
        labels = [label for label, _ in parsed]
        for label in {label for label in labels if labels.count(label) > 1}:
            raise InputError(f"Two quantities are called {label!r}. Drop or rename one.")
        return cls(model, labels, [tree for _, tree in parsed])

    def _bind(self, leaf: Name | Reduction) -> None:
        if isinstance(leaf, Name):
            if leaf.name not in (*self._results, *self.model.parameter_names_):
                raise InputError(
                    f"{leaf.name} varies in space. Reduce it to one number, as in max({leaf.name}), "
                    f"mean({leaf.name}) or value({leaf.name}, x=...)."
                )
            if leaf.component:
                raise InputError(f"{leaf.name} is a scalar, and has no component {leaf.component!r}.")
        elif not self.model.fields_:
            raise InputError(f"{leaf.function}() acts on a field, but the model has only results. Name one.")
        elif leaf.function == "value":
            self._points[leaf] = self._points.get(leaf) or PointValue(self.model, leaf, self._scalar)
        elif leaf not in self._regions:
            self._regions[leaf] = RegionReduction(self.model, leaf, self._scalar)

    @property
    def size(self) -> int:
        """About how many values one row of parameters takes to evaluate."""
        return 1 + sum(term.size for term in (self._points | self._regions).values())

    def __call__(self, rows: Floats) -> Floats:
        """The values (M, T) at `rows` (M, Q) in the user's units."""
        return self._in_batches(self.values, rows)

    def std(self, rows: Floats) -> Floats:
        """Their standard deviations (M, T)."""
        return self._in_batches(partial(self._stds, self._factors), rows)

    def std_if_known(self, rows: Floats) -> Floats:
        """As `std`, but NaN if the model has too few runs for error bars."""
        return self.std(rows) if self.model.has_error_bars_ else np.full((len(rows), len(self.trees)), np.nan)

    def values(self, query: Query) -> list[Floats]:
        """Each quantity (M,). For a symbolic query, this is the formula."""
        terms = self._terms(query)
        return [evaluate(tree, terms.__getitem__) + np.zeros(len(query.rows)) for tree in self.trees]

    def _in_batches(self, function: Callable[[Query], list[Floats]], rows: Floats) -> Floats:
        def batch(start: int) -> Floats:
            # A quantity that is undefined, such as a mean over nothing, is NaN.
            with np.errstate(all="ignore"):
                return np.column_stack(function(Query(self.model._space, rows[start : start + size])))

        size = int(np.clip(_BATCH_VALUES // self.size, 1, _BATCH_ROWS))
        starts = range(0, len(rows), size)
        if len(starts) == 1:
            return batch(0)
        batches = parallel_map(batch, starts, self.model.n_jobs, "Evaluating")
        return np.concatenate([np.empty((0, len(self.trees))), *batches])

    def _scalar(self, query: Query, leaf: Name) -> Floats:
        if leaf.name in self._results:
            return query.run(self._results[leaf.name])
        return query.rows[:, self.model.parameter_names_.index(leaf.name)]

    @cached_property
    def _leaves(self) -> list[Name | Reduction]:
        return list(dict.fromkeys(leaf for tree in self.trees for leaf in leaves(tree)))

    def _terms(self, query: Query) -> dict[Any, Floats]:
        bound = self._points | self._regions
        return {
            leaf: self._scalar(query, leaf) if isinstance(leaf, Name) else bound[leaf](query)
            for leaf in self._leaves
        }

    def _stds(self, factors: Floats, query: Query) -> list[Floats]:
        """Results and points have calibrated error bars. What the reductions add is scaled by `factors`."""
        value_of = self._terms(query).__getitem__
        calibrated = {leaf: point.std(query) for leaf, point in self._points.items()}
        calibrated |= {Name(name): model.std(query.unit) for name, model in self._used_results.items()}
        coherent = {
            leaf: term.coherent_error(query, term.stds(query)) for leaf, term in self._regions.items()
        }
        of_fields = [
            np.hypot(spread(tree, value_of, calibrated), factor * spread(tree, value_of, coherent))
            for tree, factor in zip(self.trees, factors, strict=True)
        ]
        return list(map(np.hypot, of_fields, self._shape_errors(query)))

    def _shape_errors(self, query: Query) -> Floats:
        """(T, M) each quantity's root mean square change, were the shape as wrong as on held-out runs."""
        misses = self.model.shape_.misses if self.model.shape_ and self._regions else None
        if misses is None or len(misses) == 0:
            return np.zeros((len(self.trees), len(query.rows)))
        changes = np.array([self.values(query.with_miss(miss)) for miss in misses]) - self.values(query)
        # A wrong shape may leave a box empty.
        return np.sqrt(np.mean(np.nan_to_num(changes) ** 2, axis=0))

    @property
    def _used_results(self) -> dict[str, Any]:
        return {name: model for name, model in self._results.items() if Name(name) in self._leaves}

    @cached_property
    def _factors(self) -> Floats:
        """(T,) each quantity's real error on held-out runs, as a share of its coherent error there.

        Errors at neighbouring nodes partly cancel and partly add up, by a share that only the quantity
        as a whole shows. Without held-out fields they are taken to add up wholly.
        """
        fields = {name: field for term in self._regions.values() for name, field in term.fields.items()}
        records = [field.held_out for field in fields.values() if field.held_out]
        rows = sorted(set.intersection(*(set(record.rows) for record in records))) if records else []
        if len(records) < len(fields) or not rows:
            return np.ones(len(self.trees))
        with np.errstate(all="ignore"):
            errors, deviations = np.transpose([self._held_out(row) for row in rows], (1, 2, 0))
        runs = records[0].runs[np.isin(records[0].rows, rows)]
        return np.array([band_factor(*each, runs) for each in zip(errors, deviations, strict=True)])

    def _held_out(self, row: int) -> Floats:
        """(2, T) the error and the coherent error of a fold that had not seen this training snapshot."""
        query = Query(self.model._space, self.model.training_params_[[row]])
        true, coherent = self._terms(query), {}
        predicted = dict(true)
        for leaf, term in self._regions.items():
            truth, guess, stds = term.held_out(row)
            true[leaf], predicted[leaf] = term(query, truth), term(query, guess)
            coherent[leaf] = term.coherent_error(query, stds, guess)
        errors = [
            evaluate(tree, predicted.__getitem__) - evaluate(tree, true.__getitem__) for tree in self.trees
        ]
        spreads = [spread(tree, predicted.__getitem__, coherent) for tree in self.trees]
        return np.array([np.hstack(errors), np.hstack(spreads)])
