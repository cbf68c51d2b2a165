"""Images of particles in the faces of the domain's bounding box.

An insulating wall reflects what reaches it, an absorbing one reflects it negated, and an outlet does
neither. Each face therefore has a strength, which is fitted. `faces` is (2 d, 2): position, strength.
Along an axis whose entry in `periods` (d,) is not zero, an image is instead a copy, one period away.
"""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel, step
from barchan.solvers.splat.compose import entry
from barchan.solvers.splat.render import HEIGHT, XX, XY, XZ, YY, YZ, ZZ


@step
def _reach(particles: Floats, row: int, axis: int) -> float:
    """How far a particle extends along an axis: the length of that row of its matrix's inverse."""
    p = particles
    z = 1 / p[row, ZZ] if p[row, ZZ] != 0 else 0.0
    y = 1 / p[row, YY] if p[row, YY] != 0 else 0.0
    yz = -p[row, YZ] * y * z
    if axis == 0:
        return np.sqrt(1 + (p[row, XY] * y) ** 2 + (p[row, XY] * yz + p[row, XZ] * z) ** 2) / abs(p[row, XX])
    return np.sqrt(y * y + yz * yz) if axis == 1 else abs(z)


@inline
def _flips(column: int, axis: int) -> bool:
    """Whether a mirror across this axis changes the sign of a particle's column."""
    return column in (axis, entry(0, axis), entry(min(1, axis), axis), entry(axis, axis))


@kernel
def add_images(particles: Floats, faces: Floats, periods: Floats) -> tuple[Floats, Integers]:
    """The particles followed by their images, and for each image its original's row and its mirror or -1."""
    count = len(particles)
    rows = np.empty((count * 3 ** (len(faces) // 2), particles.shape[1]), dtype=np.float32)
    origins = np.empty((len(rows), 2), dtype=np.int32)
    for row in range(count):
        for column in range(particles.shape[1]):
            rows[row, column] = particles[row, column]
    for axis in range(len(faces) // 2):
        period = periods[axis]
        for row in range(count):
            reach = _reach(rows, row, axis)
            if period:
                rows[row, axis] -= period * np.floor((rows[row, axis] - faces[2 * axis, 0]) / period)
            for face in (2 * axis, 2 * axis + 1):
                inside = (faces[face, 0] - rows[row, axis]) * (1 if face % 2 else -1)
                if inside < reach:
                    for column in range(rows.shape[1]):
                        factor = faces[face, 1] if column >= HEIGHT else -1 if _flips(column, axis) else 1
                        rows[count, column] = rows[row, column] * (1 if period else factor)
                    rows[count, axis] += (-period if face % 2 else period) if period else 2 * faces[face, 0]
                    origins[count, 0], origins[count, 1] = row, -1 if period else face
                    count += 1
    return rows[:count], origins


@step
def fold_images(
    rows: Floats, origins: Integers, first: int, faces: Floats, gradient: Floats, by_strength: Floats
) -> None:
    """Add the gradient of each image, from row `first` on, to its original's and to its face's strength."""
    for image in range(len(rows) - 1, first - 1, -1):
        row, face = origins[image, 0], origins[image, 1]
        if face < 0:
            for column in range(rows.shape[1]):
                gradient[row, column] += gradient[image, column]
            continue
        for column in range(HEIGHT):
            gradient[row, column] += (-1 if _flips(column, face // 2) else 1) * gradient[image, column]
        for column in range(HEIGHT, rows.shape[1]):
            gradient[row, column] += faces[face, 1] * gradient[image, column]
            by_strength[face] += rows[row, column] * gradient[image, column]
