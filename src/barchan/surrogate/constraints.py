"""Bounds and conserved totals: finding them in the snapshots, and holding predictions to them."""

from dataclasses import dataclass, replace

import numpy as np

from barchan.export.loops import iterate
from barchan.runtime.arrays import Booleans, Floats, Integers, round_to_24_bits
from barchan.runtime.extrema import greater, lesser
from barchan.runtime.jit import inline, vector_kernel
from barchan.storage import stored
from barchan.surrogate.gaussian_process import Regression
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import held_out_masks

# As shares of the field's range.
ON_BOUND = 1e-3
_UNDERSHOOT = 0.05

_CONSERVED = 1e-3
# A shift by this share of the room crosses no bound.
_SAFE_RATE = 0.9
_CORRECTIONS = 30
_MOST_SUMMED = 10_000
# Totals are smooth, so this many snapshots pin them down.
_MOST_SNAPSHOTS = 500

# A floor, a ceiling and the background's level.
Limits = tuple[float, float, float]


def find_bounds(snapshots: Snapshots) -> Floats:
    """(C, 2) the floor and ceiling of the field: an extreme that most snapshots reach, or a sign."""
    lows, highs = (extreme(snapshots.values, axis=1).astype(np.float64) for extreme in (np.min, np.max))
    spans, levels = (
        highs.max(axis=0) - lows.min(axis=0),
        snapshots.level,
    )
    floors, ceilings = map(_floor, lows.T, spans, levels), map(_floor, -highs.T, spans, -levels)
    return np.column_stack([list(floors), -np.array(list(ceilings))]) + 0.0


def _floor(minima: Floats, span: float, level: float) -> float:
    least, tolerance = minima.min(), ON_BOUND * span
    if np.median(minima) > least + tolerance and level > least + _UNDERSHOOT * span:
        return 0.0 if least >= -tolerance else -np.inf
    # Solvers miss the ends of a fraction, 0 and 1, by a little.
    end = np.round(least)
    return (
        end
        if abs(end) <= 1 and abs(least - end) <= min(tolerance, np.inf if end == 0 else ON_BOUND)
        else least
    )


@stored("totals", "regression conserved volumes level")
@dataclass(frozen=True, eq=False)
class Totals:
    """The integrals (C,) of a field less its `level`, over `volumes` (n,), where `conserved` (C,) says so."""

    regression: Regression
    conserved: Booleans
    volumes: Floats
    level: Floats

    @classmethod
    def find(cls, snapshots: Snapshots) -> "Totals | None":
        """A total is conserved if some parameter does not change it, and held-out runs foretell it."""
        snapshots = snapshots.take(snapshots.thinned_rows(_MOST_SNAPSHOTS))
        values, params = snapshots.values, snapshots.params
        volumes = snapshots.domain.volumes / snapshots.domain.volumes.sum()
        level = snapshots.level
        totals = np.array([volumes @ (field - level) for field in values])
        sizes = np.array([volumes @ abs(field - level) for field in values])
        scale = sizes.max(axis=0) + np.finfo(float).tiny
        regression = Regression.fit(params, list(round_to_24_bits(totals / scale).T[:, :, None])).scaled(
            scale
        )
        misses = abs(totals - totals.mean(axis=0))
        if masks := held_out_masks(snapshots.runs):
            foretold = [
                Regression.fit(params[~mask], list(totals[~mask].T[:, :, None]), regression.hyperparameters)(
                    params[mask]
                )
                for mask in masks
            ]
            misses = abs(np.vstack(foretold) - np.vstack([totals[mask] for mask in masks]))
        conserved = np.maximum(
            misses.mean(axis=0), _least_effect(regression, params)
        ) < _CONSERVED * sizes.mean(axis=0)
        return cls(regression, conserved, volumes, level) if conserved.any() else None


def _least_effect(regression: Regression, params: Floats) -> Floats:
    """(C,) how much the outputs change, on average, with the parameter that changes them least."""
    effects = [
        abs(regression(np.where(axis, params.mean(axis=0), params)) - regression(params)).mean(axis=0)
        for axis in np.eye(params.shape[1], dtype=bool)
    ]
    return np.min(effects, axis=0)


