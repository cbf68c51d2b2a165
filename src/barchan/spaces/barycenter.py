"""Free-support barycentres: start from the data, then step along the mean logarithm."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from barchan.geometry import Measure
from barchan.geometry.collection import common_grid
from barchan.geometry.footprints import OFFSET
from barchan.geometry.quantise import quantise, resample, subdivide
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError
from barchan.runtime.parallel import parallel_map
from barchan.spaces.base import BaseSpace
from barchan.spaces.geodesic import Geodesic
from barchan.spaces.logarithm import within_cells
from barchan.spaces.tangent import Tangent, combine
from barchan.spaces.transport import solver_name

_FEWEST_DEFAULT_POINTS = 1000
# Images with no more pixels than this in use are a few dots, and are treated as clouds.
_MOST_DOTS = 16
# Partial sums: enough to keep every core busy.
_GROUPS = 64


class Step(NamedTuple):
    """Weighted sums of the costs and logarithms from one centre to several measures.

    `subpixel_log` is the logarithm with arcs that end inside pixels, which keeps a moved image smooth.
    """

    cost: float
    log: Tangent
    subpixel_log: Tangent
    solvers: frozenset[str]


def free_support_barycenter(
    space: BaseSpace,
    measures: list[Measure],
    shares: Floats,
    n_points: int | None,
    tol: float,
    max_iter: int,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> Measure:
    """`Space.barycenter` on checked arguments: the fixed-point iteration centre = exp(mean log)."""
    heaviest_first = [index for index in np.argsort(-shares, kind="stable") if shares[index] > 0]
    measures, shares = [measures[index] for index in heaviest_first], shares[heaviest_first]
    if n_points is None and len(measures) <= 2:
        path = Geodesic(space, measures[0], measures[-1])
        return replace(path(shares[1:].sum()), solver=path.transport.solver)
    largest = max(measures, key=lambda measure: measure.support_size)
    grid = common_grid(measures) if largest.support_size > _MOST_DOTS else None
    if grid is None:
        n_points = n_points or max(2 * largest.support_size, _FEWEST_DEFAULT_POINTS)
        centre = _running_mean(space, measures, shares, n_points)
        compact = partial(quantise, n_points=n_points, rng=rng)
    elif n_points:
        centre, compact = largest, partial(resample, grid=grid, n_points=n_points)
    else:
        # Particles that start each step on a lattice make an even picture, where free ones clump.
        centre, compact = largest, partial(subdivide, grid=grid, size=largest.support_size)
    least = np.inf
    for _ in range(max_iter):
        start = compact(centre)
        step = mean_log(space, start, measures, shares, n_jobs)
        if step.cost < least:
            best = start, step
        motion = step.log if grid is None else step.subpixel_log
        # A step lowers the cost by at least its squared norm.
        if min(least - step.cost, space.inner(start, motion, motion)) <= tol * step.cost:
            break
        centre, least = space.exp(start, motion), step.cost
    else:
        raise ConvergenceError(
            f"The barycentre was still moving after {max_iter} steps. Raise max_iter or tol."
        )
    centre = _last_step(space, *best)
    return replace(quantise(centre, n_points, rng) if n_points else centre, solver=solver_name(step.solvers))


def mean_log(
    space: BaseSpace, centre: Measure, measures: list[Measure], shares: Floats, n_jobs: int | None
) -> Step:
    """The weighted means of the squared distances and of the logarithms from `centre`."""
    # Summing by groups bounds the memory, and in an order that does not depend on `n_jobs`.
    groups = [(measures[first::_GROUPS], shares[first::_GROUPS]) for first in range(len(shares[:_GROUPS]))]
    sums = parallel_map(partial(_group_sum, space, centre), groups, n_jobs, "Barycentre")
    return _sum(sums, np.ones(len(sums)))


def _group_sum(space: BaseSpace, centre: Measure, group: tuple[list[Measure], Floats]) -> Step:
    steps = []
    for measure in group[0]:
        result = space.transport(centre, measure)
        log = subpixel_log = space.tangent_of(centre, measure, result.solution)
        if centre.has_extent and measure.has_extent:
            subpixel_log = space.tangent_of(
                centre, *within_cells(centre, measure, result.solution, space.periods(centre.ndim))
            )
        steps.append(Step(result.cost, log, subpixel_log, frozenset([result.solver])))
    return _sum(steps, group[1])


def _sum(steps: list[Step], factors: Floats) -> Step:
    costs, logs, subpixel_log, solvers = zip(*steps, strict=True)
    return Step(
        float(factors @ costs),
        combine(logs, factors),
        combine(subpixel_log, factors),
        frozenset().union(*solvers),
    )


def _last_step(space: BaseSpace, start: Measure, step: Step) -> Measure:
    """Move the points by the exact logarithm, and their footprints by the subpixel one."""
    centre, picture = space.exp(start, step.log), space.exp(start, step.subpixel_log)
    if picture.footprints is None:
        return centre
    footprints = picture.footprints.copy()
    footprints[:, OFFSET] += space.offsets(centre.points, picture.points)
    return Measure(centre.points, picture.masses, picture.domain, footprints)


def _running_mean(space: BaseSpace, measures: list[Measure], shares: Floats, n_points: int) -> Measure:
    """A mean along geodesics, which splits points where they must split. On a line it is exact."""
    centre, weight = measures[0], shares[0]
    # A blurred plan joins every pair of points, so its geodesics have too many.
    for measure, share in zip(measures[1:], shares[1:], strict=True) if not space.blur else ():
        if centre.support_size + measure.support_size - 1 <= n_points:
            weight += share
            centre = Geodesic(space, centre, measure)(share / weight)
    return centre
