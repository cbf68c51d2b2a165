"""Adding particles to a packed field, and the gradient of that.

A particle is a row of float32: its centre c (3), the upper triangle of a matrix A (6), and a height
for each component. It adds height * (1 - |A (x - c)|^2)^4 wherever the base of that power is positive.
"""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel, step
from barchan.runtime.lanes import (
    WIDTH,
    Lanes,
    filled,
    less,
    load,
    lowest_bit,
    magnitude,
    maximum,
    store,
    total,
)
from barchan.solvers.splat.bits import append_set_bits

X, Y, Z, XX, XY, XZ, YY, YZ, ZZ, HEIGHT = range(10)

Shape = tuple[float, ...]


@inline
def _shape(particles: Floats, row: int) -> Shape:
    """The centre and matrix as a tuple, which stays in registers."""
    p, k = particles, row
    return p[k, X], p[k, Y], p[k, Z], p[k, XX], p[k, XY], p[k, XZ], p[k, YY], p[k, YZ], p[k, ZZ]


@inline
def offsets(vectors: Floats, start: int, shape: Shape) -> tuple[Lanes, Lanes, Lanes]:
    dx = load(vectors, start) - shape[X]
    dy = load(vectors, start + WIDTH) - shape[Y]
    return dx, dy, load(vectors, start + 2 * WIDTH) - shape[Z]


@inline
def _boxes_reached(boxes: Floats, group: int, shape: Shape, is_3d: bool) -> int:
    """A bit for each box of the group that may reach the particle, judged on the particle's own axes."""
    start = 6 * WIDTH * group
    dx, dy, dz = offsets(boxes, start, shape)
    half_x, half_y = load(boxes, start + 3 * WIDTH), load(boxes, start + 4 * WIDTH)
    u, v = shape[XX] * dx + shape[XY] * dy, shape[YY] * dy
    slack_u, slack_v = abs(shape[XX]) * half_x + abs(shape[XY]) * half_y, abs(shape[YY]) * half_y
    distance = filled(0)
    if is_3d:
        half_z = load(boxes, start + 5 * WIDTH)
        u, v = u + shape[XZ] * dz, v + shape[YZ] * dz
        slack_u, slack_v = slack_u + abs(shape[XZ]) * half_z, slack_v + abs(shape[YZ]) * half_z
        gap_w = maximum(magnitude(dz) - half_z, 0) * shape[ZZ]
        distance = gap_w * gap_w
    gap_u, gap_v = maximum(magnitude(u) - slack_u, 0), maximum(magnitude(v) - slack_v, 0)
    return less(distance + gap_u * gap_u + gap_v * gap_v, 1)


@inline
def room_for_blocks(coordinates: Floats) -> Integers:
    """An array for `find_blocks` to fill. The last group may be padded, and listing it overruns."""
    return np.empty(len(coordinates) + 2 * WIDTH, dtype=np.uint32)


@step
def find_blocks(boxes: Floats, regions: Floats, shape: Shape, is_3d: bool, found: Integers) -> int:
    """List in `found` the blocks that a particle may touch, and return their number."""
    count = 0
    for region in range(len(regions)):
        groups = _boxes_reached(regions, region, shape, is_3d)
        while groups:
            group = region * WIDTH + lowest_bit(groups)
            groups &= groups - 1
            blocks = _boxes_reached(boxes, group, shape, is_3d) if group < len(boxes) else 0
            count = append_set_bits(found, count, blocks, group * WIDTH)
    # A boundless particle reaches even the padding.
    while count and found[count - 1] >= len(found) - 2 * WIDTH:
        count -= 1
    return count


@inline
def _base(dx: Lanes, dy: Lanes, dz: Lanes, shape: Shape, is_3d: bool) -> Lanes:
    u, v = shape[XX] * dx + shape[XY] * dy, shape[YY] * dy
    if is_3d:
        u, v, w = u + shape[XZ] * dz, v + shape[YZ] * dz, shape[ZZ] * dz
        return maximum(1 - u * u - v * v - w * w, 0)
    return maximum(1 - u * u - v * v, 0)