@stored("constrained_model", "model bounds totals nodes")
@dataclass(frozen=True, eq=False)
class Constrained:
    """A model held within `bounds` (C, 2) and to its `totals`, and then read at `nodes` or everywhere."""

    model: OnlineModel
    bounds: Floats
    totals: Totals | None = None
    nodes: Integers | None = None

    def __call__(self, params: Floats) -> Floats:
        fields, totals = self.model(params), self.totals
        if totals is None:
            _clip(fields, self.bounds)
            return fields
        _conserve(
            fields, self.bounds, totals.regression(params), totals.conserved, totals.volumes, totals.level
        )
        return fields if self.nodes is None else fields[:, self.nodes]

    def formula(self, point: Floats) -> Floats:
        (low, high), totals = self.bounds.T, self.totals
        field = np.clip(self.model.formula(point), low, high)
        if totals is None:
            return field
        wanted = totals.regression.formula(point)

        def shift(field: Floats) -> tuple[Floats, Floats]:
            room = np.minimum(abs(field - totals.level), np.minimum(field - low, high - field))
            lacking, whole_room = wanted - totals.volumes @ (field - totals.level), totals.volumes @ room
            rate = lacking / np.where(totals.conserved & (whole_room > 0), whole_room, np.inf)
            return field + np.clip(rate, -_SAFE_RATE, _SAFE_RATE) * room, abs(rate).max() <= _SAFE_RATE

        field = iterate(shift, field, _CORRECTIONS)
        return field if self.nodes is None else field[self.nodes]

    def at(self, nodes: Integers) -> "Constrained":
        """The same model on some of the nodes. Keeping a total takes them all, so large meshes forgo it."""
        if self.totals is None or len(self.totals.volumes) > _MOST_SUMMED:
            return Constrained(self.model.at(nodes), self.bounds)
        return replace(self, nodes=nodes if self.nodes is None else self.nodes[nodes])

    def describe(self) -> str:
        kept = ["total"] * (self.totals is not None) + ["bounds"] * bool(np.isfinite(self.bounds).any())
        return self.model.describe() + (f"; keeps {', '.join(kept)}" if kept else "")

    @property
    def hyperparameters(self) -> Floats | None:
        return getattr(self.model, "hyperparameters", None)


@inline
def _column(fields: Floats, query: int, component: int) -> Floats:
    """One component's values, contiguous so that loops over them vectorise. A scalar field is not copied."""
    return fields[query].reshape(-1) if fields.shape[2] == 1 else fields[query, :, component].copy()


@inline
def _write_back(column: Floats, fields: Floats, query: int, component: int) -> None:
    if fields.shape[2] > 1:
        for node in range(len(column)):
            fields[query, node, component] = column[node]


@inline
def _clipped(value: float, limits: Limits) -> float:
    return lesser(greater(value, limits[0]), limits[1])


@inline
def _room(value: float, limits: Limits) -> float:
    """The distance to the level or to a bound, whichever is least, so that plateaus stay flat."""
    return lesser(abs(value - limits[2]), lesser(value - limits[0], limits[1] - value))


@vector_kernel
def _integrals(column: Floats, volumes: Floats, limits: Limits) -> tuple[float, float]:
    """Of the clipped values: their departure from the level, and their room."""
    total = room = 0.0
    for node in range(len(column)):
        value = _clipped(column[node], limits)
        total += volumes[node] * (value - limits[2])
        room += volumes[node] * _room(value, limits)
    return total, room


@vector_kernel
def _shift(column: Floats, rate: float, limits: Limits) -> None:
    """Clip each value, and move it by `rate` times its room."""
    for node in range(len(column)):
        value = _clipped(column[node], limits)
        column[node] = value + rate * _room(value, limits)


@vector_kernel
def _clip(fields: Floats, bounds: Floats) -> None:
    for component in range(len(bounds)):
        limits = bounds[component, 0], bounds[component, 1], 0.0
        if limits[0] > -np.inf or limits[1] < np.inf:
            for query in range(len(fields)):
                column = _column(fields, query, component)
                _shift(column, 0.0, limits)
                _write_back(column, fields, query, component)


@vector_kernel
def _conserve(
    fields: Floats, bounds: Floats, totals: Floats, conserved: Booleans, volumes: Floats, level: Floats
) -> None:
    for query in range(len(fields)):
        for component in range(len(bounds)):
            column = _column(fields, query, component)
            limits = bounds[component, 0], bounds[component, 1], level[component]
            for _ in range(_CORRECTIONS):
                total, room = _integrals(column, volumes, limits)
                rate = (totals[query, component] - total) / room if conserved[component] and room > 0 else 0.0
                _shift(column, min(max(rate, -_SAFE_RATE), _SAFE_RATE), limits)
                if abs(rate) <= _SAFE_RATE:
                    break
            _write_back(column, fields, query, component)
