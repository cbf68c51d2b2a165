"""The offline stage: from the user's study to a fitted field for each of its fields."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from barchan.geometry import Domain, Grid, Mesh
from barchan.runtime.arrays import Floats, Integers, round_to_24_bits
from barchan.runtime.errors import InputError
from barchan.storage import Deferred
from barchan.surrogate import inputs
from barchan.surrogate.fitted import FittedField, Summary, live_domain
from barchan.surrogate.gaussian_process import Hyperparameters
from barchan.surrogate.held_out import HeldOut
from barchan.surrogate.methods import METHODS
from barchan.surrogate.parameters import ParameterSpace, Params, find_runs, parameter_table
from barchan.surrogate.periodicity import with_detected_period
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.scales import choose_scales
from barchan.surrogate.selection import Trial, select
from barchan.surrogate.snapshots import Snapshots, named_fields
from barchan.surrogate.uncertainty import ErrorBars
from barchan.surrogate.validation import Fold, Validation

# A model keeps its own copy of a field of up to this many values, and shares a larger one with the user.
_COPIED_VALUES = 50_000_000

# From a validation and POD's trial on it: the final model, and its folds.
Chooser = Callable[[Validation, Trial], tuple[OnlineModel, list[Fold]]]


class TrainingField(NamedTuple):
    """A field's `snapshots` on its `nodes` outside holes (None for all), and a whole snapshot's `shape`."""

    name: str | None
    snapshots: Snapshots
    nodes: Integers | None
    shape: tuple[int, ...]


def prepare(
    domain: Domain, params: Params, fields: inputs.Fields
) -> tuple[ParameterSpace, Floats, Iterator[TrainingField]]:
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
    space = choose_scales(names, table, next(iter(flat.values())))
    unit = round_to_24_bits(space.to_unit(table))
    rows = inputs.distinct_rows(unit, flat)
    inputs.check_size(len(rows), len(names))
    runs = find_runs(unit[rows])

    def field(name: str | None) -> TrainingField:
        values, nodes = flat[name], live[name]
        if nodes is not None:
            values = values[np.ix_(rows, nodes)]
        elif len(rows) < len(table) or values.size <= _COPIED_VALUES:
            values = values[rows]
        live_part = with_detected_period(live_domain(domain, nodes), values)
        snapshots = Snapshots(unit[rows], values, live_part, runs, np.arange(len(rows)))
        return TrainingField(name, snapshots, nodes, stacks[name].shape[1:])

    return space, table[rows], map(field, stacks)


def _baseline(validation: Validation) -> Trial:
    baseline = select([METHODS["pod"]], validation)
    assert baseline is not None
    return baseline


def fit_plain(
    snapshots: Snapshots, choose: Chooser, random_state: int | None, n_jobs: int | None
) -> tuple[OnlineModel, list[Fold], Snapshots]:
    """A model with no summary or error bars, its folds, and the sample that they are on."""
    validation = Validation(snapshots, random_state, n_jobs)
    return *choose(validation, _baseline(validation)), validation.sample


def fit_field(
    field: TrainingField, choose: Chooser, random_state: int | None, n_jobs: int | None
) -> FittedField:
    """Validate POD, let `choose` fit the model, and calibrate its error bars on its folds."""
    validation, values = Validation(field.snapshots, random_state, n_jobs), field.snapshots.values
    baseline = _baseline(validation)
    model, folds = choose(validation, baseline)
    errors = validation.relative_l2(folds), validation.relative_l2(baseline.folds)
    summary = Summary(
        field.name, values.shape[2], model.describe(), *errors, float(values.min()), float(values.max())
    )
    hyperparameters = getattr(model, "hyperparameters", None)
    if hyperparameters is None:
        hyperparameters = Hyperparameters.isotropic(field.snapshots.params.shape[1]).packed()[None]
    error_bars = ErrorBars.calibrate(folds, validation.sample, hyperparameters) if folds else None

    def fold_std(fold: Fold, params: Floats) -> Floats:
        assert error_bars
        bars = replace(error_bars, training=validation.sample.params[~fold.held_out])
        return bars(fold.model, params, fold.model(params))

    held_out = HeldOut.of(folds, validation.sample, fold_std) if folds else None
    return FittedField(
        summary, model, error_bars, hyperparameters, Deferred(values), field.nodes, field.shape, held_out
    )
