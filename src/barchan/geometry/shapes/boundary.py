"""The facets that outline a shape, and the nearest of them to any point."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from barchan.geometry.shapes.cells import Cells, in_3d
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel, step

# Facets are searched in runs of this many neighbours, each with a bounding box.
_RUN = 16
_TINY = 1e-300
# The least cosine between normals that face the same way: a right angle must fail it clearly.
_FACING = 0.2
# The least cosine between a facet's normal and the mean at its corner, where a wall merely curves.
_SMOOTH = 0.95
# Facets that are nearer than this share of their width touch.
_TOUCHING = 1e-3
# Facets that share the nearest edge or corner are equally near, up to rounding.
TIE = 1e-9


class Nearest(NamedTuple):
    """For k points: the nearest facet (k,), or -1 if none qualifies, and the offset (k, d) from it."""

    facets: Integers
    offsets: Floats


@dataclass(frozen=True, eq=False)
class Boundary:
    """The exposed sides of a mesh. For a surface or a curve, they are its own cells and then its rim.

    Attributes
    ----------
    vertices : array of shape (v, d)
    facets : array of shape (f, 3)
        Triangles. An edge or a point repeats its last vertex.
    owners : array of shape (f,)
        The cell that each facet belongs to.
    cells : Cells
    """

    vertices: Floats
    facets: Integers
    owners: Integers
    cells: Cells

    @classmethod
    def of(cls, cells: Cells) -> "Boundary":
        from scipy.spatial import KDTree

        parts = [(cells.sides[cells.exposed], cells.owners[cells.exposed])]
        if not cells.fills_space:
            parts.append(_own_simplices(cells))
        facets = np.concatenate([part[:, np.minimum(range(3), part.shape[1] - 1)] for part, _ in parts])
        order = KDTree(cells.vertices[facets].mean(axis=1)).indices
        whole = cls(cells.vertices, facets[order], np.concatenate([part[1] for part in parts])[order], cells)
        # Where cells meet without sharing whole sides, as at hanging nodes, the sides are back to back.
        behind = whole.nearest(whole.centres, -whole.normals, _TOUCHING * whole.widths).facets
        joined = (
            (behind >= 0)
            & (whole.n_corners == cells.dimension)
            & (whole.n_corners[behind] == cells.dimension)
        )
        return whole.take(np.flatnonzero(~joined))

    def moved(self, vertices: Floats) -> "Boundary":
        """The same facets at other `vertices`."""
        return replace(self, vertices=vertices)

    def take(self, facets: Integers) -> "Boundary":
        """Some of the facets."""
        return replace(self, facets=self.facets[facets], owners=self.owners[facets])

    @cached_property
    def n_corners(self) -> Integers:
        """(f,) 3 for a triangle, 2 for an edge and 1 for a point."""
        return 1 + np.count_nonzero(np.diff(self.facets, axis=1), axis=1)

    @cached_property
    def centres(self) -> Floats:
        """(f, d) the facets' centroids."""
        counted = np.arange(3) < self.n_corners[:, None]
        return np.einsum("fcd,fc->fd", self.vertices[self.facets], counted / self.n_corners[:, None])

    @cached_property
    def _area_vectors(self) -> Floats:
        first, second, third = in_3d(self.vertices[self.facets.T.ravel()]).reshape(3, -1, 3)
        edges, away = second - first, first - in_3d((self.cells.corners @ self.vertices)[self.owners])
        counts, dimension = self.n_corners[:, None], self.cells.dimension
        spanned = np.where(counts == 3, np.cross(edges, third - first) / 2, np.cross(edges, [0, 0, 1]))
        if dimension == 3:
            return spanned * np.sign(_dots(spanned, away))[:, None]
        lengths = np.where(counts > 1, np.sqrt(_dots(edges, edges))[:, None], 1)
        away -= edges * _dots(edges, away)[:, None] / np.maximum(lengths**2, _TINY)
        away = lengths * _unit(away)
        return np.where(counts > dimension, spanned, away)[:, : self.vertices.shape[1]]

    @cached_property
    def areas(self) -> Floats:
        """(f,) areas of triangles, lengths of edges, and 1 for a point."""
        return np.sqrt(_dots(self._area_vectors, self._area_vectors))

    @cached_property
    def normals(self) -> Floats:
        """(f, d) unit normals, away from the cell. Those of a surface follow the order of its corners."""
        return _unit(self._area_vectors)

    @cached_property
    def corner_normals(self) -> Floats:
        """(f, 3, d) at each corner, the mean of the normals of the facets that meet there."""
        sums, counted = np.zeros_like(self.vertices), np.arange(3) < self.n_corners[:, None]
        np.add.at(sums, self.facets, self.normals[:, None] * counted[..., None])
        return _unit(sums[self.facets])

    def smooth_normals(self, facets: Integers, points: Floats) -> Floats:
        """(k, d) the normals of the curved wall at `points` on these `facets`. Sharp edges stay sharp."""
        own, corners = self.normals[facets, None], self.corner_normals[facets]
        corners = np.where((own * corners).sum(axis=2, keepdims=True) > _SMOOTH, corners, own)
        gaps = np.linalg.norm(self.vertices[self.facets[facets]] - points[:, None], axis=2)
        weights = (np.arange(3) < self.n_corners[facets, None]) / (
            gaps + 1e-9 * self.widths[facets, None] + 1e-100
        )
        return _unit(np.einsum("kc,kcd->kd", weights, corners))

    @cached_property
    def widths(self) -> Floats:
        """(f,) the length of each facet's longest edge."""
        corners = self.vertices[self.facets]
        return np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)

    @cached_property
    def _search(self) -> tuple[Floats, ...]:
        corners = in_3d(self.vertices[self.facets.ravel()])
        starts = np.arange(0, len(corners), 3 * _RUN)
        lows, highs = (extreme.reduceat(corners, starts).T.copy() for extreme in (np.minimum, np.maximum))
        return corners, in_3d(self.normals), lows, highs

    def nearest(
        self, points: Floats, facing: Floats | None = None, reach: Floats | float = np.inf
    ) -> Nearest:
        """The nearest facet to each of `points` (k, d), of those within `reach` and `facing` its way."""
        directions = np.zeros((len(points), 3)) if facing is None else in_3d(facing)
        facets, offsets = _nearest(in_3d(points), directions, np.full(len(points), reach), *self._search)
        return Nearest(facets, offsets[:, : points.shape[1]])

    def signed_distances(self, points: Floats) -> tuple[Floats, Integers]:
        """The distances (k,) to the nearest facets (k,), negative inside a shape that fills space."""
        facets, offsets = self.nearest(points)
        distances = np.linalg.norm(offsets, axis=1)
        if self.cells.fills_space:
            distances *= np.where(_dots(offsets, self.normals[facets]) > 0, 1, -1)
        return distances, facets


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("kd,kd->k", a, b)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), _TINY)


