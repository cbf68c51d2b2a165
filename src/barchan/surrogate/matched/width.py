"""The width of the particles, from the sharpest curvature in the data (eq. 15)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from sklearn.preprocessing import PolynomialFeatures

from barchan.geometry import Domain, Grid
from barchan.runtime.arrays import Floats, checked_count
from barchan.runtime.errors import InputError
from barchan.surrogate.matched.normalization import flatten, spanned_axes

_FEATURE_LEVEL = 0.1
_SIGNAL_TO_NOISE = 12.0
_STENCIL_VALUES = 20_000
_NOISE_VALUES = 4_000
_LARGEST_STENCIL = 2_000
# Gaussians this wide, relative to their spacing, add up to a plateau with ripples of a few percent.
_OVERLAP = 0.55


def particle_width(fields: ArrayLike, domain: Domain, n_particles: int | None = None) -> float:
    """The standard deviation sqrt(|value / curvature|) where a field curves most; the least over the fields.

    Curvature is the Hessian's eigenvalue of largest magnitude, from quadratics fitted around the nodes
    that reach a tenth of the peak. Their stencils start at three nodes a side and grow until the
    curvature stands out from the noise. At a jump the rule gives the mesh spacing, so the width is
    also kept large enough for the nodes to resolve it and for `n_particles` to cover every field.

    Parameters
    ----------
    fields : array of shape ([P,] *domain.shape)
    domain : Grid or Mesh
    n_particles : int, optional

    Returns
    -------
    float
        Sigma, in the units of the coordinates.

    Examples
    --------
    >>> from barchan.surrogate.matched import particle_width
    >>> x = np.linspace(0, 1, 201)
    >>> round(particle_width(np.exp(-0.5 * ((x - 0.4) / 0.05) ** 2), bc.Grid(x)), 3)
    0.05
    """
    rows = [row / row.max() for row in flatten(fields, domain) if row.max() > 0]
    if not rows:
        raise InputError("The fields have no positive value, so they have no width.")
    # On a grid, neighbours by index span every axis however unequal the spacings are.
    tree = KDTree(Grid.of_pixels(domain.shape).points if isinstance(domain, Grid) else domain.points)
    points, volumes = domain.points[:, spanned_axes(domain)], domain.volumes
    sharpest, root = min(_sharpest_width(row, points, tree) for row in rows), 1 / points.shape[1]
    cell = np.median([np.average(volumes, weights=row**2) for row in rows])
    extent = max((row @ volumes) ** 2 / (row**2 @ volumes) for row in rows)
    share = max(cell, 0 if n_particles is None else extent / checked_count(n_particles, "n_particles", 1))
    # A flat field has no curvature, and takes the widest particles that are of any use.
    return float(max(min(sharpest, extent**root / 3), _OVERLAP * share**root))


def _sharpest_width(field: Floats, points: Floats, tree: KDTree) -> float:
    feature, ndim = np.flatnonzero(field >= _FEATURE_LEVEL), points.shape[1]

    def stencils(side: int, budget: int) -> tuple[Floats, Floats]:
        """The offsets (S, k, d) and values (S, k, 1) of about `budget` nodes around nodes of the feature."""
        size = min(side**ndim, len(field))
        centers = feature[:: -(-len(feature) * size // budget)]
        nodes = tree.query(tree.data[centers], size)[1].reshape(len(centers), size)
        return points[nodes] - points[nodes[:, :1]], field[nodes][..., None]

    side, noise = 3, _noise(*stencils(7 if ndim == 1 else 5, _NOISE_VALUES))
    while True:
        values, curvatures, gains = _fit_quadratics(*stencils(side, _STENCIL_VALUES))
        best, side = curvatures.argmax(), 2 * side - 1
        if curvatures[best] >= _SIGNAL_TO_NOISE * noise * gains[best] or side**ndim > _LARGEST_STENCIL:
            return np.sqrt(abs(values[best]) / curvatures[best]) if curvatures[best] else np.inf


def _least_squares(offsets: Floats, degree: int) -> tuple[Floats, Floats, Floats]:
    """For each stencil: its reach, the monomials of offsets over reach, and their inverse Gram matrix."""
    reach = abs(offsets).max(axis=(1, 2)) + 1e-100
    scaled = (offsets / reach[:, None, None]).reshape(-1, offsets.shape[2])
    terms = PolynomialFeatures(degree).fit_transform(scaled).reshape(*offsets.shape[:2], -1)
    return reach, terms, np.linalg.inv(terms.mT @ terms + 1e-9 * np.eye(terms.shape[2]))


def _noise(offsets: Floats, values: Floats) -> float:
    """The typical scatter around quartics, which follow a smooth field closely even on a coarse mesh."""
    _, terms, inverse = _least_squares(offsets, 4)
    squares = np.square(values - terms @ (inverse @ (terms.mT @ values))).sum(axis=(1, 2))
    return np.sqrt(np.median(squares) / max(terms.shape[1] - terms.shape[2], 1))


def _fit_quadratics(offsets: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """For each stencil the value, the curvature, and the curvature's error under unit noise."""
    ndim = offsets.shape[2]
    reach, terms, inverse = _least_squares(offsets, 2)
    coefficients = (inverse @ (terms.mT @ values))[..., 0]
    halves = np.zeros((len(offsets), ndim, ndim))
    halves[:, *np.triu_indices(ndim)] = coefficients[:, 1 + ndim :]
    curvatures = abs(np.linalg.eigvalsh(halves + halves.mT)).max(axis=1)
    gains = 2 * np.sqrt(np.diagonal(inverse, axis1=1, axis2=2)[:, 1 + ndim :].max(axis=1))
    return coefficients[:, 0], curvatures / reach**2, gains / reach**2
