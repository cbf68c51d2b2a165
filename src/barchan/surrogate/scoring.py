"""Comparing a fitted field with snapshots that it has not seen."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.inputs import field_stack, live_nodes
from barchan.surrogate.snapshots import feature_nodes, norms, relative_errors, variations
from barchan.surrogate.uncertainty import normal_quantile


class Case(NamedTuple):
    """Predicted and true snapshots (M, n, C) on nodes of these `volumes` (n,). `std` takes a level."""

    mean: Floats
    std: Callable[[float], Floats]
    true: Floats
    volumes: Floats

    @classmethod
    def on_domain(cls, field: FittedField, params: Floats, true: Floats, domain: Domain) -> "Case":
        """For `true_values` on the `domain` without its holes."""
        mean = field.model(params)
        return cls(mean, partial(field.std, params, mean), true, domain.volumes)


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


def errors(cases: Iterable[Case]) -> Floats:
    """The relative L2 error of each snapshot."""
    return np.concatenate([relative_errors(case.mean, case.true, case.volumes) for case in cases])


def variation_errors(cases: Iterable[Case], usual: float | None) -> Floats:
    """The L2 error of each snapshot over its variation, as `variations` finds that from the `usual` one."""
    return np.concatenate(
        [
            norms(case.mean - case.true, case.volumes) / variations(case.true, case.volumes, usual)
            for case in cases
        ]
    )


def coverage(cases: Iterable[Case], level: float) -> float:
    """The share of true values in the band of nominal `level`, where the feature is."""
    covered = []
    for case in cases:
        inside = abs(case.mean - case.true) <= case.std(level) * normal_quantile(level)
        covered.append(inside[np.array([feature_nodes(snapshot) for snapshot in case.true])])
    return float(np.concatenate(covered).mean())