@kernel
def render(particles: Floats, coordinates: Floats, boxes: Floats, regions: Floats, field: Floats) -> None:
    """Add the particles (N, 9 + C) to `field` (B, C, 16)."""
    found = room_for_blocks(coordinates)
    components = field.shape[1]
    for row in range(len(particles)):
        shape = _shape(particles, row)
        is_3d = shape[ZZ] != 0
        count = find_blocks(boxes, regions, shape, is_3d, found)
        for component in range(components):
            height = particles[row, HEIGHT + component]
            for index in range(count):
                dx, dy, dz = offsets(coordinates, 3 * WIDTH * found[index], shape)
                base = _base(dx, dy, dz, shape, is_3d)
                square = base * base
                slot = (found[index] * components + component) * WIDTH
                store(field, slot, load(field, slot) + height * square * square)


@kernel
def render_gradient(
    particles: Floats, coordinates: Floats, boxes: Floats, regions: Floats, residual: Floats
) -> Floats:
    """The gradient (N, 9 + C), with respect to the particles, of the rendered field's dot with `residual`."""
    gradient = np.zeros(particles.shape, dtype=np.float32)
    found = room_for_blocks(coordinates)
    components = residual.shape[1]
    for row in range(len(particles)):
        shape = _shape(particles, row)
        is_3d = shape[ZZ] != 0
        count = find_blocks(boxes, regions, shape, is_3d, found)
        for component in range(components):
            overlap = x = y = z = xx = xy = xz = yy = yz = zz = filled(0)
            for index in range(count):
                dx, dy, dz = offsets(coordinates, 3 * WIDTH * found[index], shape)
                base = _base(dx, dy, dz, shape, is_3d)
                slot = (found[index] * components + component) * WIDTH
                weighted = base * base * base * load(residual, slot)
                overlap += weighted * base
                along_x, along_y = weighted * dx, weighted * dy
                x, y = x + along_x, y + along_y
                xx, xy, yy = xx + along_x * dx, xy + along_x * dy, yy + along_y * dy
                if is_3d:
                    z, xz, yz, zz = (
                        z + weighted * dz,
                        xz + along_x * dz,
                        yz + along_y * dz,
                        zz + weighted * dz * dz,
                    )
            gradient[row, HEIGHT + component] = total(overlap)
            first, second = (total(x), total(y), total(z)), (total(xx), total(xy), total(xz))
            moments = (*first, *second, total(yy), total(yz), total(zz))
            scale = np.float32(8) * particles[row, HEIGHT + component]
            _add_shape_gradient(gradient, row, shape, moments, scale)
    return gradient


@step
def _add_shape_gradient(gradient: Floats, row: int, a: Shape, m: Shape, scale: float) -> None:
    """From the weighted residual's moments m1 and m2: A'A m1 for the centre, and -A m2 for the matrix."""
    u = scale * (a[XX] * m[X] + a[XY] * m[Y] + a[XZ] * m[Z])
    v = scale * (a[YY] * m[Y] + a[YZ] * m[Z])
    gradient[row, X] += a[XX] * u
    gradient[row, Y] += a[XY] * u + a[YY] * v
    gradient[row, Z] += a[XZ] * u + a[YZ] * v + a[ZZ] * scale * a[ZZ] * m[Z]
    gradient[row, XX] -= scale * (a[XX] * m[XX] + a[XY] * m[XY] + a[XZ] * m[XZ])
    gradient[row, XY] -= scale * (a[XX] * m[XY] + a[XY] * m[YY] + a[XZ] * m[YZ])
    gradient[row, XZ] -= scale * (a[XX] * m[XZ] + a[XY] * m[YZ] + a[XZ] * m[ZZ])
    gradient[row, YY] -= scale * (a[YY] * m[YY] + a[YZ] * m[YZ])
    gradient[row, YZ] -= scale * (a[YY] * m[YZ] + a[YZ] * m[ZZ])
    gradient[row, ZZ] -= scale * a[ZZ] * m[ZZ]
