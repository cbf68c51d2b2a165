"""Drawing a mesh's triangles, the nearest in front."""

import numpy as np

from barchan.geometry.layout import Facets
from barchan.plot.views import Window
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel


@inline
def _twice_area(a: Floats, b: Floats, column: float, row: float) -> float:
    return (a[0] - column) * (b[1] - row) - (b[0] - column) * (a[1] - row)


@kernel
def _rasterize(triangles: Floats, depths: Floats, owners: Integers, weights: Floats) -> None:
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


def _in_space(triangles: Floats) -> Floats:
    return np.ascontiguousarray(np.pad(triangles, [(0, 0), (0, 0), (0, 3 - triangles.shape[2])]), float)


def cover(triangles: Floats, shape: tuple[int, ...]) -> tuple[Integers, Floats]:
    """For each pixel, the foremost triangle (-1 if none) and the pixel's barycentric weights in it.

    `triangles` (t, 3, 2 or 3) holds each corner's column, row and, in space, its nearness to the viewer.
    """
    owners, weights = np.full(shape, -1), np.zeros((*shape, 3))
    _rasterize(_in_space(triangles), np.full(shape, -np.inf), owners, weights)
    return owners, weights


def paint(facets: Facets, seen: Floats, window: Window) -> tuple[Integers, Floats, Floats]:
    """For each pixel, the three nodes of the foremost triangle (-1 if none), their weights, and its light.

    `seen` (m, 2 or 3) holds each corner's coordinates in the window and, in space, its nearness.
    """
    in_pixels = np.column_stack([window.to_pixels(seen[:, :2]), seen[:, 2:]])
    owners, weights = cover(in_pixels[facets.triangles], (window.height, window.width))
    nodes = facets.nodes[facets.triangles] if facets.per_corner else facets.nodes[:, None].repeat(3, axis=1)
    corners = np.vstack([nodes, [-1, -1, -1]])[owners]
    return corners, weights, _brightness(_in_space(seen[facets.triangles]))[owners]


def _brightness(triangles: Floats) -> Floats:
    """How much light each triangle catches from a lamp beside the viewer; mild, so that colours stay true."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    lengths = np.linalg.norm(normals, axis=1).clip(np.finfo(float).tiny)
    return 0.55 + 0.45 * np.abs(normals @ np.array([-2, 3, 6]) / 7) / lengths
