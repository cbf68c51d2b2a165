"""The parameters at which a quantity is least or greatest, under conditions on others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from barchan.runtime.arrays import Booleans, Floats, finite_array, sobol_points
from barchan.runtime.errors import InputError
from barchan.surrogate.parameters import ParameterSpace
from barchan.surrogate.protocol import DIFFERENCE_STEP
from barchan.surrogate.quantities.quantity import Quantities, known_names
from barchan.surrogate.quantities.syntax import Operation, Tree, parse_condition, parse_quantity
from barchan.surrogate.spacing import squared_gap

if TYPE_CHECKING:
    from barchan.surrogate.prediction import FieldPredictor

# The global search, and the local ones that start from its best points.
_SAMPLES_AN_AXIS, _STARTS, _ITERATIONS = 128, 4, 30
# Starts nearer than this in the unit cube would end at the same optimum.
_APART = 0.2
# In units of a quantity's spread over the search: how far inside an inequality the local search aims, so
# that it ends on the right side, and how nearly an equality must hold.
_MARGIN, _EQUAL = 1e-5, 1e-4
# What an undefined value counts as, in the same units. It is finite, so that line searches back away.
_UNDEFINED = 1e3


class Condition(NamedTuple):
    """A condition at the optimum: its left side's `value` and `std`, and the `chance` that a run meets it."""

    text: str
    value: float
    std: float
    chance: float


@dataclass(frozen=True, eq=False)
class Optimum:
    """The result of `optimize`.

    Attributes
    ----------
    quantity : str
    params : dict
        Each parameter's value in your units, which is the run that would confirm the optimum.
    value, std : float
        The quantity there, and its error bar. `std` is NaN if the model has too few runs for error bars.
    conditions : list of Condition
        Each has the `text`, the `value` and `std` of its quantity, and the `chance` that a run would meet
        it, which is about a half for one that limits the optimum, and NaN for an equality.
    at_edge : list of str
        The parameters that ended on a bound, beyond which there may be better values.
    """

    quantity: str
    params: dict[str, float]
    value: float
    std: float
    conditions: list[Condition]
    at_edge: list[str]


def optimize(
    model: "FieldPredictor",
    objective: str,
    sign: int,
    conditions: Sequence[str],
    bounds: Mapping[str, Any],
    random_state: int | None,
) -> Optimum:
    """Minimise `sign` times the objective: a Sobol search, then SLSQP from the best few of its points."""
    names = known_names(model)
    label, tree = parse_quantity(objective, names)
    comparisons = [(text, *each) for text in conditions for each in parse_condition(text, names)]
    # Each comparison gives its slack, which must not be negative, and then the side that is reported.
    slacks: list[Tree] = [Operation("-", (b, a) if way == "<" else (a, b)) for _, a, way, b in comparisons]
    shown = [b if isinstance(a, float) else a for _, a, _, b in comparisons]
    texts = [text for text, *_ in comparisons]
    quantities = Quantities(model, [label, *texts, *texts], [tree, *slacks, *shown])
    equal = np.array([way == "=" for _, _, way, _ in comparisons], bool)
    search = _Search(quantities, _search_box(model._space, bounds), sign, equal, random_state)
    for start in search.starts():
        search.refine(start)
    point, feasible = search.best()
    row = search.rows(point[None])
    values, params = quantities(row)[0], dict(zip(model.parameter_names_, row[0].tolist(), strict=True))
    if not feasible:
        raise InputError(_infeasible(params, label, values, texts, search.supported(row)[0] >= 0))
    stds, count = quantities.std_if_known(row)[0], len(texts)
    with np.errstate(all="ignore"):
        margins = np.where(stds == 0, np.inf, values / stds)[1 : 1 + count]
    reported = values[1 + count :].tolist(), stds[1 + count :].tolist()
    met = list(map(Condition, texts, *reported, np.where(equal, np.nan, ndtr(margins)).tolist()))
    at_edge = [search.box.names[index] for index in search.box.varying[abs(point - 0.5) > 0.5 - 1e-6]]
    return Optimum(label, params, float(values[0]), float(stds[0]), met, at_edge)


def _infeasible(
    params: dict[str, float], label: str, values: Floats, texts: list[str], supported: bool
) -> str:
    if not supported:
        return "The conditions and bounds can only be met far from every training run. Add runs there."
    if np.isnan(values).any():
        return f"{label} or a condition has no value anywhere within the bounds. Check its point or box."
    found = "; ".join(map("{} has {:.6g}".format, texts, values[1 + len(texts) :]))
    place = ", ".join(f"{name}={value:.6g}" for name, value in params.items())
    return f"No parameters in range meet the conditions. The nearest are {place}, where {found}. Relax one."


def _search_box(space: ParameterSpace, bounds: Mapping[str, Any]) -> ParameterSpace:
    """The training ranges, narrowed to each (low, high) of `bounds`, or fixed at each number."""
    space.check_names(bounds)
    ranges = space.ranges.copy()
    for name, given in bounds.items():
        index, ends = space.names.index(name), finite_array(given, f"bounds[{name!r}]").ravel()
        if len(ends) not in (1, 2):
            raise InputError(f"Give {name} a number or (low, high), not {given}.", argument="bounds")
        low, high = space.ranges[index]
        # A range's printed end, of six digits, counts as its end.
        slack = min(5e-6 * max(-low, high), 0.01 * (high - low) or np.inf)
        if ends.min() > high + slack or ends.max() < low - slack:
            raise InputError(f"The runs cover {name} from {low:g} to {high:g}. Keep it within that range.")
        ranges[index] = ends[0] if len(ends) == 1 else np.clip(np.sort(ends), low, high)
    box = ParameterSpace(space.names, ranges, space.logarithmic)
    if len(box.varying) == 0:
        raise InputError("Every parameter is fixed, so there is nothing to optimise. Leave one free.")
    return box


