"""Values between the nodes of a domain, as weighted sums of those around."""

from functools import reduce
from weakref import WeakKeyDictionary

import numpy as np

from barchan.geometry.domain import Domain
from barchan.geometry.grid import Grid
from barchan.geometry.period import Period, period_lengths, shortest_offsets
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.errors import InputError

_CHUNK = 100_000


class Cloud:
    """Nodes with a tree over them, in which distances go the short way round periodic axes."""

    def __init__(self, points: Floats, period: Period = None) -> None:
        from scipy.spatial import KDTree

        self.lengths = period_lengths(period, points.shape[1])
        if period:
            # The tree wants nodes in [0, length), and the remainder of a tiny negative rounds up to length.
            periodic = self.lengths > 0
            points = points.copy()
            points[:, periodic] = points[:, periodic] % self.lengths[periodic] % self.lengths[periodic]
        self.points = points
        self.tree = KDTree(points, balanced_tree=False, boxsize=self.lengths if period else None)

    def offsets(self, points: Floats, nodes: Integers) -> Floats:
        """The vectors (..., d) to `points` from `nodes`."""
        return shortest_offsets(points - self.points[nodes], self.lengths)

    def is_near(self, queries: Floats) -> Booleans:
        """Whether each query is no farther from a node than that node's own neighbours are."""
        distances, nearest = self.tree.query(queries)
        rank = min(self.points.shape[1] + 1, len(self.points))
        return distances <= 0.9 * self.tree.query(self.points[nearest], [rank])[0][:, 0]

    def stencils(self, queries: Floats) -> tuple[Integers, Floats]:
        """Nodes and weights (k, s) that take the nearest node's value, moved along the local gradient."""
        ndim = self.points.shape[1]
        near = self.tree.query(queries, range(1, min(4 * ndim, len(self.points)) + 1))[1]
        offsets = self.offsets(self.points[near], near[:, :1])
        weighted = offsets / np.maximum((offsets**2).sum(axis=2, keepdims=True), np.finfo(float).tiny)
        # The ridge leaves no slope in a direction that the neighbours do not span.
        normal = weighted.mT @ offsets + 1e-6 * np.eye(ndim)
        weights = (weighted @ np.linalg.solve(normal, self.offsets(queries, near[:, 0])[..., None]))[..., 0]
        weights[:, 0] = 1 - weights.sum(axis=1)
        return near, weights

    def interpolate(self, values: Floats, queries: Floats) -> Floats:
        """Values (n, ...) at the queries, kept within the range of their neighbours."""
        columns = values.reshape(len(values), -1)
        result = np.empty((len(queries), columns.shape[1]), values.dtype)
        for start in range(0, len(queries), _CHUNK):
            near, weights = self.stencils(queries[start : start + _CHUNK])
            around = columns[near]
            moved = around[:, 0] + np.einsum("ksc,ks->kc", around - around[:, :1], weights)
            result[start : start + _CHUNK] = np.clip(moved, around.min(axis=1), around.max(axis=1))
        return result.reshape(-1, *values.shape[1:])


# A mesh keeps its tree, so that new points cost no more on a large mesh than on a small one.
_clouds: WeakKeyDictionary[Domain, Cloud] = WeakKeyDictionary()


def stencils(domain: Domain, points: Floats) -> tuple[Integers, Floats]:
    """For each of `points` (k, d), nodes and weights (k, s): multilinear on a grid, linear on a mesh."""
    if not isinstance(domain, Grid):
        cloud = _clouds[domain] = _clouds.get(domain) or Cloud(domain.points, domain.period)
        near, weights = cloud.stencils(points)
        # A stretched cell reaches as far as its volume over its short sides.
        gaps = np.linalg.norm(cloud.offsets(domain.points[near], near[:, :1]), axis=2)
        short = np.where(gaps > 0, gaps, np.inf).min(axis=1)
        reach = np.maximum(gaps.max(axis=1), domain.volumes[near[:, 0]] / short ** (domain.ndim - 1))
        refuse_outside(points, np.linalg.norm(cloud.offsets(points, near[:, 0]), axis=1) > reach)
        return near, weights
    ends = np.sort([edges[[0, -1]] for edges in domain.edges])
    lengths = period_lengths(domain.period, domain.ndim)
    refuse_outside(points, (points != np.clip(points, *ends.T))[:, lengths == 0].any(axis=1))
    return reduce(_product, map(_between, domain.axes, points.T, lengths))[:2]


def refuse_outside(points: Floats, outside: Booleans) -> None:
    for index in np.flatnonzero(outside)[:1]:
        reason = f"The point {points[index].tolist()} lies outside the domain. Check its units."
        raise InputError(reason, argument="points", row=int(index))


def _between(axis: Floats, coordinates: Floats, period: float) -> tuple[Integers, Floats, int]:
    order = np.argsort(axis)
    if period:
        rising = np.append(axis[order], max(axis.min() + period, axis.max()))
        place = np.interp(rising[0] + (coordinates - rising[0]) % period, rising, np.arange(len(rising)))
        below = place.astype(np.int64)
        nodes = order[np.column_stack([below, below + 1]) % len(axis)]
        return nodes, np.column_stack([1 - place + below, place - below]), len(axis)
    place = np.interp(coordinates, axis[order], order)
    below = place.astype(np.int64)
    above, share = np.minimum(below + 1, len(axis) - 1), place - below
    return np.column_stack([below, above]), np.column_stack([1 - share, share]), len(axis)


def _product(
    first: tuple[Integers, Floats, int], second: tuple[Integers, Floats, int]
) -> tuple[Integers, Floats, int]:
    nodes = first[0][:, :, None] * second[2] + second[0][:, None]
    weights = first[1][:, :, None] * second[1][:, None]
    return nodes.reshape(len(nodes), -1), weights.reshape(len(nodes), -1), first[2] * second[2]
