"""The offline stage: from the user's study to a fitted field for each of its fields."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from barchan.geometry import Domain, Grid, Mesh
from barchan.runtime.arrays import Floats, Integers, round_to_24_bits
from barchan.runtime.errors import InputError
from barchan.storage import Deferred
from barchan.surrogate import inputs
from barchan.surrogate.constraints import without_totals
from barchan.surrogate.diagnosis import refuse_diverged, suspect_rows
from barchan.surrogate.expected_error import ExpectedError
from barchan.surrogate.fitted import FittedField, live_domain
from barchan.surrogate.held_out import HeldOut
from barchan.surrogate.methods import METHODS
from barchan.surrogate.parameters import (
    ParameterSpace,
    Params,
    find_runs,
    pair_of_runs,
    parameter_table,
    series_axis,
)
from barchan.surrogate.periodicity import with_detected_period
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.scales import choose_scales
from barchan.surrogate.selection import Trial, compete, error, plain_error, winner
from barchan.surrogate.snapshots import Snapshots, named_fields, norms
from barchan.surrogate.spacing import Support
from barchan.surrogate.summary import Summary
from barchan.surrogate.uncertainty import ErrorBars
from barchan.surrogate.validation import FITTED, Fold, Split, Validation

# A model keeps its own copy of a field of up to this many values, and shares a larger one with the user.
_COPIED_VALUES = 50_000_000

# From a validation and POD's trial on it: the final model, and the trial that won.
Chooser = Callable[[Validation, Trial], tuple[OnlineModel, Trial]]


class TrainingField(NamedTuple):
    """A field's `snapshots` on its `nodes` outside holes (None for all), and a whole snapshot's `shape`.

    They are the user's `rows`, and runs are series in the parameter called `time_name`.
    With `two_runs` there are too few series to hold one out.
    """

    name: str | None
    snapshots: Snapshots
    nodes: Integers | None
    shape: tuple[int, ...]
    rows: Integers
    time_name: str | None
    two_runs: bool


def prepare(
    domain: Domain, params: Params, fields: inputs.Fields
) -> tuple[ParameterSpace, Floats, list[TrainingField]]:
    """Check a study. Returns its parameter space, its distinct rows of parameters, and its fields."""
    if not isinstance(domain, Grid | Mesh):
        raise InputError(f"domain must be a Grid or a Mesh, not a {type(domain).__name__}.")
    names, table = parameter_table(params)
    inputs.check_size(*table.shape)
    stacks = {
        name: inputs.field_stack(values, name, domain, len(table))
        for name, values in named_fields(fields).items()
    }
    inputs.check_size(len(table), len(names), max(stack.size for stack in stacks.values()))
    flat = {name: stack.reshape(len(stack), len(domain.volumes), -1) for name, stack in stacks.items()}
    live = {name: inputs.live_nodes(values, name) for name, values in flat.items()}
    space = choose_scales(names, table, *flat.values())
    unit = round_to_24_bits(space.to_unit(table))
    rows = inputs.distinct_rows(unit, flat)
    inputs.check_size(len(rows), len(names))
    unit, varying = unit[rows], space.varying_names
    runs, axis = find_runs(unit, varying), series_axis(unit, varying)
    two_runs = pair_of_runs(unit, varying) is not None

    def field(name: str | None) -> TrainingField:
        values, nodes = flat[name], live[name]
        if nodes is not None:
            values = values[np.ix_(rows, nodes)]
        elif len(rows) < len(table) or values.size <= _COPIED_VALUES:
            values = values[rows]
        refuse_diverged(values, runs, rows, name)
        live_part = with_detected_period(live_domain(domain, nodes), values)
        snapshots = Snapshots(unit, values, live_part, runs, np.arange(len(rows)), time_axis=axis)
        time_name = None if axis is None else varying[axis]
        return TrainingField(name, snapshots, nodes, stacks[name].shape[1:], rows, time_name, two_runs)

    return replace(space, support=Support.of(unit, runs)), table[rows], list(map(field, stacks))


def _baseline(validation: Validation) -> Trial:
    # Between saved times, POD's candidates differ in how they interpolate. Otherwise it is in how they
    # extrapolate, which the error of typical queries hardly shows.
    criterion = plain_error if validation.snapshots.time_axis is None else error
    return winner(compete([METHODS["pod"]], validation), validation, criterion)


def fit_plain(
    snapshots: Snapshots, choose: Chooser, random_state: int | None, n_jobs: int | None
) -> tuple[OnlineModel, list[Fold], Snapshots]:
    """A model with no summary or error bars, its folds, and the sample that they are on."""
    validation = Validation(snapshots, random_state, n_jobs)
    model, trial = choose(validation, _baseline(validation))
    return model, trial.folds, validation.sample


def fit_field(
    field: TrainingField, choose: Chooser, random_state: int | None, n_jobs: int | None
) -> FittedField:
    """Validate POD, let `choose` fit the model, and calibrate its error bars on its folds."""
    validation, values = Validation(field.snapshots, random_state, n_jobs), field.snapshots.values
    baseline = _baseline(validation)
    model, trial = choose(validation, baseline)
    summary = Summary(
        field.name,
        values.shape[2],
        model.describe() + getattr(model, "kept", ""),
        validation_error=np.nan,
        pod_error=np.nan,
        low=float(values.min()),
        high=float(values.max()),
    )
    fitted = FittedField(
        summary,
        model,
        error_bars=None,
        hyperparameters=validation.hyperparameters.packed()[None],
        snapshots=Deferred(values),
        nodes=field.nodes,
        shape=field.shape,
        variation=float(validation.sizes.mean()),
        dtype=values.dtype.name,
    )
    if not trial.folds:
        return fitted
    bars = ErrorBars.calibrate(_final_fold(model, validation), trial, validation)
    pod = bars.expected if trial is baseline else ExpectedError.of(baseline.folds, validation)
    suspects = tuple(field.rows[suspect_rows(trial, validation)].tolist())
    summary = _with_errors(summary, bars.expected, pod, validation)
    summary = replace(summary, suspect_rows=suspects, two_runs=field.two_runs)
    if validation.spacing.axis is not None:
        summary = replace(summary, time_parameter=field.time_name)
    return replace(
        fitted, summary=summary, error_bars=bars, held_out=HeldOut.of(trial.folds, validation, bars)
    )


def _final_fold(model: OnlineModel, validation: Validation) -> Fold:
    """The final model, scored like a fold on some of the snapshots that it was fitted to."""
    rows = np.unique(np.concatenate([split.rows[split.kinds == FITTED] for split in validation.splits]))
    split = Split(validation.snapshots.rows, rows, np.full(len(rows), FITTED), np.zeros((len(rows), 2)))
    model, nodes = without_totals(model), validation.sample.nodes
    return validation.score(split, model if nodes is None else model.at(nodes))


def _with_errors(
    summary: Summary, ours: ExpectedError, pod: ExpectedError, validation: Validation
) -> Summary:
    values, volumes, sizes = validation.sample.values, validation.sample.domain.volumes, validation.sizes
    mean = values.mean(axis=0, dtype=np.float64)
    return replace(
        summary,
        validation_error=ours.mean(validation),
        pod_error=pod.mean(validation),
        relative_l2=ours.mean(validation) * float(np.mean(sizes / np.maximum(norms(values, volumes), sizes))),
        run_error=ours.mean(validation, times=False),
        time_error=ours.mean(validation, runs=False) if len(validation.spacing.times) > 2 else np.nan,
        mean_field_error=float(np.mean(norms((each - mean for each in values), volumes) / sizes)),
    )
