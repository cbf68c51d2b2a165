"""The terms of a quantity that involve fields: a reduction over a region, or the value at a point."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from barchan.geometry.layout import axis_names
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.surrogate.fitted import FittedField, live_domain
from barchan.surrogate.held_out import HeldOut
from barchan.surrogate.quantities.arithmetic import evaluate, spread
from barchan.surrogate.quantities.query import Query
from barchan.surrogate.quantities.regions import Region, Sites, axis_index
from barchan.surrogate.quantities.syntax import Name, Reduction, leaves

if TYPE_CHECKING:
    from barchan.surrogate.prediction import FieldPredictor

# Values (M, n, C) at a term's nodes, by the field's name.
Values = dict[str, Floats]
# The value (M,) of a parameter or a result, by its name.
Scalars = Callable[[Query, Name], Floats]


def fields_by_name(model: "FieldPredictor") -> dict[str, FittedField]:
    """A field that was fitted as a bare array is called "field"."""
    return {field.summary.name or "field": field for field in model.fields_}


class Term:
    """An operand that varies in space: arithmetic on fields, coordinates, parameters and results."""

    def __init__(self, model: "FieldPredictor", tree: Reduction, scalars: Scalars) -> None:
        known, self.tree, self._scalars = fields_by_name(model), tree, scalars
        self._names: list[Name] = []
        for leaf in dict.fromkeys(leaves(tree.operand)):
            if isinstance(leaf, Reduction):
                raise InputError(f"{leaf.function}() cannot stand inside {tree.function}(). Move it outside.")
            if leaf.name in known:
                _component(leaf, known[leaf.name].summary.components)
                self._names.append(leaf)
            elif leaf.component:
                _component(leaf, 1)
        self.fields = {leaf.name: known[leaf.name] for leaf in self._names}
        taken = (*known, *model.parameter_names_, *model.result_names_)
        self._axes = {name: axis for axis, name in enumerate(axis_names(model.domain)) if name not in taken}

    def _operand(self, query: Query, values: Values, points: Floats, at_sites: Callable[..., Floats]) -> Any:
        """A function that gives each of the operand's names its values (M, f)."""
        picked = {leaf: at_sites(_pick(leaf, values[leaf.name])) for leaf in self._names}

        def value_of(leaf: Any) -> Floats:
            if leaf in picked:
                return picked[leaf]
            if leaf.name in self._axes:
                return points[..., self._axes[leaf.name]]
            return self._scalars(query, leaf)[:, None]

        return value_of

    def _deviations(self, stds: Values, at_sites: Callable[..., Floats]) -> dict[Name, Floats]:
        return {leaf: at_sites(_pick(leaf, stds[leaf.name])) for leaf in self._names}


class PointValue(Term):
    """`value(T, x=0.1, y=0.2)`, which is what `predict_at` gives there."""

    def __init__(self, model: "FieldPredictor", tree: Reduction, scalars: Scalars) -> None:
        super().__init__(model, tree, scalars)
        axes, given = axis_names(model.domain), {axis_index(model, axis): low for axis, low, _ in tree.box}
        if tree.patch or len(given) != len(axes) or any(low != high for _, low, high in tree.box):
            raise InputError(
                f"value() takes one number for each axis: {', '.join(f'{a}=...' for a in axes)}."
            )
        self._point = np.array([[given[axis] for axis in range(len(axes))]])
        probes = model._new_probes(list(self.fields.values()), self._point)
        self._probes = dict(zip(self.fields, probes, strict=True))
        # On a moving mesh the point is sought among all the nodes.
        self.size = len(model.domain.volumes) if model.shape_ else 1

    def __call__(self, query: Query) -> Floats:
        return (evaluate(self.tree.operand, self._value_of(query)) + np.zeros((len(query.rows), 1)))[:, 0]

    def std(self, query: Query) -> Floats:
        stds = {name: probe.std(query.unit, required=True) for name, probe in self._probes.items()}
        deviations = self._deviations(stds, _unchanged)
        return (
            spread(self.tree.operand, self._value_of(query), deviations) + np.zeros((len(query.rows), 1))
        )[:, 0]

    def _value_of(self, query: Query) -> Any:
        values = {name: query.run(probe) for name, probe in self._probes.items()}
        return self._operand(query, values, self._point[None], _unchanged)


