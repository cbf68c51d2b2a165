"""Decomposing densities into equal Gaussians (section 3.2)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult, minimize, minimize_scalar
from threadpoolctl import threadpool_limits

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats, Integers, checked_count, finite_array
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map
from barchan.surrogate.matched.gaussians import Gaussians, checked_width
from barchan.surrogate.matched.normalization import flatten, normalize, spanned_axes

_JITTER = 0.3  # sigmas
# Centres a cube on the peak, with its faces where rounding cannot move a node from one side to the other.
_OFF_THE_NODES = 0.50001
_LEAST_PROGRESS = 1e-3

Objective = Callable[[Floats], tuple[float, Floats]]


def apportion(masses: ArrayLike, n_particles: int) -> Integers:
    """Share out whole particles in proportion to `masses` (S,), by largest remainders (eqs. 16, 17).

    Examples
    --------
    >>> from barchan.surrogate.matched import apportion
    >>> apportion([0.47, 0.16, 0.37], 5).tolist()
    [2, 1, 2]
    """
    quotas = finite_array(masses, "masses")
    if quotas.ndim != 1 or not quotas.any() or quotas.min() < 0:
        raise InputError("masses must be a list of numbers that are not negative, and not all zero.")
    quotas *= checked_count(n_particles, "n_particles", 1) / quotas.sum()
    counts = quotas.astype(np.int64)
    counts[np.argsort(counts - quotas, kind="stable")[: n_particles - counts.sum()]] += 1
    return counts


def quantized_start(
    density: ArrayLike, domain: Domain, n_particles: int, sigma: float, random_state: int = 0
) -> Floats:
    """First positions (N, d) for one field: particles apportioned to cubes of side `sigma`, then jittered.

    Examples
    --------
    >>> from barchan.surrogate.matched import quantized_start
    >>> quantized_start([1, 0, 3], bc.Grid([0, 5, 10]), 4, sigma=0.5).ravel().round().tolist()
    [0.0, 10.0, 10.0, 10.0]
    """
    masses = flatten(density, domain)[0] * domain.volumes
    offsets = (domain.points - domain.points[masses.argmax()]) / checked_width(sigma, domain)
    cubes = np.floor(offsets + _OFF_THE_NODES).astype(np.int64)
    cubes -= cubes.min(axis=0)
    cube = np.unique(np.ravel_multi_index(cubes.T, cubes.max(axis=0) + 1), return_inverse=True)[1]
    # Noise cancels in a cube's mass, but must not throw its centroid out of the cube.
    counts = apportion(np.maximum(np.bincount(cube, masses), 0), n_particles)
    weights = np.maximum(masses, 0)
    moments = np.column_stack([np.bincount(cube, weights * axis) for axis in domain.points.T])
    sites = np.repeat(moments, counts, axis=0) / np.repeat(np.bincount(cube, weights), counts)[:, None]
    jitter = np.random.default_rng(random_state).standard_normal(sites.shape)
    return sites + _JITTER * sigma * jitter * spanned_axes(domain)


def decompose(
    fields: ArrayLike,
    domain: Domain,
    n_particles: int,
    sigma: float,
    *,
    optimizer: str = "lbfgs",
    tol: float = 1e-3,
    max_iter: int = 200,
    n_jobs: int | None = -1,
    random_state: int = 0,
) -> Floats:
    """Place equal Gaussians so that their sum is nearest, in L2, to each field scaled to unit mass (eq. 14).

    Parameters
    ----------
    fields : array of shape ([P,] *domain.shape)
    domain : Grid or Mesh
    n_particles : int
    sigma : float
        The particles' standard deviation, such as `particle_width` gives.
    optimizer : {"lbfgs", "descent"}
        L-BFGS, or the paper's steepest descent with the optimal step (eqs. 20, 21).
    tol, max_iter : float, int
        Stop at this relative L2 error, after this many steps, or when the error stops falling.
        Most fields are no exact sum of the particles: `Gaussians.render` shows what was reached.
    n_jobs, random_state : int

    Returns
    -------
    array of shape ([P,] N, d)
        The centres, in the units of the coordinates.

    Examples
    --------
    >>> from barchan.surrogate.matched import decompose
    >>> x = np.linspace(0, 1, 101)
    >>> bumps = np.exp(-0.5 * ((x - 0.3) / 0.05) ** 2) + np.exp(-0.5 * ((x - 0.7) / 0.05) ** 2)
    >>> decompose(bumps, bc.Grid(x), n_particles=2, sigma=0.05).round(2).tolist()
    [[0.3], [0.7]]
    """
    if optimizer not in _OPTIMIZERS:
        raise InputError(f"optimizer must be 'lbfgs' or 'descent', not {optimizer!r}.")
    checked_count(max_iter, "max_iter", 1)
    if not 0 < tol < 1:
        raise InputError(f"tol is a relative error between 0 and 1, such as 0.001, not {tol}.")
    gaussians = Gaussians(domain, sigma)
    densities, totals = normalize(fields, domain)
    if not totals.all():
        raise InputError(f"Snapshot {totals.argmin()} has no mass, so it has no particles. Leave it out.")

    def place(density: Floats) -> Floats:
        start = quantized_start(density, domain, n_particles, sigma, random_state)
        goal = 0.5 * tol**2 * float(np.square(density).ravel() @ domain.volumes)

        def objective(steps: Floats) -> tuple[float, Floats]:
            """The misfit, 1 at the goal, of the start moved by `steps` sigmas: free of the user's units."""
            misfit, gradient = gaussians.misfit(start + sigma * steps.reshape(start.shape), density)
            return misfit / goal, gradient.ravel() * (sigma / goal)

        steps = _OPTIMIZERS[optimizer](objective, np.zeros(start.size), max_iter)
        return start + sigma * steps.reshape(start.shape)

    # The optimiser's products are small, and BLAS threads would only wait for each other.
    with threadpool_limits(1):
        clouds = parallel_map(place, list(densities.reshape(-1, *domain.shape)), n_jobs, "Decomposing")
    return np.array(clouds) if densities.shape != domain.shape else clouds[0]


def _lbfgs(objective: Objective, point: Floats, max_iter: int) -> Floats:
    def stop_at_goal(intermediate_result: OptimizeResult) -> None:
        if intermediate_result.fun <= 1:
            raise StopIteration

    options = {"maxiter": max_iter, "ftol": _LEAST_PROGRESS, "gtol": 0}
    return minimize(objective, point, method="L-BFGS-B", jac=True, callback=stop_at_goal, options=options).x


def _descent(objective: Objective, point: Floats, max_iter: int) -> Floats:
    def along(distance: float) -> float:
        return objective(point - distance * direction)[0]

    length = 0.1
    for _ in range(max_iter):
        value, gradient = objective(point)
        if value <= 1 or not gradient.any():
            break
        direction = gradient / abs(gradient).max()
        step = minimize_scalar(along, bracket=(0, length), tol=0.05)
        if not step.fun < (1 - _LEAST_PROGRESS) * value:
            break
        point, length = point - step.x * direction, step.x
    return point


_OPTIMIZERS = {"lbfgs": _lbfgs, "descent": _descent}
