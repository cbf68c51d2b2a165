"""Values between a mesh's nodes, by a cubic spline through the nodes around each point.

The neighbours come from the cells, and distances are measured in coordinates in which they are evenly
spread, so that the thin cells of a boundary layer are treated like any others.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import vector_kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# By dimension: the nodes in a stencil, and the fewest adjacent ones that spare taking theirs as well.
STENCIL_SIZES, ENOUGH_ADJACENT = (0, 5, 21, 27), (0, 5, 12, 24)
MOST_CANDIDATES = 256
MOST_MOVES = 8
# The prior variance of the linear part. It is large enough for linear fields to come out to 6 digits.
_LINEAR_VARIANCE = 1e7
# That of the quadratic part, which keeps the curvature at a wall, where a natural spline has none.
_QUADRATIC_VARIANCE = 10.0
LEAST_PIVOT = 1e-7
# A mesh's stencil that spreads less than this across its length lies in a plane.
FLATNESS = 1e-9
# Up to this many points, comparing each with every node is quicker than building a tree.
_FEW_POINTS = 32


class Stencils(NamedTuple):
    """For each of k points, the nodes (k, s) around it, nearest first, and their weights (k, s)."""

    nodes: Integers
    weights: Floats

    @classmethod
    def find(
        cls,
        nodes: Floats,
        neighbours: "csr_array",
        points: Floats,
        dimension: int,
        flatness: float = FLATNESS,
    ) -> "Stencils":
        """At `points` (k, d), on a mesh of this `dimension`, whose `nodes` (n, d) have these `neighbours`.

        A direction in which a stencil spreads by less than `flatness` times its length is left out.
        """
        from scipy.spatial import KDTree, distance

        if len(points) <= _FEW_POINTS:
            nearest = distance.cdist(points, nodes, "sqeuclidean").argmin(axis=1)
        else:
            nearest = KDTree(nodes, balanced_tree=False, compact_nodes=False).query(points)[1]
        graph = (
            neighbours.indptr.astype(np.int32, copy=False),
            neighbours.indices.astype(np.int32, copy=False),
        )
        arrays = np.ascontiguousarray(nodes, float), np.ascontiguousarray(points, float)
        return cls(*_stencils(*arrays, *graph, nearest, dimension, flatness))

    def __call__(self, values: Floats) -> Floats:
        """The field `values` (n, C) at the points, (k, C). It is NaN where the nearest node is."""
        return _interpolate(np.ascontiguousarray(values, float), self.nodes, self.weights)


@vector_kernel
def _interpolate(values: Floats, nodes: Integers, weights: Floats) -> Floats:
    """A value may pass its stencil's extreme by no more than that passes the median, nor change sign.

    So a slope runs on to the wall and a smooth peak keeps its tip, but a plateau has no overshoot.
    """
    size = nodes.shape[1]
    result, around = np.empty((len(nodes), values.shape[1])), np.empty(size)
    for point in range(len(nodes)):
        for column in range(values.shape[1]):
            first, value, low, high = values[nodes[point, 0], column], 0.0, np.inf, -np.inf
            for slot in range(size):
                other = values[nodes[point, slot], column]
                around[slot] = first if np.isnan(other) else other
                value += weights[point, slot] * (around[slot] - first)
                low, high = min(low, around[slot]), max(high, around[slot])
            value += first
            if value < low or value > high:
                median = _median(around, nodes[point])
                value = max(value, 2 * low - median, 0.0 if low >= 0 else -np.inf)
                value = min(value, 2 * high - median, 0.0 if high <= 0 else np.inf)
            result[point, column] = value
    return result


@vector_kernel
def _median(values: Floats, nodes: Integers) -> float:
    """The median over a stencil, without the repeats of its first node that fill it up."""
    count = 1
    while count < len(nodes) and nodes[count] != nodes[0]:
        count += 1
    median = -np.inf
    for slot in range(count):
        below = 0
        for other in range(count):
            below += values[other] < values[slot]
        if 2 * below <= count:
            median = max(median, values[slot])
    return median


@vector_kernel
def _stencils(
    nodes: Floats,
    points: Floats,
    starts: Integers,
    adjacent: Integers,
    nearest: Integers,
    dimension: int,
    flatness: float,
) -> tuple[Integers, Floats]:
    size = STENCIL_SIZES[dimension]
    chosen, weights = np.empty((len(points), size), np.int64), np.zeros((len(points), size))
    candidates, slots = np.empty(MOST_CANDIDATES, np.int64), np.empty(size, np.int64)
    # The last column of each holds the point itself.
    offsets, local = np.zeros((3, MOST_CANDIDATES + 1)), np.zeros((3, MOST_CANDIDATES + 1))
    gaps, gram = np.empty(MOST_CANDIDATES), np.empty((size + 1, size + 1))
    for point in range(len(points)):
        centre = nearest[point]
        # Among thin cells the nearest node may be some layers away from the point's own cell.
        for _ in range(MOST_MOVES):
            count = gather(starts, adjacent, centre, ENOUGH_ADJACENT[dimension], candidates)
            for axis in range(nodes.shape[1]):
                for slot in range(count):
                    offsets[axis, slot] = nodes[candidates[slot], axis] - nodes[centre, axis]
                offsets[axis, count] = points[point, axis] - nodes[centre, axis]
            _whiten(offsets, count, dimension, flatness, local)
            used = _nearest_first(local, count, gaps, slots)
            if slots[0] == 0:
                break
            centre = candidates[slots[0]]
        _spline_weights(local, slots[:used], count, gram, weights[point])
        for slot in range(size):
            chosen[point, slot] = candidates[slots[slot if slot < used else 0]]
    return chosen, weights


@vector_kernel
def gather(starts: Integers, adjacent: Integers, centre: int, enough: int, found: Integers) -> int:
    """List the centre and the nodes adjacent to it, and those adjacent to them if they are too few."""
    found[0], count, expanded, last = centre, 1, 0, 1
    while expanded < last:
        for other in adjacent[starts[found[expanded]] : starts[found[expanded] + 1]]:
            known = 0
            for slot in range(count if expanded else 1):
                known += found[slot] == other
            if not known and count < len(found):
                found[count] = other
                count += 1
        if expanded == 0 and count < enough:
            last = count
        expanded += 1
    return count


@vector_kernel
def _whiten(offsets: Floats, count: int, dimension: int, flatness: float, local: Floats) -> None:
    """Write the offsets' coordinates along their principal axes, each in units of their spread along it."""
    length = 0.0
    for axis in range(dimension):
        x, y, z = _principal_axis(offsets, count)
        spread = 0.0
        for slot in range(count + 1):
            along = x * offsets[0, slot] + y * offsets[1, slot] + z * offsets[2, slot]
            offsets[0, slot] -= along * x
            offsets[1, slot] -= along * y
            offsets[2, slot] -= along * z
            local[axis, slot] = along
            spread += along * along if slot < count else 0.0
        spread = np.sqrt(spread / count)
        length = max(length, spread)
        scale = 1 / spread if spread > flatness * length else 0.0
        for slot in range(count + 1):
            local[axis, slot] *= scale