def _own_simplices(cells: Cells) -> tuple[Integers, Integers]:
    """A surface's triangles or a curve's segments, as a fan from each cell's first vertex."""
    first = cells.layout.connectivity[cells.layout.offsets[cells.owners]]
    apart = (cells.sides != first[:, None]).all(axis=1)
    return np.column_stack([first, cells.sides])[apart], cells.owners[apart]


# The kernels hold vectors as tuples, which need no allocation.
Vector = tuple[float, float, float]


@step
def _row(array: Floats, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@step
def _plus(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@step
def _inner(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@step
def _from_segment(offset: Vector, edge: Vector) -> Vector:
    """The offset from the nearest point of an edge, given the offset from its start."""
    return _plus(offset, -min(max(_inner(offset, edge) / max(_inner(edge, edge), _TINY), 0.0), 1.0), edge)


@step
def _from_facet(point: Vector, corners: Floats, facet: int) -> Vector:
    a, b, c = _row(corners, 3 * facet), _row(corners, 3 * facet + 1), _row(corners, 3 * facet + 2)
    ab, ac, offset = _plus(b, -1.0, a), _plus(c, -1.0, a), _plus(point, -1.0, a)
    best = _from_segment(offset, ab)
    if b == c:
        return best
    bb, bc, cc = _inner(ab, ab), _inner(ab, ac), _inner(ac, ac)
    determinant = bb * cc - bc * bc
    u = (cc * _inner(offset, ab) - bc * _inner(offset, ac)) / determinant
    v = (bb * _inner(offset, ac) - bc * _inner(offset, ab)) / determinant
    if u >= 0 and v >= 0 and u + v <= 1:
        return _plus(_plus(offset, -u, ab), -v, ac)
    for other in (_from_segment(offset, ac), _from_segment(_plus(point, -1.0, b), _plus(c, -1.0, b))):
        if _inner(other, other) < _inner(best, best):
            best = other
    return best


@kernel
def _nearest(
    points: Floats,
    facing: Floats,
    reach: Floats,
    corners: Floats,
    normals: Floats,
    lows: Floats,
    highs: Floats,
) -> tuple[Integers, Floats]:
    facets, offsets, gaps = np.full(len(points), -1), np.zeros((len(points), 3)), np.empty(lows.shape[1])
    for index in range(len(points)):
        point, least, squarest = _row(points, index), reach[index] ** 2, 0.0
        direction, gaps[:] = _row(facing, index), 0
        for axis in range(3):
            for run in range(len(gaps)):
                gaps[run] += max(lows[axis, run] - point[axis], point[axis] - highs[axis, run], 0.0) ** 2
        # Begin with the nearest box, which rules out most of the others.
        start = int(gaps.argmin())
        for turn in range(len(gaps)):
            run = turn + start if turn + start < len(gaps) else turn + start - len(gaps)
            if gaps[run] > least * (1 + TIE):
                continue
            for facet in range(run * _RUN, min((run + 1) * _RUN, len(normals))):
                if _inner(direction, _row(normals, facet)) < _FACING * _inner(direction, direction):
                    continue
                offset = _from_facet(point, corners, facet)
                # Of tied facets, the one that faces the point most squarely tells inside from outside.
                distance, squareness = _inner(offset, offset), abs(_inner(offset, _row(normals, facet)))
                if distance < least * (1 - TIE) or (distance <= least * (1 + TIE) and squareness > squarest):
                    least, squarest, facets[index] = distance, squareness, facet
                    offsets[index, 0], offsets[index, 1], offsets[index, 2] = offset
    return facets, offsets
