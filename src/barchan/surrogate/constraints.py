"""Holding any online model to bounds and conserved totals."""

from dataclasses import dataclass, replace

import numpy as np

from barchan.export.loops import iterate
from barchan.runtime.arrays import Floats, Integers, sobol_points
from barchan.storage import stored
from barchan.surrogate.constraint_kernels import CORRECTIONS, SAFE_RATE, clip, conserve
from barchan.surrogate.gaussian_process import Regression
from barchan.surrogate.protocol import OnlineModel, slopes
from barchan.surrogate.totals import Totals

# Regressed rates serve probes if they give the whole field's values to this share of its range.
PROBE_TOLERANCE = 1e-3
# They are fitted at this many points, and checked at this many more.
_RATE_POINTS = (192, 32)


@stored("constrained_model", "model bounds totals nodes rates")
@dataclass(frozen=True, eq=False)
class Constrained:
    """A model held within `bounds` (C, 2) and to its `totals`, and then read at `nodes` or everywhere.

    To keep a total, every value moves by one rate times its room. Finding that rate takes the whole field,
    unless `rates` regresses it on the parameters.
    """

    model: OnlineModel
    bounds: Floats
    totals: Totals | None = None
    nodes: Integers | None = None
    rates: Regression | None = None

    @classmethod
    def of(cls, model: OnlineModel, bounds: Floats, totals: Totals | None) -> "Constrained":
        """`model` may be clipped to those bounds already."""
        return cls(model.model if isinstance(model, Constrained) else model, bounds, totals)

    def __call__(self, params: Floats) -> Floats:
        if self.nodes is None:
            return self._whole(params)
        fields = np.empty((len(params), len(self.nodes), len(self.bounds)))
        for row, point in enumerate(params[:, None]):
            fields[row] = self._whole(point)[0, self.nodes]
        return fields

    def _whole(self, params: Floats) -> Floats:
        fields, totals = self.model(params), self.totals
        if totals is None:
            clip(fields, self.bounds)
        else:
            wanted = totals.regression(params)
            conserve(fields, self.bounds, wanted, totals.conserved, totals.volumes, totals.level)
        return fields

    def formula(self, point: Floats) -> Floats:
        field, totals = np.clip(self.model.formula(point), *self.bounds.T), self.totals
        if totals is None:
            return field
        wanted = totals.regression.formula(point)

        def shift(field: Floats) -> tuple[Floats, Floats]:
            room = _rooms(field, self.bounds, totals.level)
            lacking, whole_room = wanted - totals.volumes @ (field - totals.level), totals.volumes @ room
            rate = lacking / np.where(totals.conserved & (whole_room > 0), whole_room, np.inf)
            return field + np.clip(rate, -SAFE_RATE, SAFE_RATE) * room, abs(rate).max() <= SAFE_RATE

        field = iterate(shift, field, CORRECTIONS)
        return field if self.nodes is None else field[self.nodes]

    def jacobian(self, params: Floats) -> Floats:
        """The model's derivatives, by the chain rule through the clipping and the shift."""
        if self.totals is None:
            fields = self.model(params)[:, None]
            free = (self.bounds[:, 0] < fields) & (fields < self.bounds[:, 1])
            return free * np.array([slopes(self.model, point) for point in params])
        return np.array([self._conserving_slopes(self.totals, point) for point in params])

    def _conserving_slopes(self, totals: Totals, point: Floats) -> Floats:
        inner = without_totals(self)
        field, moves = inner(point[None])[0], slopes(inner, point)
        room, offset = _rooms(field, self.bounds, totals.level), field - totals.level
        whole_room = np.where(totals.conserved & room.any(axis=0), totals.volumes @ room, np.inf)
        rate = (totals.regression(point[None])[0] - totals.volumes @ offset) / whole_room
        if abs(rate).max() > SAFE_RATE:
            return slopes(self.__call__, point)
        widening = np.where(
            room == abs(offset), np.sign(offset), np.where(room == field - self.bounds[:, 0], 1, -1)
        )
        moves *= 1 + rate * widening
        moves += room * ((slopes(totals.regression, point) - totals.volumes @ moves) / whole_room)[:, None]
        return moves if self.nodes is None else moves[:, self.nodes]

    def at(self, nodes: Integers) -> OnlineModel:
        if self.totals is None:
            return Constrained(self.model.at(nodes), self.bounds)
        if self.rates is not None:
            return _Shifted(without_totals(self).at(nodes), self.bounds, self.totals.level, self.rates)
        return replace(self, nodes=nodes if self.nodes is None else self.nodes[nodes])

    def with_rates(self, dimensions: int, span: float) -> "Constrained":
        """With `rates` for probes, if they come within the tolerance for a field of that range."""
        if (totals := self.totals) is None:
            return self
        points = sobol_points(sum(_RATE_POINTS), dimensions, np.random.default_rng(0))
        inner = without_totals(self)

        def measure(point: Floats) -> Floats:
            field = inner(point[None])[0]
            room = _rooms(field, self.bounds, totals.level)
            lacking = totals.regression(point[None])[0] - totals.volumes @ (field - totals.level)
            return np.array([totals.conserved * lacking / (totals.volumes @ room + 1e-300), room.max(axis=0)])

        (rates, rooms), fitted = np.stack(list(map(measure, points)), axis=1), _RATE_POINTS[0]
        if abs(rates).max() > SAFE_RATE:
            return self
        regression = Regression.fit(points[:fitted], list(rates[:fitted].T[:, :, None]))
        # A third of the tolerance at the points that were checked leaves room for those that were not.
        close = 3 * (abs(regression(points) - rates) * rooms).max() <= PROBE_TOLERANCE * span
        return replace(self, rates=regression) if close else self

    def describe(self) -> str:
        return self.model.describe()

    @property
    def kept(self) -> str:
        """What it is held to, as the end of its description."""
        kept = ["total"] * (self.totals is not None) + ["bounds"] * bool(np.isfinite(self.bounds).any())
        return f"; keeps {', '.join(kept)}" if kept else ""


@dataclass(frozen=True, eq=False)
class _Shifted:
    """Some nodes of a clipped `model`, moved by the regressed `rates` that keep its totals."""

    model: OnlineModel
    bounds: Floats
    level: Floats
    rates: Regression

    def __call__(self, params: Floats) -> Floats:
        return self._shift(self.model(params), self.rates(params)[:, None])

    def formula(self, point: Floats) -> Floats:
        return self._shift(self.model.formula(point), self.rates.formula(point))

    def _shift(self, fields: Floats, rates: Floats) -> Floats:
        return fields + np.minimum(np.maximum(rates, -1), 1) * _rooms(fields, self.bounds, self.level)

    def at(self, nodes: Integers) -> "_Shifted":
        return replace(self, model=self.model.at(nodes))

    def describe(self) -> str:
        return self.model.describe()


def clipped(model: OnlineModel, bounds: Floats | None) -> OnlineModel:
    """`model` within `bounds` (C, 2), if there are any."""
    return Constrained(model, bounds) if bounds is not None and np.isfinite(bounds).any() else model


def without_totals(model: OnlineModel) -> OnlineModel:
    """`model` short of the small correction that keeps its totals, and that ties each node to all others."""
    return Constrained(model.model, model.bounds) if isinstance(model, Constrained) else model


def _rooms(fields: Floats, bounds: Floats, level: Floats) -> Floats:
    """The distance to the level or to a bound, whichever is least, so that plateaus stay flat."""
    return np.minimum(abs(fields - level), np.minimum(fields - bounds[:, 0], bounds[:, 1] - fields))
