"""The squared error of rendered particles against snapshots, and its gradient."""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import kernel, step
from barchan.runtime.lanes import WIDTH, filled, load, maximum, minimum, store, total
from barchan.solvers.splat.blocks import Blocks, aligned_zeros
from barchan.solvers.splat.compose import compose, decompose_gradient
from barchan.solvers.splat.mirror import add_images, fold_images
from barchan.solvers.splat.render import render, render_gradient


@step
def _weigh_residual(
    field: Floats, target: Floats, volumes: Floats, weight: float, floor: float, ceiling: float
) -> float:
    """Replace `field` by its weighted residual, and return its weighted squared error.

    Where the target sits on a bound, passing the bound is free, since predictions are clipped to it.
    That lets smooth particles make flat plateaus with sharp fronts.
    """
    error = filled(0)
    for block in range(len(field)):
        weights = weight * load(volumes, block * WIDTH)
        for component in range(field.shape[1]):
            slot = (block * field.shape[1] + component) * WIDTH
            value, wanted = load(field, slot), load(target, slot)
            lowest = wanted - 1e9 * maximum(floor - wanted, 0)
            highest = wanted + 1e9 * maximum(wanted - ceiling, 0)
            residual = value - minimum(maximum(value, lowest), highest)
            error += weights * residual * residual
            store(field, slot, weights * residual)
    return total(error)


@kernel
def loss_and_gradient(
    frames: Floats,
    attributes: Floats,
    faces: Floats,
    periods: Floats,
    blocks: Blocks,
    targets: Floats,
    volumes: Floats,
    weights: Floats,
    bounds: tuple[float, float],
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each snapshot's weighted squared error, and the gradient of half their sum.

    Frames are (P, F, 2 d + 1), attributes (P, N, K), targets (P, B, C, 16), volumes (B, 1, 16) and
    weights (P,). The gradient has three parts: by frames, by attributes, and by the strengths of the faces.
    """
    errors = np.empty(len(frames))
    by_frames, by_attributes = np.zeros(frames.shape), np.empty(attributes.shape, dtype=np.float32)
    by_strength = np.zeros(len(faces))
    for index in range(len(frames)):
        originals = compose(frames[index], attributes[index])
        particles, origins = add_images(originals, faces, periods)
        field = aligned_zeros(targets.shape[1], targets.shape[2])
        render(particles, blocks.coordinates, blocks.boxes, blocks.regions, field)
        errors[index] = _weigh_residual(field, targets[index], volumes, weights[index], bounds[0], bounds[1])
        gradient = render_gradient(particles, blocks.coordinates, blocks.boxes, blocks.regions, field)
        fold_images(particles, origins, attributes.shape[1], faces, gradient, by_strength)
        decompose_gradient(frames[index], originals, gradient, by_frames[index], by_attributes[index])
    return errors, by_frames, by_attributes, by_strength
