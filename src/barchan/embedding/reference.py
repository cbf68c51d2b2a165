"""Learning a reference: a compact barycentre that has mass near all of the data."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter

from barchan.geometry import Grid, Measure
from barchan.geometry.collection import common_grid, linear_mean
from barchan.geometry.pooling import pooled
from barchan.geometry.quantise import coarsen, nearest, quantise, rasterise, resample, subdivide, trimmed
from barchan.runtime.errors import InputError
from barchan.spaces import Space
from barchan.spaces.barycenter import mean_log

# A reference need only be central, so a few steps on a sample of the data, made small, are enough.
_STEPS = 3
_SAMPLE_POINTS = 40_000
_FEWEST_SAMPLES = 16
_FEWEST_POINTS, _MANY_POINTS = 64, 1024
_POINTS_PER_SAMPLE_POINT = 6
# The weight of the plain mean in an unbalanced reference, which so has mass wherever the data do.
_MEAN_WEIGHT = 0.05


def draw_sample(measures: list[Measure], rng: np.random.Generator) -> list[Measure]:
    """As many of the measures as it is worth learning a reference from."""
    cost = min(measures[0].support_size, _MANY_POINTS) + _FEWEST_POINTS
    chosen = rng.permutation(len(measures))[: max(_SAMPLE_POINTS // cost, _FEWEST_SAMPLES)]
    return [measures[index] for index in np.sort(chosen)]


def learn_reference(
    space: Space,
    sample: list[Measure],
    n_points: int | None,
    subpixel: bool,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> Measure:
    """A few steps towards the barycentre, from the plain mean. Images keep their resolution by default."""
    if not any(measure.total for measure in sample):
        raise InputError("The samples have no mass, so there is no reference to learn.")
    typical = float(np.median([measure.support_size for measure in sample]))
    budget = n_points or int(np.clip(_POINTS_PER_SAMPLE_POINT * typical, _FEWEST_POINTS, _MANY_POINTS))
    if (grid := common_grid(sample)) is None:
        compact = partial(quantise, n_points=budget, rng=rng)
        sample = [compact(each) if each.support_size > 4 * budget else each for each in sample]
        mean = compact(_mean(space, sample))
        return compact(_barycenter_steps(space, sample, mean, compact, n_jobs))
    centre = _centre_of_fields(space, sample, grid, typical, min(budget, _MANY_POINTS), n_jobs)
    if n_points is None and subpixel and typical > _MANY_POINTS / _POINTS_PER_SAMPLE_POINT:
        return trimmed(subdivide(centre, grid, typical))
    if n_points is None and typical > _MANY_POINTS / 2:
        return trimmed(rasterise(centre, grid))
    return resample(centre, grid, budget)


def _centre_of_fields(
    space: Space, sample: list[Measure], grid: Grid, typical: float, n_points: int, n_jobs: int | None
) -> Measure:
    mean, block = _mean(space, sample), int(np.ceil((typical / _MANY_POINTS) ** (1 / grid.n_long_axes)))
    compact = partial(resample, grid=grid, n_points=n_points)
    if block <= 1:
        return _barycenter_steps(space, sample, mean, compact, n_jobs)
    step = min(np.ptp(axis) / (len(axis) - 1) for axis in grid.axes if len(axis) > 1)
    if space.kappa < block * step:  # hardly any mass would move from one block to the next
        return mean
    coarse = _barycenter_steps(space, coarsen(sample, grid, block), mean, compact, n_jobs).to_field(grid)
    return Measure.from_field(gaussian_filter(coarse, block / 2, truncate=2), grid)


def _mean(space: Space, sample: list[Measure]) -> Measure:
    return linear_mean([measure.with_masses(space.masses(measure)) for measure in sample])


def _barycenter_steps(
    space: Space,
    sample: list[Measure],
    mean: Measure,
    compact: Callable[[Measure], Measure],
    n_jobs: int | None,
) -> Measure:
    centre, shares = mean, np.full(len(sample), 1 / len(sample))
    for _ in range(_STEPS):
        start = compact(centre)
        centre = space.exp(start, mean_log(space, start, sample, shares, n_jobs).subpixel_log)
        if not space.balanced:
            centre = linear_mean([centre, mean], np.array([1 - _MEAN_WEIGHT, _MEAN_WEIGHT]))
    return centre


def creation_sites(space: Space, reference: Measure, sample: list[Measure]) -> Measure:
    """For each reference point with mass, where the created mass that is nearest to it typically lies.

    A vector says how much mass is created near each point but not where, so `inverse_transform` puts it here.
    """
    sites, pool = reference.support(), linear_mean(sample).support()
    owners = nearest(sites.points, pool.points, space.periods(pool.ndim))
    offsets = space.offsets(sites.points[owners], pool.points)
    created = np.where(np.linalg.norm(offsets, axis=1) >= space.kappa * np.pi / 2, pool.masses, 0.0)
    totals, shifts = pooled(owners, created, offsets, len(sites))
    return Measure(sites.points + shifts, totals, sites.domain, sites.footprints)
