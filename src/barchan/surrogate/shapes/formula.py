"""A probe on a changing shape in plain NumPy, for export. `geometry.shapes` computes the same in kernels."""

import inspect
from functools import reduce

import numpy as np

from barchan.export.expression import take
from barchan.export.loops import in_blocks, iterate
from barchan.geometry.shapes import boundary as facets
from barchan.geometry.shapes import interpolation as splines
from barchan.geometry.shapes.topology import CLOUD_FLATNESS, Topology
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.surrogate.shapes import measures


def at_fixed_places(stencils: splines.Stencils, values: Floats) -> Floats:
    """`stencils(values)`, (k, C) from (n, C)."""
    repeats = np.cumsum(stencils.nodes == stencils.nodes[:, :1], axis=1) > 1

    def at(row: Floats) -> Floats:
        nodes, weights, repeated = (row.reshape(3, -1)[index] for index in range(3))
        return _limited(take(values, nodes.astype(np.int64)), weights, repeated == 0)[None]

    return in_blocks(at, np.hstack([*stencils, repeats]), 1)


def on_moving_mesh(
    topology: Topology, vertices: Floats, values: Floats, points: Floats, tolerance: float
) -> Floats:
    """`values` (n, C) at `points` (k, d) when the vertices are (v, d); NaN outside the shape."""
    places, table = measures.nodes(topology, vertices[None])[0], _candidates(topology)
    dimension = topology.dimension if topology.cells else points.shape[1]
    slots = np.arange(min(splines.STENCIL_SIZES[dimension], table.shape[1]))

    def stencil(centre: Integers, point: Floats) -> tuple[Integers, Floats, Floats, Booleans]:
        """The nodes nearest first, their and the point's whitened offsets, and which slots are in use."""
        near = take(table, centre)
        used = ~(near == centre) | (np.arange(len(near)) == 0)
        origin = take(places, centre)
        local, target = _whitened(take(places, near) - origin, point - origin, used, dimension, topology)
        gaps = np.where(used, np.square(local - target).sum(axis=1), np.inf)
        ahead = (gaps < gaps[:, None]) | ((gaps == gaps[:, None]) & np.tri(len(near), k=-1, dtype=bool))
        chosen = (ahead.astype(float).sum(axis=1) == slots[:, None]).astype(float)
        return (chosen @ near).astype(np.int64), chosen @ local, target, chosen @ used.astype(float) > 0

    def at(block: Floats) -> Floats:
        def move(centre: Integers) -> tuple[Integers, Booleans]:
            nearest = stencil(centre, block[0])[0][0]
            return nearest, nearest == centre

        centre = iterate(move, _argmin(np.square(places - block).sum(axis=1)), splines.MOST_MOVES)
        nodes, local, target, used = stencil(centre, block[0])
        value = _limited(take(values, nodes), _spline_weights(local, target, used), used)
        return np.where(_outside(topology, vertices, block[0], nodes, tolerance), np.nan, value)[None]

    return in_blocks(at, points, 1)


def _candidates(topology: Topology) -> Integers:
    """(n, c) the nodes from which each node's stencil is drawn, filled up with the node itself."""
    graph = topology.neighbours
    enough = splines.ENOUGH_ADJACENT[topology.dimension if topology.cells else topology.points.shape[1]]
    links = (graph.indptr.astype(np.int32), graph.indices.astype(np.int32))
    found = np.empty(splines.MOST_CANDIDATES, np.int64)
    rows = [found[: splines.gather(*links, node, enough, found)].copy() for node in range(graph.shape[0])]
    width = max(map(len, rows))
    return np.array([np.append(row, np.full(width - len(row), row[0])) for row in rows])


def _argmin(values: Floats) -> Integers:
    """`np.argmin`, in operations that can be exported."""
    indices = np.where(values > values.min(), len(values), np.arange(len(values), dtype=float))
    return indices.min().astype(np.int64)


def _whitened(
    offsets: Floats, target: Floats, used: Booleans, dimension: int, topology: Topology
) -> tuple[Floats, Floats]:
    flatness, columns, length = splines.FLATNESS if topology.cells else CLOUD_FLATNESS, [], 0.0
    rows = np.concatenate([offsets, target[None]])
    for _ in range(dimension):
        own = rows[:-1]
        axis = (own @ take(own, _argmin(-np.square(own).sum(axis=1)))) @ own
        axis = axis / np.maximum(np.sqrt(axis @ axis), 1e-300)
        along = rows @ axis
        spread = np.sqrt(np.square(along[:-1]).sum() / used.astype(float).sum())
        rows, length = rows - along[:, None] * axis, np.maximum(length, spread)
        columns.append(along / np.where(spread > flatness * length, spread, np.inf))
    local = np.stack(columns, axis=1)
    return local[:-1], local[-1]


