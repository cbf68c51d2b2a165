"""The particles' field in plain NumPy, for export. `solvers.splat` computes the same, block by block."""

from functools import reduce
from itertools import product

import numpy as np

from barchan.export.loops import sum_over
from barchan.runtime.arrays import Floats
from barchan.solvers.splat.compose import _LOG_LIMIT


def particle_field(
    frames: Floats, attributes: Floats, faces: Floats, periods: Floats, points: Floats
) -> Floats:
    """The field (n, C) at normalised `points` (n, d) of particles with `attributes` (F, N, K) in `frames`."""
    ndim = points.shape[1]
    parts = [_compose(frames[index], attributes[index], ndim) for index in range(len(frames))]
    centres, matrices, heights, reach = (np.concatenate(each) for each in zip(*parts, strict=True))
    if periods.any():
        centres = centres - periods * np.floor((centres - faces[::2, 0]) / np.where(periods, periods, 1))
    rows, reaching = [], []
    # Along each axis a particle stays as it is, or has an image in the lower or the upper face.
    for sides in product([None, 0, 1], repeat=ndim):
        signs, shifts, strength, inside = np.ones(ndim), np.zeros(ndim), 1.0, [reach[:, 0] > 0]
        for axis, side in enumerate(sides):
            if side is not None:
                place, factor = faces[2 * axis + side]
                if periods[axis]:
                    shifts[axis] = periods[axis] * (1 - 2 * side)
                else:
                    signs[axis], shifts[axis], strength = -1, 2 * place, strength * factor
                inside.append((place - centres[:, axis]) * (2 * side - 1) < reach[:, axis])
        if strength:
            flipped = (matrices * signs).reshape(len(centres), -1)
            rows.append(np.concatenate([centres * signs + shifts, flipped, heights * strength], axis=1))
            reaching.append(reduce(np.logical_and, inside))
    coordinates = points.T.astype(np.float32)

    def bump(row: Floats) -> Floats:
        matrix = row[ndim : ndim + ndim**2].reshape(ndim, ndim)
        offsets = [coordinates[axis] - row[axis] for axis in range(ndim)]
        turned = [sum(matrix[i, j] * offsets[j] for j in range(i, ndim)) for i in range(ndim)]
        bracket = np.maximum(1 - sum(map(np.square, turned)), 0)
        return row[ndim + ndim**2 :, None] * np.square(np.square(bracket))

    return sum_over(bump, np.concatenate(rows).astype(np.float32), np.concatenate(reaching)).T


def _compose(frame: Floats, attributes: Floats, ndim: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Centres (N, d), triangular matrices (N, d, d), heights (N, C), and reach (N, d) along each axis."""
    first_mass = ndim * (ndim + 3) // 2
    shrink, sharpness = _inverse_exp(frame[ndim : 2 * ndim]), _inverse_exp(attributes[:, ndim : 2 * ndim])
    shears = np.zeros((1, ndim, ndim))
    for column, entry in enumerate(zip(*np.triu_indices(ndim, 1), strict=True), 2 * ndim):
        shears = shears + attributes[:, column, None, None] * np.outer(*np.eye(ndim)[list(entry)])
    density = reduce(np.multiply, [sharpness[:, axis] * shrink[axis] for axis in range(ndim)])
    # In three dimensions or fewer, the cube of a strictly triangular matrix is zero.
    unsheared = np.eye(ndim) - shears + (shears[..., None] * shears[:, None]).sum(axis=2)
    return (
        frame[:ndim] + attributes[:, :ndim] / shrink,
        sharpness[:, :, None] * (np.eye(ndim) + shears) * shrink,
        _inverse_exp(-frame[-1]) * density[:, None] * attributes[:, first_mass:],
        np.sqrt(np.square(unsheared / sharpness[:, None]).sum(axis=2)) / shrink,
    )


def _inverse_exp(logarithm: Floats) -> Floats:
    return np.exp(-np.clip(logarithm, -_LOG_LIMIT, _LOG_LIMIT))