class RegionReduction(Term):
    """The least, greatest or mean value over a region, the integral, or the force of a pressure."""

    def __init__(self, model: "FieldPredictor", tree: Reduction, scalars: Scalars) -> None:
        super().__init__(model, tree, scalars)
        self._region = region = Region(model, tree.patch, tree.box, list(self.fields.values()))
        if tree.function == "force" and not region.has_faces:
            raise InputError("force() acts on a patch of the boundary. Name one, as in force(p, wall).x.")
        self._axis = None if tree.component is None else axis_index(model, tree.component)
        self._domain, self.size, self._nodes, self._parts = model.domain, len(region.nodes), {}, {}
        for name, field in self.fields.items():
            own = region.nodes if field.nodes is None else np.searchsorted(field.nodes, region.nodes)
            self._nodes[name] = own
            self._parts[name] = field.at(None if len(own) == field.flat_shape[0] else own)

    def values(self, query: Query) -> Values:
        return {name: query.run(part.model) for name, part in self._parts.items()}

    def stds(self, query: Query) -> Values:
        return {name: part.std(query.unit, query.run(part.model)) for name, part in self._parts.items()}

    def held_out(self, row: int) -> tuple[Values, Values, Values]:
        """A training snapshot, what a fold that had not seen it predicted, and that fold's error bars."""
        true, predicted, stds = Values(), Values(), Values()
        for name, (record, places) in self._records.items():
            true[name] = self.fields[name].training_values[row, self._nodes[name]][None].astype(np.float64)
            errors, stds[name] = record.at(row, places)[:, None]
            predicted[name] = true[name] + errors
        return true, predicted, stds

    @cached_property
    def _records(self) -> dict[str, tuple[HeldOut, Integers]]:
        return {
            name: (record, record.places(live_domain(self._domain, field.nodes).points, self._nodes[name]))
            for name, field in self.fields.items()
            if (record := field.held_out)
        }

    def __call__(self, query: Query, values: Values | None = None) -> Floats:
        """The term (M,), of the model's fields or of other `values`."""
        sites, value_of = self._prepared(query, values)
        return self._reduce(evaluate(self.tree.operand, value_of), sites) + np.zeros(len(query.rows))

    def coherent_error(self, query: Query, stds: Values, values: Values | None = None) -> Floats:
        """How far (M,) the term would move if every value erred by its `stds`, all to the same effect."""
        sites, value_of = self._prepared(query, values)
        centre = evaluate(self.tree.operand, value_of)
        deviation = spread(self.tree.operand, value_of, self._deviations(stds, self._region.at_sites))
        if sites.area_vectors is not None and self.tree.function == "force":
            return self._reduce(deviation, sites._replace(area_vectors=abs(sites.area_vectors)))
        return (self._reduce(centre + deviation, sites) - self._reduce(centre - deviation, sites)) / 2

    def _prepared(self, query: Query, values: Values | None) -> tuple[Sites, Any]:
        sites = self._region.sites(query, with_sizes=self.tree.function in ("mean", "integral"))
        values = self.values(query) if values is None else values
        return sites, self._operand(query, values, sites.points, self._region.at_sites)

    def _reduce(self, operand: Any, sites: Sites) -> Floats:
        function, inside = self.tree.function, sites.inside
        masked: Callable[..., Any] = _unchanged if inside is None else partial(np.where, inside)
        if getattr(operand, "shape", ())[1:] != sites.sizes.shape[1:]:
            operand = operand + np.zeros((1, sites.sizes.shape[1]))
        if function in ("min", "max"):
            absent = np.inf if function == "min" else -np.inf
            extreme = getattr(masked(operand, absent), function)(axis=1)
            return np.where(extreme == absent, np.nan, extreme)
        if function == "force":
            assert sites.area_vectors is not None
            force = (masked(operand, 0)[..., None] * sites.area_vectors).sum(axis=1)
            return np.sqrt(np.square(force).sum(axis=1)) if self._axis is None else force[:, self._axis]
        integral = masked(operand * sites.sizes, 0).sum(axis=1)
        return integral if function == "integral" else integral / masked(sites.sizes, 0).sum(axis=1)


def _unchanged(values: Floats, *_: Any) -> Floats:
    return values


def _component(leaf: Name, count: int) -> int | None:
    """The index that `leaf` picks among `count` components; None for the magnitude of a vector."""
    if leaf.component is None:
        return 0 if count == 1 else None
    index = int(leaf.component) if leaf.component.isdigit() else {"x": 0, "y": 1, "z": 2}.get(leaf.component)
    if count == 1 or index is None or index >= count:
        known = [f"{leaf.name}.{axis}" for axis in "xyz"[:count]] + [f"or {leaf.name}[0] to [{count - 1}]"]
        remedy = "It is a scalar." if count == 1 else f"Use {', '.join(known)}."
        raise InputError(f"{leaf.name} has no component {leaf.component!r}. {remedy}")
    return index


def _pick(leaf: Name, values: Floats) -> Floats:
    index = _component(leaf, values.shape[2])
    return np.sqrt(np.square(values).sum(axis=2)) if index is None else values[..., index]
