"""Scalar results of each run, such as a drag or a peak temperature, each with a Gaussian process."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from barchan.runtime.arrays import Booleans, Floats, Integers, finite_array, round_to_24_bits, sobol_points
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map
from barchan.storage import stored
from barchan.surrogate.conformal import TOO_FEW_RUNS, band_factor
from barchan.surrogate.gaussian_process import GaussianProcess, Hyperparameters, Regression
from barchan.surrogate.inputs import Fields, check_size
from barchan.surrogate.parameters import ParameterSpace, Params, find_runs, pair_of_runs, parameter_table
from barchan.surrogate.scales import choose_scales
from barchan.surrogate.spacing import Support
from barchan.surrogate.subsets import drawn_rows, first_occurrences

if TYPE_CHECKING:
    from pandas import DataFrame, Series

# A value for each row of the parameters, by name.
Results: TypeAlias = "Mapping[str, ArrayLike] | DataFrame | Series"

# A Gaussian process is cubic in its points: this many take about a second a fit.
_MOST_POINTS = 3_000
# A fit is cheap, so each fold holds out only a tenth of the runs, and is nearly as good as the final one.
_FOLDS = 10
# The process's typical deviation is averaged over this many points.
_QUERIES = 256
# Over a smaller ratio of values, a logarithm is nearly linear and changes nothing.
_RATIO_FOR_LOGS = 2.0


@stored("result_summary", "name method validation_error low high")
@dataclass(frozen=True)
class ResultSummary:
    """How one scalar result was fitted, and how well.

    Attributes
    ----------
    name, method : str
    validation_error : float
        The root mean square error to expect on new runs, from that on held-out ones, as a fraction of the
        result's standard deviation. NaN with fewer than three runs.
    low, high : float
        The least and the greatest training value.
    """

    name: str
    method: str
    validation_error: float
    low: float
    high: float


@stored("scalar_process", "regression points active logarithmic offset scale band")
@dataclass(frozen=True, eq=False)
class ScalarProcess:
    """A scalar, or its logarithm, as `offset + scale * regression`, observed at `points` (P, Q).

    It depends on the `active` (Q,) axes alone. `band` turns the process's own deviation into an error bar.
    """

    regression: Regression
    points: Floats
    active: Booleans
    logarithmic: bool
    offset: float
    scale: float
    band: float = 1.0

    @classmethod
    def fit(cls, params: Floats, values: Floats, active: Booleans, logarithmic: bool) -> "ScalarProcess":
        values, points = np.log(values) if logarithmic else values, params * active
        offset, scale = float(values.mean()), float(np.ptp(values))
        standard = round_to_24_bits((values - offset) / (scale or 1))
        return cls(Regression.fit(points, [standard[:, None]]), points, active, logarithmic, offset, scale)

    def __call__(self, params: Floats) -> Floats:
        """The values (M,) at `params` (M, Q) of the unit cube."""
        return self._restored(self.regression(params * self.active)[:, 0])

    def formula(self, point: Floats) -> Floats:
        """The value at one `point` (Q,), for export."""
        return self._restored(self.regression.formula(point * self.active)[0])

    def _restored(self, standard: Floats) -> Floats:
        values = self.offset + self.scale * standard
        return np.exp(values) if self.logarithmic else values

    @cached_property
    def _process(self) -> GaussianProcess:
        return GaussianProcess(self.points, Hyperparameters.unpack(self.regression.hyperparameters[0]))

    def std(self, params: Floats) -> Floats:
        """The standard deviations (M,) of what a run would give, which includes the runs' own noise."""
        if np.isnan(self.band):
            raise InputError(TOO_FEW_RUNS)
        prior = self._process.hyperparameters
        batches = np.array_split(params * self.active, len(params) // _MOST_POINTS + 1)
        variances = np.concatenate(list(map(self._process.variance, batches))) + np.exp(prior.log_noise)
        deviations = self.band * self.scale * np.sqrt(np.exp(prior.log_variance) * variances)
        return deviations * self(params) if self.logarithmic else deviations


@stored("fitted_result", "summary model")
@dataclass(frozen=True, eq=False)
class FittedResult:
    """A scalar result's summary and online model."""

    summary: ResultSummary
    model: ScalarProcess


def result_columns(results: "Results | None", params: Params, fields: Fields | None) -> dict[str, Floats]:
    """The user's results by name, each with a number for each row of `params`."""
    if results is None:
        return {}
    names, table = parameter_table(params)
    count = len(table)
    taken = [*names, *(fields if isinstance(fields, Mapping) else ["field"] * (fields is not None))]
    if hasattr(results, "to_frame"):
        results = {getattr(results, "name", None) or "result": np.asarray(results)}
    if not hasattr(results, "keys"):
        raise InputError("Give a DataFrame, or a dict of arrays by name.", argument="results")
    columns = {str(name): finite_array(results[name], f"results[{name!r}]") for name in results}
    for name, values in columns.items():
        if name in taken:
            raise InputError(f"{name} is a result, and a parameter or a field too. Drop or rename one.")
        if values.shape != (count,):
            raise InputError(
                f"There are {count} rows of parameters, but the result {name} has shape {values.shape}. "
                "Give one number a row."
            )
    return columns


def prepare_results(params: Params, columns: dict[str, Floats]) -> tuple[ParameterSpace, Floats]:
    """The parameter space, and the distinct rows of parameters, of a study that has no fields."""
    if not columns:
        raise InputError("There is nothing to fit. Give fields, results or both.")
    names, table = parameter_table(params)
    rows = first_occurrences(table)
    check_size(len(rows), len(names))
    standard = np.column_stack(
        [(values - values.mean()) / (values.std() or 1) for values in columns.values()]
    )
    space = choose_scales(names, table, standard[:, None])
    unit, runs = _unit_and_runs(space, table[rows])
    return replace(space, support=Support.of(unit, runs)), table[rows]


def _unit_and_runs(space: ParameterSpace, table: Floats) -> tuple[Floats, Integers]:
    unit = round_to_24_bits(space.to_unit(table, warn=False))
    return unit, find_runs(unit, space.varying_names)


def fit_results(
    space: ParameterSpace, params: Params, columns: dict[str, Floats], n_jobs: int | None
) -> list[FittedResult]:
    """Fit each column. Rows with the same parameters may differ, which then counts as noise."""
    if not columns:
        return []
    unit, runs = _unit_and_runs(space, parameter_table(params)[1])
    # Holding out times would show no error at all in a result that every time repeats.
    if (pair := pair_of_runs(unit, space.varying_names)) is not None:
        runs = pair
    queries = sobol_points(_QUERIES, unit.shape[1], np.random.default_rng(0))
    remoteness = space.support.remoteness(queries) if space.support else np.ones(_QUERIES)
    queries = queries[remoteness == remoteness.min()]
    return [_fit_result(name, values, unit, runs, queries, n_jobs) for name, values in columns.items()]


def _fit_result(
    name: str, values: Floats, params: Floats, runs: Integers, queries: Floats, n_jobs: int | None
) -> FittedResult:
    """Regress `values` (P,) on `params` (P, Q). Held-out runs choose a logarithm, and size the error bars.

    The error that is reported is that at typical `queries`.
    """
    low, high = float(values.min()), float(values.max())
    active = _active_axes(params, values, runs)
    rows = first_occurrences(np.column_stack([params * active, values]))
    rows = np.sort(rows[drawn_rows(len(rows), _MOST_POINTS)])
    params, values, runs = params[rows], values[rows], np.unique(runs[rows], return_inverse=True)[1]
    if runs.max() < 2:
        model, error = replace(ScalarProcess.fit(params, values, active, False), band=np.nan), np.nan
    else:
        choices = [False, True][: 1 + (0 < _RATIO_FOR_LOGS * low < high)]
        trials = {each: _held_out(params, values, runs, active, each, n_jobs) for each in choices}
        logarithmic = min(trials, key=lambda each: _rms(trials[each][0]))
        misses, deviations = trials[logarithmic]
        model = ScalarProcess.fit(params, values, active, logarithmic)
        # A held-out run leaves a wider gap than a query meets, and one at the edge is an extrapolation.
        typical = _rms(model.std(queries))
        error = _rms(misses) * min(typical / (_rms(deviations) or 1), 1) / (values.std() or 1)
        model = replace(model, band=band_factor(misses, deviations, runs))
    method = "Gaussian process" + " of the logarithm" * model.logarithmic
    return FittedResult(ResultSummary(name, method, float(error), low, high), model)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _active_axes(params: Floats, values: Floats, runs: Integers) -> Booleans:
    """All axes but the one, usually time, along which a result that belongs to a whole run is repeated."""
    first = np.unique(runs, return_index=True)[1][runs]
    return (params == params[first]).all(axis=0) | (values != values[first]).any()


def _held_out(
    params: Floats, values: Floats, runs: Integers, active: Booleans, logarithmic: bool, n_jobs: int | None
) -> Floats:
    """(2, P) each value's error and standard deviation, from a process that was fitted without its run."""
    outcome = np.empty((2, len(values)))

    def validate(out: Booleans) -> Floats:
        model = ScalarProcess.fit(params[~out], values[~out], active, logarithmic)
        return np.array([model(params[out]) - values[out], model.std(params[out])])

    masks = [runs % _FOLDS == fold for fold in range(min(runs.max() + 1, _FOLDS))]
    for mask, found in zip(masks, parallel_map(validate, masks, n_jobs, "Validating"), strict=True):
        outcome[:, mask] = found
    return outcome