@vector_kernel
def _principal_axis(offsets: Floats, count: int) -> tuple[float, float, float]:
    """One step of the power method, from the longest offset."""
    longest, best = -1.0, 0
    for slot in range(count):
        square = offsets[0, slot] ** 2 + offsets[1, slot] ** 2 + offsets[2, slot] ** 2
        if square > longest:
            longest, best = square, slot
    x = y = z = 0.0
    for slot in range(count):
        along = offsets[0, slot] * offsets[0, best] + offsets[1, slot] * offsets[1, best]
        along = (along + offsets[2, slot] * offsets[2, best]) / max(longest, 1e-300)
        x, y, z = x + along * offsets[0, slot], y + along * offsets[1, slot], z + along * offsets[2, slot]
    norm = max(np.sqrt(x * x + y * y + z * z), 1e-300)
    return x / norm, y / norm, z / norm


@vector_kernel
def _nearest_first(local: Floats, count: int, gaps: Floats, slots: Integers) -> int:
    """Fill `slots` with the candidates nearest to the point, in order, and say how many there are."""
    used = 0
    for slot in range(count):
        gaps[slot] = gap = _squared_distance(local, slot, count)
        place, used = used, min(used + 1, len(slots))
        while place > 0 and gaps[slots[place - 1]] > gap:
            if place < used:
                slots[place] = slots[place - 1]
            place -= 1
        if place < used:
            slots[place] = slot
    return used


@vector_kernel
def _squared_distance(local: Floats, a: int, b: int) -> float:
    return (
        (local[0, a] - local[0, b]) ** 2 + (local[1, a] - local[1, b]) ** 2 + (local[2, a] - local[2, b]) ** 2
    )


@vector_kernel
def spline_kernel(square: float, linear: float) -> float:
    """The covariance of two places, from their squared distance and one plus their dot product."""
    return square * np.sqrt(square) + linear * (_LINEAR_VARIANCE + _QUADRATIC_VARIANCE * linear)


@vector_kernel
def _spline_weights(local: Floats, slots: Integers, point: int, gram: Floats, weights: Floats) -> None:
    """Solve for the weights by Cholesky's method, with the point's own row as the right-hand side."""
    size = len(slots)
    for row in range(size + 1):
        a = slots[row] if row < size else point
        for column in range(min(row + 1, size)):
            b = slots[column]
            square = _squared_distance(local, a, b)
            linear = 1 + local[0, a] * local[0, b] + local[1, a] * local[1, b] + local[2, a] * local[2, b]
            gram[column, row] = spline_kernel(square, linear)
    for column in range(size):
        pivot = gram[column, column]
        # A node that repeats another gets no weight.
        scale = 1 / np.sqrt(pivot) if pivot > LEAST_PIVOT else 0.0
        own = gram[column, column : size + 1]
        for row in range(len(own)):
            own[row] *= scale
        own[0] = scale
        for later in range(column + 1, size):
            factor, source, target = gram[column, later], gram[column, later : size + 1], gram[later, later:]
            for row in range(len(source)):
                target[row] -= factor * source[row]
    for column in range(size - 1, -1, -1):
        total = gram[column, size]
        for later in range(column + 1, size):
            total -= gram[column, later] * weights[later]
        weights[column] = total * gram[column, column]
