"""The error estimator of Torregrosa et al. (2022), section 5.1, for any surrogate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import euclidean_distances

from barchan.geometry import Domain
from barchan.geometry.pooling import barycentric_projection
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map
from barchan.solvers.kdtree import kd_order
from barchan.solvers.simplex import solve_balanced
from barchan.surrogate.matched.normalization import background, negative_snapshots

# Dropping this share of the mass moves a squared distance by at most this share of the squared diameter.
_NEGLIGIBLE_MASS = 1e-9
_MOST_POINTS = 20_000
_PIVOT_POINTS = 1_000
_MOST_PAIRS = 24


class _Cloud(NamedTuple):
    points: Floats
    masses: Floats


def wasserstein_errors(
    predicted: ArrayLike, true: ArrayLike, training: ArrayLike, domain: Domain, n_jobs: int | None = -1
) -> Floats:
    """The W2 distance between each prediction and its truth, over the largest between training snapshots.

    Neither distance is squared. Fields are scaled to unit mass, after any level that all training
    values exceed is taken off and undershoots are clipped. If the training fields are signed or are
    vectors, magnitudes are compared. Where a pair has mass on more than 20,000 nodes, neighbouring
    nodes are merged at their centre of mass.

    Parameters
    ----------
    predicted, true : array of shape (M, *domain.shape[, components])
    training : array of shape (P, *domain.shape[, components])
    domain : Grid or Mesh
    n_jobs : int

    Returns
    -------
    array of shape (M,)
        Fractions. NaN where a field has no mass, or if all training snapshots have one shape.

    Examples
    --------
    >>> from barchan.surrogate.wasserstein_error import wasserstein_errors
    >>> spikes = np.eye(5)
    >>> wasserstein_errors(spikes[[1]], spikes[[2]], training=spikes[[0, 4]], domain=bc.Grid(range(5)))
    array([0.25])
    """
    ours, theirs, known = (_stack(fields, domain) for fields in (predicted, true, training))
    if ours.shape != theirs.shape or ours.shape[2] != known.shape[2]:
        raise InputError("Give one prediction for each true field, with the training fields' components.")
    level, signed = background(known), known.shape[2] > 1 or bool(negative_snapshots(known[..., 0]))
    order = kd_order(domain.points)
    points = domain.points[order]

    def masses(field: Floats) -> Floats:
        density = np.linalg.norm(field, axis=1) if signed else np.maximum(field[:, 0] - level, 0)
        return (density * domain.volumes)[order] / (density @ domain.volumes or 1)

    def cost(index: int) -> float:
        return _cost(points, masses(ours[index]), masses(theirs[index]))

    filled = [field for field in known if masses(field).any()]
    largest = _largest_cost(points, lambda index: masses(filled[index]), len(filled), n_jobs)
    if largest <= _NEGLIGIBLE_MASS * np.square(np.ptp(points, axis=0)).sum():
        return np.full(len(ours), np.nan)
    return np.sqrt(np.maximum(parallel_map(cost, range(len(ours)), n_jobs, "Measuring W2"), 0) / largest)


def _stack(fields: ArrayLike, domain: Domain) -> Floats:
    stack, nodes = np.asarray(fields), len(domain.volumes)
    if stack.shape[1 : 1 + len(domain.shape)] != domain.shape and stack.shape[1:2] != (nodes,):
        raise InputError(
            f"Give stacks of fields of shape {domain.shape}, not an array of shape {stack.shape}."
        )
    if not all(np.isfinite(field).all() for field in stack):
        raise InputError("A field is NaN or infinite somewhere. Leave such nodes out of the domain.")
    return stack.reshape(len(stack), nodes, -1)


def _heavy(masses: Floats) -> Integers:
    return np.flatnonzero(masses > _NEGLIGIBLE_MASS * masses.sum() / len(masses))


def _clouds(points: Floats, shapes: list[Floats], limit: int) -> list[_Cloud]:
    """Masses on points in k-d order, as clouds on the same cells, of which at most `limit` hold mass."""
    size, cells = 1, np.sum(shapes, axis=0)
    while len(_heavy(cells)) > limit:
        size, cells = 2 * size, np.add.reduceat(cells, np.arange(0, len(cells), 2))
    starts, clouds = np.arange(0, len(points), size), []
    for masses in shapes:
        totals, moments = np.add.reduceat(masses, starts), np.add.reduceat(masses[:, None] * points, starts)
        kept = _heavy(totals)
        centers = moments[kept] / totals[kept, None] if size > 1 else points[kept]
        clouds.append(_Cloud(centers, totals[kept] / totals[kept].sum()))
    return clouds


def _cost(points: Floats, first: Floats, second: Floats) -> float:
    if not (first.any() and second.any()):
        return np.nan
    source, target = _clouds(points, [first, second], _MOST_POINTS)
    return solve_balanced(*source, *target).cost


def _largest_cost(points: Floats, shape: Callable[[int], Floats], count: int, n_jobs: int | None) -> float:
    """The largest squared distance between `count` shapes, without solving every pair.

    Coupling two shapes through a third bounds their distance from above. Pairs are solved, likeliest
    first, until the bounds rule out the rest. If 24 do not settle it, many pairs are about as far apart,
    and a result that is a little low can only overstate the errors.
    """
    if count < 2:
        return 0.0
    (pivot,) = _clouds(points, [shape(count // 2)], _PIVOT_POINTS)

    def embed(index: int) -> tuple[Floats, float]:
        return _images(pivot, *_clouds(points, [shape(index)], _MOST_POINTS))

    vectors, scatters = zip(*parallel_map(embed, range(count), n_jobs, "Bounding W2"), strict=True)
    estimates = euclidean_distances(vectors - np.mean(vectors, axis=0), squared=True)
    bounds, largest = np.triu(estimates + np.add.outer(scatters, scatters), 1), 0.0
    for _ in range(_MOST_PAIRS):
        if bounds.max() <= largest:
            break
        first, second = divmod(int(np.where(bounds > largest, estimates, -1).argmax()), count)
        largest, bounds[first, second] = max(largest, _cost(points, shape(first), shape(second))), 0
    return largest


def _images(pivot: _Cloud, cloud: _Cloud) -> tuple[Floats, float]:
    """Where each point of the pivot goes on average, weighted by its mass, and the variance around that."""
    plan = solve_balanced(*pivot, *cloud)
    means = barycentric_projection(plan, cloud.points)
    scatter = plan.flows @ np.square(cloud.points[plan.columns] - means[plan.rows]).sum(axis=1)
    return (means * np.sqrt(pivot.masses[:, None])).ravel(), scatter
