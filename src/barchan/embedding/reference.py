"""Learning a reference: a compact barycentre of the data that leaves none of it out of reach."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from barchan.geometry import Grid, Measure
from barchan.geometry.measure import merge
from barchan.geometry.quantise import quantise, resample
from barchan.runtime.errors import InputError
from barchan.spaces import Space
from barchan.spaces.barycenter import mean_log

# A reference need only be central, so a few steps on a sample of the data are enough.
_STEPS = 3
_SAMPLE_POINTS = 40_000
_FEWEST_SAMPLES = 16
_DEFAULT_POINTS = (64, 1024)
# The weight of the plain mean in an unbalanced reference, which so has mass wherever the data do.
_COVER = 0.05


def draw_sample(measures: list[Measure], rng: np.random.Generator) -> list[Measure]:
    """As many of the measures as it is worth learning a reference from."""
    cost = min(np.count_nonzero(measures[0].masses), _DEFAULT_POINTS[1]) + _DEFAULT_POINTS[0]
    chosen = rng.permutation(len(measures))[: max(_SAMPLE_POINTS // cost, _FEWEST_SAMPLES)]
    return [measures[index] for index in np.sort(chosen)]


def learn_reference(
    space: Space, sample: list[Measure], n_points: int | None, n_jobs: int | None, rng: np.random.Generator
) -> Measure:
    """A few steps towards the barycentre, from the plain mean."""
    grid = sample[0].domain
    full_size = n_points is None and space.solver_for(sample[0], sample[-1]) == "grid"
    if n_points is None:
        typical = np.median([np.count_nonzero(measure.masses) for measure in sample])
        n_points = int(np.clip(6 * typical, *_DEFAULT_POINTS))
    compact: Callable[[Measure], Measure]
    if isinstance(grid, Grid) and all(measure.is_field_on(grid) for measure in sample):
        compact = partial(resample, grid=grid, n_points=n_points)
        mean = Measure(grid.points, sum(map(space.masses, sample)) / len(sample), grid)
    else:
        compact = partial(quantise, n_points=n_points, rng=rng)
        mean = merge([measure.with_masses(space.masses(measure) / len(sample)) for measure in sample])
    if not mean.masses.any():
        raise InputError("The samples have no mass, so there is no reference to learn.")
    coarse = [compact(each) if np.count_nonzero(each.masses) > 4 * n_points else each for each in sample]
    shares = np.full(len(sample), 1 / len(sample))
    reference = mean = compact(mean)
    for _ in range(_STEPS):
        centre = space.exp(reference, mean_log(space, reference, coarse, shares, n_jobs)[1])
        if not space.balanced:
            centre = merge(
                [centre.with_masses((1 - _COVER) * centre.masses), mean.with_masses(_COVER * mean.masses)]
            )
        reference = compact(centre)
    return Measure.from_field(centre.to_field(), grid) if full_size else reference


def creation_sites(space: Space, reference: Measure, sample: list[Measure]) -> Measure:
    """For each reference point with mass, where the created mass that is nearest to it typically lies.

    A vector says how much mass is created near each point but not where, so `inverse_transform` puts it here.
    """
    sites = reference.select(np.flatnonzero(reference.masses))
    pool = merge([measure.select(np.flatnonzero(measure.masses)) for measure in sample])
    distances, owners = KDTree(sites.points).query(pool.points)
    created = np.where(distances >= space.kappa * np.pi / 2, pool.masses, 0.0)
    totals = np.bincount(owners, created, len(sites))[:, None]
    moments = np.zeros_like(sites.points)
    np.add.at(moments, owners, created[:, None] * (pool.points - sites.points[owners]))
    shifts = np.divide(moments, totals, out=moments, where=totals > 0)
    return Measure(sites.points + shifts, totals[:, 0] / len(sample), sites.domain, sites.footprints)