class _Search:
    """Evaluates points of the box's unit cube as a cost and slacks of order one, and remembers them all."""

    def __init__(
        self,
        quantities: Quantities,
        box: ParameterSpace,
        sign: int,
        equal: Booleans,
        random_state: int | None,
    ) -> None:
        self.quantities, self.box, self.sign, self.equal = quantities, box, sign, equal
        count = min(_SAMPLES_AN_AXIS * len(box.varying), 8 * _SAMPLES_AN_AXIS)
        points = sobol_points(count, len(box.varying), np.random.default_rng(random_state))
        # The runs themselves are supported, even where they fill only a thin part of the box.
        runs = box.to_unit(quantities.model.training_params_, warn=False).clip(0, 1)
        points = np.vstack([points, runs[:: len(runs) // _SAMPLES_AN_AXIS + 1]])
        raw = np.ma.masked_invalid(self._raw(points))
        self.scales = np.ma.masked_equal(raw.std(axis=0), 0).filled(1.0)
        self.offset = raw.mean(axis=0).filled(0.0)[0]
        self.seen: dict[bytes, Floats] = {}
        self._remember(points, raw.data)

    def rows(self, points: Floats) -> Floats:
        """The user's rows. Rounding must not take one beyond the box."""
        return self.box.from_unit(points).clip(*self.box.ranges.T)

    def supported(self, rows: Floats) -> Floats:
        """(M,) the slack in staying near the runs: negative where a prediction would be an extrapolation."""
        space = self.quantities.model._space
        if space.support is None:
            return np.ones(len(rows))
        gaps = [squared_gap(point, space.support.boxes, 0.0) for point in space.to_unit(rows, warn=False)]
        return 1 - np.sqrt(gaps) / space.support.reach

    def _raw(self, points: Floats) -> Floats:
        rows = self.rows(points)
        return np.column_stack([self.quantities(rows)[:, : 1 + len(self.equal)], self.supported(rows)])

    def _remember(self, points: Floats, raw: Floats) -> Floats:
        cost, slacks = self.sign * (raw[:, 0] - self.offset) / self.scales[0], (raw / self.scales)[:, 1:]
        # An equality is two inequalities, one on each side of a thin band.
        balances = slacks[:, :-1][:, self.equal]
        slacks[:, :-1][:, self.equal] += _EQUAL
        outcomes = np.column_stack([cost, slacks, _EQUAL - balances])
        outcomes[~np.isfinite(outcomes).all(axis=1)] = [_UNDEFINED] + [-_UNDEFINED] * (outcomes.shape[1] - 1)
        self.seen |= zip(map(np.ndarray.tobytes, points), outcomes, strict=True)
        return outcomes

    def _at(self, points: Floats) -> Floats:
        # SLSQP leaves a parameter within rounding of the bound that it has reached.
        points = points.clip(0, 1).round(10)
        if all(point.tobytes() in self.seen for point in points):
            return np.array([self.seen[point.tobytes()] for point in points])
        return self._remember(points, self._raw(points))

    def _slopes(self, point: Floats) -> Floats:
        steps = DIFFERENCE_STEP * np.eye(len(point))
        ahead, behind = np.split(self._at(np.vstack([point + steps, point - steps])), 2)
        widths = (point + DIFFERENCE_STEP).clip(0, 1) - (point - DIFFERENCE_STEP).clip(0, 1)
        return (ahead - behind).T / widths

    def _ranked(self) -> tuple[Floats, Floats]:
        """The points seen, those that meet the conditions first and by cost, and by how much each fails."""
        points, outcomes = np.array(list(map(np.frombuffer, self.seen))), np.array(list(self.seen.values()))
        shortfalls = np.maximum(-outcomes[:, 1:], 0).sum(axis=1)
        order = np.lexsort([outcomes[:, 0], shortfalls])
        return points[order], shortfalls[order]

    def starts(self) -> list[Floats]:
        points, chosen = self._ranked()[0], list[Floats]()
        while len(points) and len(chosen) < _STARTS:
            chosen.append(points[0])
            points = points[np.linalg.norm(points - points[0], axis=1) > _APART]
        return chosen

    def refine(self, start: Floats) -> None:
        from scipy.optimize import minimize

        # SLSQP's first step is the gradient itself, which at this weight stays near the start.
        weight = _APART / max(float(np.linalg.norm(self._slopes(start)[0])), 1)
        minimize(
            lambda point: weight * self._at(point[None])[0, 0],
            start,
            jac=lambda point: weight * self._slopes(point)[0],
            method="SLSQP",
            bounds=[(0, 1)] * len(start),
            constraints={
                "type": "ineq",
                "fun": lambda point: self._at(point[None])[0, 1:] - _MARGIN,
                "jac": lambda point: self._slopes(point)[1:],
            },
            options={"maxiter": _ITERATIONS, "ftol": 1e-7 * weight},
        )

    def best(self) -> tuple[Floats, bool]:
        """The best point that was seen, and whether it meets the conditions."""
        points, shortfalls = self._ranked()
        return points[0], bool(shortfalls[0] == 0)