def _spline_weights(local: Floats, target: Floats, used: Booleans) -> Floats:
    """By Gauss-Jordan elimination, with the point's own column as the right-hand side."""
    both = np.concatenate([local, target[None]])
    squares = np.square(local[:, None] - both).sum(axis=2)
    system = np.where(used[:, None], inspect.unwrap(splines.spline_kernel)(squares, 1 + local @ both.T), 0)
    for slot, is_pivot in enumerate(np.eye(len(local), dtype=bool)):
        pivot = system[slot, slot]
        row = system[slot] / np.where(pivot > splines.LEAST_PIVOT, pivot, np.inf)
        system = np.where(is_pivot[:, None], row, system - system[:, slot, None] * row)
    return system[:, -1]


def _limited(around: Floats, weights: Floats, used: Booleans) -> Floats:
    """The weighted values (C,) of a stencil (s, C), held near its extremes."""
    first = around[0]
    around = np.where(around == around, around, first)  # Only NaN differs from itself.
    value, low, high = first + weights @ (around - first), around.min(axis=0), around.max(axis=0)
    below = ((around < around[:, None]) & used[:, None]).astype(float).sum(axis=1)
    median = np.where((2 * below <= used.astype(float).sum()) & used[:, None], around, -np.inf).max(axis=0)
    floor = np.maximum(2 * low - median, np.where(low >= 0, 0, -np.inf))
    ceiling = np.minimum(2 * high - median, np.where(high <= 0, 0, np.inf))
    return np.where(value < floor, floor, np.where(value > ceiling, ceiling, value))


def _outside(
    topology: Topology, vertices: Floats, point: Floats, nodes: Integers, tolerance: float
) -> Booleans:
    if not topology.cells:
        around = take(vertices, nodes[: 2 * len(point) + 1])
        return np.square(point - around[0]).sum() > np.square(around - around[0]).sum(axis=1).max()
    boundary = topology.boundary
    corners = [vertices[column] for column in boundary.facets.T]
    offsets = _from_facets(point, *corners)
    squares = np.square(offsets).sum(axis=1)
    widths = reduce(np.maximum, [np.square(corners[end] - corners[end - 1]).sum(axis=1) for end in range(3)])
    if not topology.cells.fills_space:
        return take(topology.at_wall, nodes[0]) & take(squares > widths, _argmin(squares))
    spanning = boundary.facets[:, : len(point)]
    outward = np.sign(
        (measures.faces(topology.vertices[None], spanning)[2][0] * boundary.normals).sum(axis=1)
    )
    _, areas, vectors = measures.faces(vertices[None], spanning)
    heights = outward * (offsets * vectors[0]).sum(axis=1) / areas[0]
    nearest = _argmin(np.where(squares <= squares.min() * (1 + facets.TIE), -abs(heights), np.inf))
    return take(topology.at_wall, nodes[0]) & take((heights > 0) & (squares > tolerance**2 * widths), nearest)


def _from_facets(point: Floats, a: Floats, b: Floats, c: Floats) -> Floats:
    """The offsets (f, d) of the point from the nearest place on each triangle, which may be an edge."""

    def dots(first: Floats, second: Floats) -> Floats:
        return (first * second).sum(axis=1, keepdims=True)

    def from_edge(start: Floats, end: Floats) -> Floats:
        offset, edge = point - start, end - start
        return offset - np.clip(dots(offset, edge) / np.maximum(dots(edge, edge), 1e-300), 0, 1) * edge

    def nearer(first: Floats, second: Floats) -> Floats:
        return np.where(dots(second, second) < dots(first, first), second, first)

    if len(point) < 3:
        return from_edge(a, b)
    ab, ac, offset = b - a, c - a, point - a
    determinant = dots(ab, ab) * dots(ac, ac) - np.square(dots(ab, ac))
    u = (dots(ac, ac) * dots(offset, ab) - dots(ab, ac) * dots(offset, ac)) / determinant
    v = (dots(ab, ab) * dots(offset, ac) - dots(ab, ac) * dots(offset, ab)) / determinant
    at_edge = reduce(nearer, [from_edge(a, b), from_edge(a, c), from_edge(b, c)])
    return np.where((u >= 0) & (v >= 0) & (u + v <= 1), offset - u * ab - v * ac, at_edge)
