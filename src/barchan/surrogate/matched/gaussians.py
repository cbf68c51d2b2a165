"""Sums of equal Gaussians on any domain (eqs. 6, 7), and the gradient of their misfit (eq. 19)."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.export.loops import sum_over
from barchan.geometry import Domain
from barchan.runtime.arrays import Floats, Integers, finite_array
from barchan.runtime.errors import InputError
from barchan.runtime.jit import inline, kernel
from barchan.runtime.lanes import WIDTH, Lanes, filled, load, maximum, minimum, store, total
from barchan.solvers.splat.blocks import Blocks
from barchan.solvers.splat.render import find_blocks, offsets, room_for_blocks
from barchan.surrogate.matched.normalization import spanned_axes

# In standard deviations. Beyond it a Gaussian is below four millionths of its peak, and counts as zero.
_CUTOFF = 5.0
_RATE = _CUTOFF**2 / 2
_TAIL = float(np.exp(-_RATE)) * 1.001
# Of the domain's size. Single precision could not place a narrower Gaussian.
_FINEST = 1e-5


def checked_width(sigma: float, domain: Domain) -> float:
    """`sigma`, if it is a length that the domain's coordinates can resolve."""
    least = _FINEST * np.ptp(domain.points, axis=0).max()
    if not (isinstance(sigma, Real) and least < sigma < np.inf):
        raise InputError(f"sigma must be a length of over {least:.3g} on this domain, not {sigma!r}.")
    return float(sigma)


class Gaussians:
    """Gaussians of standard deviation `sigma` on a domain, which share a unit mass equally.

    With `nodes`, fields hold the values at those nodes alone.

    Examples
    --------
    >>> from barchan.surrogate.matched import Gaussians
    >>> Gaussians(bc.Grid([0, 1, 2]), sigma=1).render([[0.0], [2.0]]).round(3)
    array([0.226, 0.242, 0.226])
    """

    def __init__(self, domain: Domain, sigma: float, nodes: Integers | None = None) -> None:
        self.domain, self.sigma, spanned = domain, checked_width(sigma, domain), spanned_axes(domain)
        self._origin, self._scales = domain.points.mean(axis=0), spanned / (_CUTOFF * sigma)
        self._peak = (2 * np.pi * sigma**2) ** (-spanned.sum() / 2)
        chosen = slice(None) if nodes is None else nodes
        self._chosen = chosen
        self._shape = domain.shape if nodes is None else nodes.shape
        self._volumes, self._blocks = domain.volumes[chosen], Blocks.of(self._scaled(domain.points[chosen]))

    def render(self, centers: ArrayLike, mass: float = 1.0) -> Floats:
        """The density, as a field on the domain, of particles at `centers` (N, d)."""
        scaled = self._scaled(centers)
        return _render(scaled, mass * self._peak / len(scaled), *self._blocks).reshape(self._shape)

    def formula(self, centers: Floats) -> Floats:
        """`render` as a flat array, in plain NumPy for export."""
        coordinates = self._scaled(self.domain.points[self._chosen]).T.astype(np.float32)
        scaled = (centers - self._origin) * self._scales

        def bell(center: Floats) -> Floats:
            distances = sum(np.square(coordinates[axis] - center[axis]) for axis in range(len(center)))
            return np.maximum(np.exp(-_RATE * np.minimum(distances, 1)) - _TAIL, 0)

        bells = sum_over(bell, scaled.astype(np.float32), np.ones(len(scaled), bool))
        return self._peak / len(scaled) * bells.astype(np.float64)

    def misfit(self, centers: Floats, density: Floats) -> tuple[float, Floats]:
        """Half the squared L2 distance from `density`, and its gradient (N, d) with respect to `centers`."""
        residual = (self.render(centers) - density).ravel()
        weighted = residual * self._volumes
        # Of order one, the residual is safe in single precision whatever the units.
        size = abs(weighted).max() or 1.0
        pulls = _pulls(self._scaled(centers), weighted / size, *self._blocks)
        gradient = pulls * (size * self._peak * _CUTOFF / (len(centers) * self.sigma))
        return 0.5 * float(residual @ weighted), gradient

    def _scaled(self, centers: ArrayLike) -> Floats:
        places = finite_array(centers, "centers")
        if places.shape[1:] != self._origin.shape or not places.size:
            raise InputError(f"centers must have shape (N, {self.domain.ndim}), not {places.shape}.")
        return (places - self._origin) * self._scales


@inline
def _ball(centers: Floats, row: int) -> tuple[Any, ...]:
    """The unit ball around a centre, as the search for blocks wants it."""
    ndim, zero, one = centers.shape[1], np.float32(0), np.float32(1)
    y = np.float32(centers[row, 1]) if ndim > 1 else zero
    z = np.float32(centers[row, 2]) if ndim > 2 else zero
    return np.float32(centers[row, 0]), y, z, one, zero, zero, one, zero, one


@inline
def _bell(dx: Lanes, dy: Lanes, dz: Lanes) -> Lanes:
    """The Gaussian as the 32nd power of a short series, since the library's `exp` does not vectorise."""
    u = minimum(dx * dx + dy * dy + dz * dz, 1) * (-_RATE / 32)
    root = 1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u * (1 / 24 + u * (1 / 120 + u * (1 / 720))))))
    for _ in range(5):
        root = root * root
    return maximum(root - _TAIL, 0)


@kernel
def _render(
    centers: Floats, height: float, order: Integers, coordinates: Floats, boxes: Floats, regions: Floats
) -> Floats:
    packed = np.zeros(len(coordinates) * WIDTH, dtype=np.float32)
    found = room_for_blocks(coordinates)
    for row in range(len(centers)):
        ball = _ball(centers, row)
        for index in range(find_blocks(boxes, regions, ball, centers.shape[1] > 2, found)):
            slot = WIDTH * found[index]
            dx, dy, dz = offsets(coordinates, 3 * slot, ball)
            store(packed, slot, load(packed, slot) + _bell(dx, dy, dz))
    field = np.empty(len(order))
    for slot in range(len(order)):
        field[order[slot]] = height * packed[slot]
    return field


@kernel
def _pulls(
    centers: Floats, weights: Floats, order: Integers, coordinates: Floats, boxes: Floats, regions: Floats
) -> Floats:
    """For each particle, the sum over the nodes of weight times bell times offset."""
    packed = np.zeros(len(coordinates) * WIDTH, dtype=np.float32)
    for slot in range(len(order)):
        packed[slot] = weights[order[slot]]
    pulls = np.empty((len(centers), 3))
    found = room_for_blocks(coordinates)
    for row in range(len(centers)):
        ball = _ball(centers, row)
        x = y = z = filled(0)
        for index in range(find_blocks(boxes, regions, ball, centers.shape[1] > 2, found)):
            slot = WIDTH * found[index]
            dx, dy, dz = offsets(coordinates, 3 * slot, ball)
            pull = load(packed, slot) * _bell(dx, dy, dz)
            x, y, z = x + pull * dx, y + pull * dy, z + pull * dz
        pulls[row, 0], pulls[row, 1], pulls[row, 2] = total(x), total(y), total(z)
    return pulls[:, : centers.shape[1]]
