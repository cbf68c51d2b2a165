"""Sums of equal Gaussians on any domain (eqs. 6, 7), and the gradient of their misfit (eq. 19)."""

import numpy as np

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.runtime.jit import inline, kernel
from barchan.runtime.lanes import WIDTH, Lanes, filled, load, maximum, minimum, store, total
from barchan.solvers.splat.blocks import Blocks
from barchan.solvers.splat.render import Shape, find_blocks, offsets

# In standard deviations. Beyond it a Gaussian is below four millionths of its peak, and counts as zero.
_CUTOFF = 5.0
_RATE = _CUTOFF**2 / 2
_TAIL = float(np.exp(-_RATE)) * 1.001


class Gaussians:
    """Gaussians of standard deviation `sigma` on a domain, which share a unit mass equally.

    Examples
    --------
    >>> from barchan.surrogate.matched import Gaussians
    >>> Gaussians(bc.Grid([0, 1, 2]), sigma=1).render(np.array([[0.0], [2.0]])).round(3)
    array([0.226, 0.242, 0.226])
    """

    def __init__(self, domain: Domain, sigma: float) -> None:
        if not 0 < sigma < np.inf:
            raise InputError(f"sigma must be a positive length, not {sigma}.")
        self.domain, self.sigma = domain, sigma
        self._origin, self._reach = domain.points.mean(axis=0), _CUTOFF * sigma
        self._peak = (2 * np.pi * sigma**2) ** (-domain.ndim / 2)
        self._blocks = Blocks.of((domain.points - self._origin) / self._reach)

    def render(self, centers: Floats, mass: float = 1.0) -> Floats:
        """The density, as a field on the domain, of particles at `centers` (N, d)."""
        height = mass * self._peak / len(centers)
        return _render(self._scaled(centers), height, *self._blocks).reshape(self.domain.shape)

    def misfit(self, centers: Floats, density: Floats) -> tuple[float, Floats]:
        """Half the squared L2 distance from `density`, and its gradient (N, d) with respect to `centers`."""
        residual = (self.render(centers) - density).ravel()
        weighted = residual * self.domain.volumes
        # Of order one, the residual is safe in single precision whatever the units.
        size = abs(weighted).max() or 1.0
        pulls = _pulls(self._scaled(centers), weighted / size, *self._blocks)
        return 0.5 * residual @ weighted, pulls * (size * self._peak * _CUTOFF / (len(centers) * self.sigma))

    def _scaled(self, centers: Floats) -> Floats:
        if centers.shape[1:] != self._origin.shape:
            raise InputError(f"centers must have shape (N, {self.domain.ndim}), not {centers.shape}.")
        return (centers - self._origin) / self._reach


@inline
def _ball(centers: Floats, row: int) -> Shape:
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
    centers: Floats, height: float, order: Floats, coordinates: Floats, boxes: Floats, regions: Floats
) -> Floats:
    packed = np.zeros(len(coordinates) * WIDTH, dtype=np.float32)
    found = np.empty(len(coordinates) + 1, dtype=np.int32)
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
    centers: Floats, weights: Floats, order: Floats, coordinates: Floats, boxes: Floats, regions: Floats
) -> Floats:
    """For each particle, the sum over the nodes of weight times bell times offset."""
    packed = np.zeros(len(coordinates) * WIDTH, dtype=np.float32)
    for slot in range(len(order)):
        packed[slot] = weights[order[slot]]
    pulls = np.empty((len(centers), 3))
    found = np.empty(len(coordinates) + 1, dtype=np.int32)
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
