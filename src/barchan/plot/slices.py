"""Cutting a solid with a plane, at a cost that follows the cells on the plane and not those in the solid."""

from functools import cache

import numpy as np

from barchan.geometry.layout import MeshLayout
from barchan.plot.views import Window
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel

# A plane that only touches the mesh cuts no cell, so it is moved inwards by this share of the depth.
_INSET = 1e-5
# Rows are cut this far off their centres, in pixels, so that no vertex of a regular mesh lies on one.
_ROW_OFFSET = 1.234e-4


class SolidCells:
    """The cells of a solid mesh. Each is drawn as the convex hull of its vertices, whatever its type."""

    def __init__(self, layout: MeshLayout) -> None:
        self.vertices: Floats = layout.vertices.astype(np.float64) @ layout.frame
        self.offsets = layout.offsets.astype(np.int64, copy=False)
        self.connectivity = layout.connectivity.astype(np.int64, copy=False)
        self._extents = cache(self._extents_along)

    def _extents_along(self, axis: int) -> tuple[Floats, Floats, tuple[float, float]]:
        """Where each cell begins and ends, and the positions between which a plane cuts the mesh."""
        depths, starts = self.vertices[self.connectivity, axis], self.offsets[:-1]
        lows, highs = np.minimum.reduceat(depths, starts), np.maximum.reduceat(depths, starts)
        inset = _INSET * (highs.max() - lows.min())
        return lows, highs, (lows.min() + inset, highs.max() - inset)

    def under(self, origin: Floats, shown: list[int], window: Window) -> Integers:
        """The cell under each pixel of the plane through `origin` along the `shown` axes, or -1."""
        axis = 3 - sum(shown)
        lows, highs, (first, last) = self._extents(axis)
        position = min(max(origin[axis], first), last)
        cut = np.flatnonzero((lows <= position) & (position < highs))
        counts = self.offsets[cut + 1] - self.offsets[cut]
        offsets = np.append(0, counts.cumsum())
        corners = self.vertices[
            self.connectivity[np.arange(offsets[-1]) + np.repeat(self.offsets[cut] - offsets[:-1], counts)]
        ]
        owners = np.full((window.height, window.width), -1)
        places = np.ascontiguousarray(window.to_pixels(corners[:, shown]))
        _fill_sections(places, corners[:, axis] - position, offsets, counts.max(initial=0), owners)
        return np.append(cut, -1)[owners]


@inline
def _section(places: Floats, heights: Floats, points: Floats) -> int:
    """Write where the lines between a cell's vertices cross height 0, and return how many do."""
    count = 0
    for upper in range(len(heights)):
        for lower in range(len(heights)):
            if heights[upper] > 0 >= heights[lower]:
                share = heights[upper] / (heights[upper] - heights[lower])
                for axis in range(2):
                    start = places[upper, axis]
                    points[count, axis] = start + share * (places[lower, axis] - start)
                count += 1
    return count


@inline
def _hull_edge(points: Floats, count: int, row: float, side: float) -> float:
    """The column at which a row leaves the points' convex hull, to the left (`side` -1) or right (1).

    From one point it takes the outermost line across the row, and goes on from that line's other end.
    """
    outermost, pivot, previous = -np.inf, 0, -1
    while pivot != previous:
        previous, x, y = pivot, points[pivot, 0], points[pivot, 1]
        for other in range(count):
            if (points[other, 1] > row) != (y > row):
                column = side * (x + (row - y) / (points[other, 1] - y) * (points[other, 0] - x))
                if column > outermost:
                    outermost, pivot = column, other
    return side * outermost


@kernel
def _fill_sections(places: Floats, heights: Floats, offsets: Integers, most: int, owners: Integers) -> None:
    """Give each pixel the cell that covers it. Cells have at `most` so many vertices."""
    points = np.empty((most * most // 4 + 1, 2))
    for cell in range(len(offsets) - 1):
        start, end = offsets[cell], offsets[cell + 1]
        count = _section(places[start:end], heights[start:end], points)
        top, bottom = np.inf, -np.inf
        for index in range(count):
            top, bottom = min(top, points[index, 1]), max(bottom, points[index, 1])
        for row in range(max(int(top), 0), min(int(bottom) + 1, owners.shape[0])):
            if top <= row + _ROW_OFFSET < bottom:
                left = _hull_edge(points, count, row + _ROW_OFFSET, -1.0)
                right = _hull_edge(points, count, row + _ROW_OFFSET, 1.0)
                for column in range(max(int(left), 0), min(int(right) + 2, owners.shape[1])):
                    if left - 1e-6 <= column <= right + 1e-6:
                        owners[row, column] = cell


def nearest_within(places: Floats, heights: Floats, radii: Floats, window: Window) -> tuple[Floats, Integers]:
    """For each pixel, the distance to the nearest node whose sphere holds it, and that node or -1.

    The nodes lie at `places` (n, 2) in the window's coordinates, and `heights` (n,) off its plane.
    """
    shape = window.height, window.width
    squares, nearest = np.full(shape, np.inf), np.full(shape, -1)
    steps = abs(np.array([window.right - window.left, window.top - window.bottom])) / shape[::-1]
    _fill_spheres(np.ascontiguousarray(window.to_pixels(places)), heights, radii, steps, squares, nearest)
    return np.sqrt(squares), nearest


@kernel
def _fill_spheres(
    places: Floats, heights: Floats, radii: Floats, steps: Floats, squares: Floats, nearest: Integers
) -> None:
    for node in range(len(places)):
        x, y, limit = places[node, 0], places[node, 1], radii[node] ** 2
        radius = np.sqrt(max(limit - heights[node] ** 2, 0))
        across, down = radius / steps[0], radius / steps[1]
        for row in range(max(int(y - down), 0), min(int(y + down) + 1, squares.shape[0])):
            rest = heights[node] ** 2 + ((row - y) * steps[1]) ** 2
            for column in range(max(int(x - across), 0), min(int(x + across) + 1, squares.shape[1])):
                square = rest + ((column - x) * steps[0]) ** 2
                if square < min(squares[row, column], limit):
                    squares[row, column], nearest[row, column] = square, node
