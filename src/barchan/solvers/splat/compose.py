"""From the smooth attributes that are regressed to the particles that are rendered, and back.

A frame is a centre (d), a log scale (d) and a log amount (1). In it, a particle has a position (d),
log radii (d), shears (d (d - 1) / 2) and a mass for each component.
"""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import inline, kernel
from barchan.solvers.splat.render import HEIGHT, XX

_LOG_LIMIT = 14.0


@inline
def entry(row: int, column: int) -> int:
    """Where a particle keeps this entry of its matrix."""
    return XX + column + row * (5 - row) // 2


@inline
def _inverse_exp(logarithm: float) -> float:
    return np.exp(np.float32(-min(max(logarithm, -_LOG_LIMIT), _LOG_LIMIT)))


@kernel
def compose(frame: Floats, attributes: Floats) -> Floats:
    """The particles (N, 9 + C) that have these attributes (N, K) in this frame."""
    ndim = len(frame) // 2
    first_mass = ndim * (ndim + 3) // 2
    particles = np.zeros((len(attributes), HEIGHT + attributes.shape[1] - first_mass), dtype=np.float32)
    shrink = np.empty(ndim)
    for axis in range(ndim):
        shrink[axis] = _inverse_exp(frame[ndim + axis])
    amount = _inverse_exp(-frame[-1])
    for row in range(len(attributes)):
        density, shear = amount, 2 * ndim
        for axis in range(ndim):
            particles[row, axis] = frame[axis] + attributes[row, axis] / shrink[axis]
            sharpness = _inverse_exp(attributes[row, ndim + axis])
            particles[row, entry(axis, axis)] = sharpness * shrink[axis]
            density *= sharpness * shrink[axis]
            for other in range(axis + 1, ndim):
                particles[row, entry(axis, other)] = sharpness * attributes[row, shear] * shrink[other]
                shear += 1
        for component in range(particles.shape[1] - HEIGHT):
            particles[row, HEIGHT + component] = density * attributes[row, first_mass + component]
    return particles


@kernel
def decompose_gradient(
    frame: Floats, particles: Floats, gradient: Floats, by_frame: Floats, by_attributes: Floats
) -> None:
    """Carry a `gradient` with respect to composed `particles` back to the frame and the attributes."""
    ndim = len(frame) // 2
    first_mass = ndim * (ndim + 3) // 2
    shrink = np.empty(ndim)
    for axis in range(ndim):
        shrink[axis] = _inverse_exp(frame[ndim + axis])
    amount = _inverse_exp(-frame[-1])
    by_frame[:] = 0
    for row in range(len(by_attributes)):
        by_log_height = 0.0
        for column in range(HEIGHT, particles.shape[1]):
            by_log_height += gradient[row, column] * particles[row, column]
        by_frame[-1] += by_log_height
        density, shear = amount, 2 * ndim
        for axis in range(ndim):
            by_frame[axis] += gradient[row, axis]
            offset = particles[row, axis] - frame[axis]
            by_frame[ndim + axis] += gradient[row, axis] * offset - by_log_height
            by_attributes[row, axis] = gradient[row, axis] / shrink[axis]
            by_attributes[row, ndim + axis] = -by_log_height
            diagonal = particles[row, entry(axis, axis)]
            density *= diagonal
            for other in range(axis, ndim):
                by_log_entry = gradient[row, entry(axis, other)] * particles[row, entry(axis, other)]
                by_attributes[row, ndim + axis] -= by_log_entry
                by_frame[ndim + other] -= by_log_entry
                if other > axis:
                    slope = diagonal / shrink[axis] * shrink[other]
                    by_attributes[row, shear] = gradient[row, entry(axis, other)] * slope
                    shear += 1
        for component in range(particles.shape[1] - HEIGHT):
            by_attributes[row, first_mass + component] = density * gradient[row, HEIGHT + component]
