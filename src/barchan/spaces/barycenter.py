"""Free-support barycentres: start along geodesics, then step along the mean logarithm."""

from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Measure
from barchan.geometry.quantise import quantise
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError
from barchan.runtime.parallel import parallel_map
from barchan.spaces.checks import check_count, checked_weights
from barchan.spaces.tangent import Tangent

if TYPE_CHECKING:
    from barchan.spaces.space import Space

_FEWEST_DEFAULT_POINTS = 1000


def free_support_barycenter(
    space: "Space",
    measures: list[Measure],
    weights: ArrayLike | None,
    n_points: int | None,
    tol: float,
    max_iter: int,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> Measure:
    """The work of `Space.barycenter`."""
    shares = checked_weights(weights, len(measures))
    heaviest_first = [index for index in np.argsort(-shares, kind="stable") if shares[index] > 0]
    measures, shares = [measures[index] for index in heaviest_first], shares[heaviest_first]
    on_grid = n_points is None and space.solver_for(measures[0], measures[-1]) == "grid"
    if n_points is None:
        if len(measures) <= 2:
            return space.geodesic(measures[0], measures[-1])(shares[1:].sum())
        n_points = max(2 * max(map(_support_size, measures)), _FEWEST_DEFAULT_POINTS)
    check_count(n_points, "n_points")
    check_count(max_iter, "max_iter")
    centre = (
        measures[0] if on_grid else quantise(_first_guess(space, measures, shares, n_points), n_points, rng)
    )
    best, least = centre, np.inf
    for _ in range(max_iter):
        objective, step = mean_log(space, centre, measures, shares, n_jobs)
        if objective >= (1 - tol) * least:
            return centre if objective < least else best
        best, least = centre, objective
        centre = space.exp(centre, step)
        # The grid solver takes only fields, and created mass adds points.
        centre = (
            Measure.from_field(centre.to_field(), centre.domain)
            if on_grid
            else quantise(centre, n_points, rng)
        )
    raise ConvergenceError(f"The barycentre was still moving after {max_iter} steps. Raise max_iter or tol.")


def mean_log(
    space: "Space", centre: Measure, measures: list[Measure], shares: Floats, n_jobs: int | None
) -> tuple[float, Tangent]:
    """The weighted means of the squared distances and of the logarithms from `centre`."""
    costs, tangents = zip(
        *parallel_map(partial(_cost_and_log, space, centre), measures, n_jobs, "Barycentre"), strict=True
    )
    return float(shares @ costs), reduce(add, map(Tangent.__mul__, tangents, shares))


def _cost_and_log(space: "Space", centre: Measure, measure: Measure) -> tuple[float, Tangent]:
    result = space.transport(centre, measure)
    return result.cost, space.tangent_of(centre, measure, result.solution)


def _first_guess(space: "Space", measures: list[Measure], shares: Floats, n_points: int) -> Measure:
    """A running mean along geodesics, which splits points where they must split. On a line it is exact."""
    centre, weight = measures[0], shares[0]
    # A blurred plan joins every pair of points, so its geodesics have too many.
    for measure, share in zip(measures[1:], shares[1:], strict=True) if not space.blur else ():
        if _support_size(centre) + _support_size(measure) - 1 <= n_points:
            weight += share
            centre = space.geodesic(centre, measure)(share / weight)
    return centre.with_masses(space.masses(centre))


def _support_size(measure: Measure) -> int:
    return int(np.count_nonzero(measure.masses))
