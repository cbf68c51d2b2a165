"""Comparing a fitted field with snapshots that it has not seen."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.inputs import field_stack, live_nodes
from barchan.surrogate.snapshots import feature_nodes, relative_errors


def true_values(field: FittedField, given: ArrayLike, domain: Domain, count: int) -> Floats:
    """The user's `count` snapshots of `field` as (count, n, C)."""
    name = field.summary.name
    stack = field_stack(given, name, domain, count)
    if stack.shape[1:] != field.shape:
        raise InputError(f"A snapshot has shape {stack.shape[1:]}, but the model's have {field.shape}.")
    true = field.flatten(stack)
    if live_nodes(true, name) is not None:
        raise InputError(f"{name or 'fields'} is NaN at nodes where the training snapshots were not.")
    return true


def errors(
    field: FittedField, params: Floats, true: Floats, domain: Domain, metric: str, n_jobs: int | None
) -> Floats:
    """The error (M,) of each prediction, on the `domain` without its holes."""
    if metric == "l2":
        return relative_errors(field.model(params), true, domain.volumes)
    if metric != "wasserstein":
        raise InputError(f"metric must be 'l2' or 'wasserstein', not {metric!r}.")
    from barchan.surrogate.wasserstein_error import wasserstein_errors

    return wasserstein_errors(field.model(params), true, field.training_values, domain, n_jobs)


def coverage(field: FittedField, params: Floats, true: Floats, level: float) -> float:
    """The share of true values in the band of nominal `level`, where the feature is."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level}.")
    mean = field.model(params)
    covered = abs(mean - true) <= ndtri((1 + level) / 2) * field.std(params, mean)
    return float(covered[np.array([feature_nodes(snapshot) for snapshot in true])].mean())
