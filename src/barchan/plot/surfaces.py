"""Drawing triangles in 3-D, the nearest in front."""

import numpy as np
from scipy.spatial import KDTree

from barchan.plot.clouds import spreads
from barchan.plot.views import Window
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel


@inline
def _twice_area(a: Floats, b: Floats, column: float, row: float) -> float:
    return (a[0] - column) * (b[1] - row) - (b[0] - column) * (a[1] - row)


@kernel
def _scan(triangles: Floats, depths: Floats, owners: Integers, weights: Floats) -> None:
    height, width = depths.shape
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        area = _twice_area(a, b, c[0], c[1])
        top, bottom = int(min(a[1], b[1], c[1])), int(max(a[1], b[1], c[1]))
        left, right = int(min(a[0], b[0], c[0])), int(max(a[0], b[0], c[0]))
        for row in range(max(top, 0), min(bottom + 1, height)):
            for column in range(max(left, 0), min(right + 1, width)):
                u = _twice_area(b, c, column, row) / area
                v = _twice_area(c, a, column, row) / area
                w = 1 - u - v
                depth = u * a[2] + v * b[2] + w * c[2]
                if u > -1e-9 and v > -1e-9 and w > -1e-9 and depth > depths[row, column]:
                    depths[row, column], owners[row, column] = depth, index
                    weights[row, column, 0], weights[row, column, 1], weights[row, column, 2] = u, v, w


def cover(triangles: Floats, window: Window) -> tuple[Integers, Floats]:
    """For each pixel, the foremost triangle (-1 if none) and the pixel's barycentric weights in it.

    `triangles` has shape (t, 3, 3): the corners' two coordinates in the window, then their nearness.
    """
    shape = (window.height, window.width)
    owners, weights = np.full(shape, -1), np.zeros((*shape, 3))
    in_pixels = np.concatenate([window.to_pixels(triangles[..., :2]), triangles[..., 2:]], axis=-1)
    _scan(np.ascontiguousarray(in_pixels), np.full(shape, -np.inf), owners, weights)
    return owners, weights


def brightness(triangles: Floats) -> Floats:
    """How much light each triangle catches from a lamp beside the viewer; mild, so that colours stay true."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    lengths = np.linalg.norm(normals, axis=1).clip(np.finfo(float).tiny)
    return 0.55 + 0.45 * np.abs(normals @ np.array([-2, 3, 6]) / 7) / lengths


def scales(tree: KDTree, areas: Floats) -> tuple[Floats, Integers]:
    """Tile a surface known only by its nodes with a hexagon at each: (t, 3, 3) corners and their nodes."""
    _, directions = spreads(tree.data, tree.query(tree.data, min(8, tree.n), workers=-1)[1])
    angles = np.pi / 3 * np.array([[0, 1, 2], [2, 3, 4], [4, 5, 0], [0, 2, 4]])
    outline = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    offsets = np.einsum("n,tck,ndk->ntcd", 0.95 * np.sqrt(areas), outline, directions[..., 1:])
    corners = tree.data[:, None, None] + offsets
    return corners.reshape(-1, 3, 3), np.repeat(np.arange(tree.n), angles.size).reshape(-1, 3)
