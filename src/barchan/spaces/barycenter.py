"""Free-support barycentres: start from the data, then step along the mean logarithm."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from barchan.geometry import Measure
from barchan.geometry.collection import common_grid
from barchan.geometry.quantise import quantise, rasterise, resample
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError
from barchan.runtime.parallel import parallel_map
from barchan.spaces.tangent import Tangent, combine

if TYPE_CHECKING:
    from barchan.spaces.space import Space

_FEWEST_DEFAULT_POINTS = 1000


def free_support_barycenter(
    space: "Space",
    measures: list[Measure],
    shares: Floats,
    n_points: int | None,
    tol: float,
    max_iter: int,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> Measure:
    """The work of `Space.barycenter`, on checked arguments."""
    heaviest_first = [index for index in np.argsort(-shares, kind="stable") if shares[index] > 0]
    measures, shares = [measures[index] for index in heaviest_first], shares[heaviest_first]
    if n_points is None and len(measures) <= 2:
        return space.geodesic(measures[0], measures[-1])(shares[1:].sum())
    sizes, grid = [measure.support_size for measure in measures], common_grid(measures)
    budget = n_points or max(2 * max(sizes), _FEWEST_DEFAULT_POINTS)
    compact: Callable[[Measure], Measure] = partial(quantise, n_points=budget, rng=rng)
    if grid is None or sum(sizes) <= (n_points or _FEWEST_DEFAULT_POINTS):
        centre = _running_mean(space, measures, shares, budget)
    else:
        # Particles that start each step on a lattice make an even picture, where free ones clump.
        compact = (
            partial(resample, grid=grid, n_points=n_points) if n_points else partial(rasterise, grid=grid)
        )
        centre = measures[int(np.argmax(sizes))]
    least = np.inf
    for _ in range(max_iter):
        start = compact(centre)
        objective, step = mean_log(space, start, measures, shares, n_jobs)
        if objective < least:
            centre = space.exp(start, step)
        # A step gains at least its squared length.
        if min(least - objective, space.inner(start, step, step)) <= tol * objective:
            return quantise(centre, budget, rng) if n_points or grid is None else centre
        least = objective
    raise ConvergenceError(f"The barycentre was still moving after {max_iter} steps. Raise max_iter or tol.")


def mean_log(
    space: "Space", centre: Measure, measures: list[Measure], shares: Floats, n_jobs: int | None
) -> tuple[float, Tangent]:
    """The weighted means of the squared distances and of the logarithms from `centre`."""
    costs, tangents = zip(
        *parallel_map(partial(_cost_and_log, space, centre), measures, n_jobs, "Barycentre"), strict=True
    )
    return float(shares @ costs), combine(tangents, shares)


def _cost_and_log(space: "Space", centre: Measure, measure: Measure) -> tuple[float, Tangent]:
    result = space.transport(centre, measure)
    return result.cost, space.tangent_of(centre, measure, result.solution)


def _running_mean(space: "Space", measures: list[Measure], shares: Floats, n_points: int) -> Measure:
    """A mean along geodesics, which splits points where they must split. On a line it is exact."""
    centre, weight = measures[0], shares[0]
    # A blurred plan joins every pair of points, so its geodesics have too many.
    for measure, share in zip(measures[1:], shares[1:], strict=True) if not space.blur else ():
        if centre.support_size + measure.support_size - 1 <= n_points:
            weight += share
            centre = space.geodesic(centre, measure)(share / weight)
    return centre
