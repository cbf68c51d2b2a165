"""The error estimator of Torregrosa et al. (2022), section 5.1, for any surrogate."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats
from barchan.runtime.parallel import parallel_map
from barchan.solvers.simplex import solve_balanced
from barchan.solvers.solution import Solution
from barchan.surrogate.matched.normalization import background, negative_snapshots

# Dropping this share of the mass moves a squared distance by at most this share of the squared diameter.
_NEGLIGIBLE_MASS = 1e-9


class _Cloud(NamedTuple):
    points: Floats
    masses: Floats


def wasserstein_errors(
    predicted: Floats, true: Floats, training: Floats, domain: Domain, n_jobs: int | None = -1
) -> Floats:
    """The W2 distance between each prediction and its truth, over the largest between training snapshots.

    Neither distance is squared. Fields are scaled to unit mass, after any level that all training
    values exceed is taken off and undershoots are clipped. If the training fields are signed or are
    vectors, magnitudes are compared.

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
    predicted, true, training = (
        np.reshape(fields, (len(fields), len(domain.volumes), -1)) for fields in (predicted, true, training)
    )
    level = background(training)
    signed = training.shape[2] > 1 or bool(negative_snapshots(training[..., 0]))

    def cloud(field: Floats) -> _Cloud:
        density = np.linalg.norm(field, axis=1) if signed else np.maximum(field[:, 0] - level, 0)
        return _trimmed(domain.points, density * domain.volumes)

    def distance(index: int) -> float:
        ours, theirs = cloud(predicted[index]), cloud(true[index])
        return _solve(ours, theirs).cost if len(ours.masses) and len(theirs.masses) else np.nan

    largest = _largest_cost([each for each in map(cloud, training) if len(each.masses)], n_jobs)
    costs = parallel_map(distance, range(len(true)), n_jobs, "Measuring W2")
    alike = largest <= _NEGLIGIBLE_MASS * np.square(np.ptp(domain.points, axis=0)).sum()
    return np.sqrt(np.maximum(costs, 0) / (np.nan if alike else largest))


def _trimmed(points: Floats, masses: Floats) -> _Cloud:
    order = np.argsort(masses)
    kept = np.sort(order[np.cumsum(masses[order]) > _NEGLIGIBLE_MASS * masses.sum()])
    return _Cloud(points[kept], masses[kept] / masses[kept].sum())


def _solve(source: _Cloud, target: _Cloud) -> Solution:
    return solve_balanced(*source, *target)


def _largest_cost(clouds: list[_Cloud], n_jobs: int | None) -> float:
    """The largest squared distance, solving only the pairs that upper bounds cannot rule out."""
    if len(clouds) < 2:
        return 0.0
    means = np.array([masses @ points for points, masses in clouds])
    variances = np.array([c.masses @ np.square(c.points - m) for c, m in zip(clouds, means, strict=True)])
    # Two clouds are at least as far apart as their means and spreads, and at most as far as if independent.
    moments = np.hstack([means, np.sqrt(variances)])
    lower = cdist(moments, moments, "sqeuclidean")
    upper = np.triu(cdist(means, means, "sqeuclidean") + np.add.outer(*[variances.sum(axis=1)] * 2), 1)
    first, second = np.unravel_index(lower.argmax(), lower.shape)
    largest, glued = 0.0, False
    while True:
        largest, upper[first, second] = max(largest, _solve(clouds[first], clouds[second]).cost), 0
        rivals = np.argwhere(upper > largest)
        if not glued and len(rivals) > len(involved := np.unique(rivals)):
            pivot, block = clouds[involved[lower[involved].sum(axis=1).argmin()]], np.ix_(involved, involved)
            bounds = _glued_costs(pivot, [clouds[index] for index in involved], n_jobs)
            upper[block], glued = np.minimum(upper[block], bounds), True
        if upper.max() <= largest:
            return largest
        first, second = np.unravel_index(upper.argmax(), upper.shape)


def _glued_costs(pivot: _Cloud, clouds: list[_Cloud], n_jobs: int | None) -> Floats:
    """Upper bounds for all pairs from one solve a cloud: the cost of coupling each two through the pivot."""

    def images(cloud: _Cloud) -> tuple[Floats, float]:
        """Where each point of the pivot goes on average, and the variance around that."""
        plan = _solve(pivot, cloud)
        flows = csr_array((plan.flows, (plan.rows, plan.columns)), (len(pivot.masses), len(cloud.masses)))
        means = flows @ cloud.points / pivot.masses[:, None]
        scatter = plan.flows @ np.square(cloud.points[plan.columns] - means[plan.rows]).sum(axis=1)
        return (means * np.sqrt(pivot.masses[:, None])).ravel(), scatter

    vectors, scatters = zip(*parallel_map(images, clouds, n_jobs, "Bounding W2"), strict=True)
    return cdist(vectors, vectors, "sqeuclidean") + np.add.outer(scatters, scatters)
