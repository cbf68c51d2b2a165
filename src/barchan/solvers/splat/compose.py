"""From the smooth attributes that are regressed to the particles that are rendered, and back.

A frame is a centre (d), a log scale (d) and a log amount (1). In it, a particle has a position (d),
log radii (d), shears (d (d - 1) / 2) and a mass for each component. Of F frames, each holds
an equal share of the particles, in order.
"""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import inline, kernel, step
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
def compose(frames: Floats, attributes: Floats) -> Floats:
    """The particles (N, 9 + C) that have these attributes (N, K) in these frames (F, 2 d + 1)."""
    ndim, share = frames.shape[1] // 2, len(attributes) // len(frames)
    components = attributes.shape[1] - ndim * (ndim + 3) // 2
    particles, shrink = np.zeros((len(attributes), HEIGHT + components), dtype=np.float32), np.empty(ndim)
    for index in range(len(frames)):
        rows = slice(index * share, (index + 1) * share)
        _compose_frame(frames[index], attributes[rows], shrink, particles[rows])
    return particles


@inline
def _scales(frame: Floats, shrink: Floats) -> float:
    """Write the inverse of the frame's scales into `shrink`, and return its amount."""
    for axis in range(len(shrink)):
        shrink[axis] = _inverse_exp(frame[len(shrink) + axis])
    return _inverse_exp(-frame[-1])


@step
def _compose_frame(frame: Floats, attributes: Floats, shrink: Floats, particles: Floats) -> None:
    ndim, amount = len(shrink), _scales(frame, shrink)
    first_mass = ndim * (ndim + 3) // 2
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


@kernel
def decompose_gradient(
    frames: Floats, particles: Floats, gradient: Floats, by_frames: Floats, by_attributes: Floats
) -> None:
    """Carry a `gradient` in the composed `particles` to `by_attributes`, and add it to `by_frames`."""
    shrink, share = np.empty(frames.shape[1] // 2), len(by_attributes) // len(frames)
    for index in range(len(frames)):
        rows = slice(index * share, (index + 1) * share)
        _decompose_frame(
            frames[index], particles[rows], gradient[rows], shrink, by_frames[index], by_attributes[rows]
        )


@step
def _decompose_frame(
    frame: Floats,
    particles: Floats,
    gradient: Floats,
    shrink: Floats,
    by_frame: Floats,
    by_attributes: Floats,
) -> None:
    ndim, amount = len(shrink), _scales(frame, shrink)
    first_mass = ndim * (ndim + 3) // 2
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
