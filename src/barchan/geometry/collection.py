"""Collections of measures: making one from what users pass, and what its members have in common."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.domain import Domain
from barchan.geometry.grid import Grid
from barchan.geometry.measure import Measure, checked_masses, merge, on_nodes
from barchan.geometry.signed import Sample, SignedMeasure
from barchan.runtime.arrays import Floats, finite_array, unmasked
from barchan.runtime.errors import InputError

Samples: TypeAlias = Sequence[Sample] | ArrayLike
"""A list of Measures, or a stack of images, volumes or signals."""


def as_samples(samples: Any, name: str) -> Any:
    """A list of Measures of one dimension, or else an array (or a table, left as it is) of fields."""
    if isinstance(samples, Sample):
        raise InputError(f"{name} must be a collection. Put a single Measure in a list.")
    samples = unmasked(samples, 0)
    if getattr(samples, "ndim", 1) > 1:
        return samples
    if not isinstance(samples, Iterable):
        return np.asarray(samples)
    samples = list(samples)
    if not any(isinstance(sample, Sample) for sample in samples):
        if len({np.shape(sample) for sample in samples}) > 1:
            raise InputError(
                f"The arrays in {name} differ in shape. Wrap each in Measure(points, masses) if it is a "
                "point cloud, or in Measure.from_field if it is an image."
            )
        return np.asarray(samples)
    for index, sample in enumerate(samples):
        if not isinstance(sample, Sample):
            raise InputError(f"{name}[{index}] is a {type(sample).__name__}. Make every sample a Measure.")
        if sample.ndim != samples[0].ndim:
            raise InputError(
                f"{name}[{index}] is in {sample.ndim}-D, but {name}[0] is in {samples[0].ndim}-D."
            )
    return samples


def as_measures(samples: Samples, domain: Domain | None = None, name: str = "measures") -> list[Measure]:
    """Measures of one dimension, from measures or from fields, stacked or flat, on `domain` or pixels."""
    samples = as_samples(samples, name)
    if isinstance(samples, list):
        if is_signed(samples):
            raise InputError(f"{name} has negative values. Only distances and embeddings take those.")
        return samples
    stack = np.asarray(samples)
    # Checked as it is, since a float64 copy of a stack of 8-bit images is eight times their size.
    if stack.dtype.kind not in "buif" or not 0 <= stack.min(initial=0) <= stack.max(initial=0) < np.inf:
        stack = checked_masses(stack, name)
    if stack.ndim < 2 or not len(stack):
        raise InputError(f"{name} must hold at least one Measure or image, but has shape {stack.shape}.")
    shape = stack.shape[1:]
    if domain is None:
        if len(shape) > 1 and shape[-1] <= 4 < shape[-2]:
            raise InputError(
                f"{name} has shape {stack.shape}, like point clouds or colour images. Wrap each cloud in a "
                "Measure, or convert colour to grey. If the fields really are that thin, give their grid."
            )
        domain = Grid.of_pixels(shape)
    if shape not in (domain.shape, domain.volumes.shape):
        raise InputError(f"The samples in {name} have shape {shape}, but the grid has shape {domain.shape}.")
    return [on_nodes(domain, field.ravel() * domain.volumes) for field in stack]


def is_signed(samples: Any) -> bool:
    """Whether what `as_samples` returned has a SignedMeasure or a negative value."""
    if isinstance(samples, list):
        return any(isinstance(sample, SignedMeasure) for sample in samples)
    stack = np.asarray(samples)
    return stack.dtype.kind in "if" and bool(stack.min(initial=0) < 0)


def as_signed(samples: Samples, domain: Domain | None = None, name: str = "measures") -> list[SignedMeasure]:
    """As `as_measures`, for samples that may have negative values."""
    checked = as_samples(samples, name)
    if isinstance(checked, list):
        return [
            each
            if isinstance(each, SignedMeasure)
            else SignedMeasure(each, each.with_masses(0 * each.masses))
            for each in checked
        ]
    stack = finite_array(checked, name)
    positives = as_measures(np.maximum(stack, 0), domain, name)
    return list(map(SignedMeasure, positives, as_measures(np.maximum(-stack, 0), positives[0].domain, name)))


def as_signed_or_not(samples: Samples, domain: Domain | None = None, name: str = "measures") -> list[Sample]:
    """SignedMeasures if any sample has negative values, and otherwise Measures."""
    checked = as_samples(samples, name)
    return list((as_signed if is_signed(checked) else as_measures)(checked, domain, name))


def common_grid(measures: list[Measure]) -> Grid | None:
    """The grid on which all the measures are fields, if there is one."""
    grid = measures[0].domain
    return grid if isinstance(grid, Grid) and all(each.is_field_on(grid) for each in measures) else None


def linear_mean(measures: list[Measure], shares: Floats | None = None) -> Measure:
    """The plain mean, in which nothing moves: a field if the measures are, else all their particles."""
    shares = np.full(len(measures), 1 / len(measures)) if shares is None else shares
    first, weighted = measures[0], zip(shares, measures, strict=True)
    if all(each.is_field_on(first.domain) for each in measures):
        return first.with_masses(sum(share * each.masses for share, each in weighted))
    return merge([each.with_masses(share * each.masses).support() for share, each in weighted])
