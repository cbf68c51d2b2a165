"""Ordering nodes from coarse to fine, with weights that interpolate each from coarser ones."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import finite_kernel

# In 2-D, 16 parents interpolate about as well as a quartic, and the nearest 6 as a quadratic.
PARENTS, NEAREST = 16, 6
# Each node that is kept rules out this many neighbours, which thins a level to under a half.
_THINNING = 3
_COARSEST = 128
# The kernel's length in distances to the farthest parent, the ridge that keeps the weights small, and the
# variance of the unknown mean.
_LENGTH, _RIDGE, _MEAN_VARIANCE = 2.0, 1e-7, 100.0


class Hierarchy(NamedTuple):
    """Nodes from coarse to fine.

    Attributes
    ----------
    order : array of shape (n,)
        The nodes. Level l holds those at the places `edges[l]:edges[l + 1]`.
    edges : array of shape (levels + 1,)
    parents : array of shape (n, PARENTS)
        For the node at each place, the places of the nearest coarser nodes, nearest first.
    weights : array of shape (n, PARENTS + NEAREST)
        Those that interpolate from all its parents, and then those that use the nearest alone.
    """

    order: Integers
    edges: Integers
    parents: Integers
    weights: Floats


def build_hierarchy(points: Floats) -> Hierarchy:
    """The hierarchy of `points` (n, d), of which there must be more than a few hundred."""
    from scipy.spatial import KDTree

    def nearest(among: Floats, queries: Floats, count: int) -> Integers:
        return KDTree(among, balanced_tree=False).query(queries, count)[1]

    points = points.astype(np.float64)
    # In the tree's order, neighbours in space are neighbours in memory.
    kept, levels = KDTree(points, balanced_tree=False).indices, list[Integers]()
    while len(kept) > _COARSEST:
        stay = _independent_set(nearest(points[kept], points[kept], _THINNING + 1))
        levels.insert(0, kept[~stay])
        kept = kept[stay]
    order, edges = np.concatenate([kept, *levels]), np.cumsum([0, len(kept), *map(len, levels)])
    ordered, parents = points[order], np.zeros((len(order), PARENTS), np.uint32)
    for start, stop in pairwise(edges[1:]):
        parents[start:stop] = nearest(ordered[:start], ordered[start:stop], PARENTS)
    return Hierarchy(order.astype(np.uint32), edges, parents, _interpolation_weights(ordered, parents))


@finite_kernel
def _independent_set(neighbours: Integers) -> Booleans:
    """Greedily, nodes of which none is a neighbour of an earlier one. Every other node stays at most."""
    stay, covered = np.zeros(len(neighbours), np.bool_), np.zeros(len(neighbours), np.bool_)
    for node in range(1, len(neighbours)):
        if not covered[node] and not stay[node - 1]:
            stay[node] = True
            for slot in range(neighbours.shape[1]):
                covered[neighbours[node, slot]] = True
    return stay


@finite_kernel
def _interpolation_weights(points: Floats, parents: Integers) -> Floats:
    """Kriging weights under an inverse multiquadric kernel."""
    weights, system = np.empty((len(points), PARENTS + NEAREST), np.float32), np.empty((PARENTS, PARENTS + 1))
    offsets = np.zeros((points.shape[1], PARENTS + 1))
    for node in range(len(points)):
        for axis in range(len(offsets)):
            for slot in range(PARENTS):
                offsets[axis, slot] = points[parents[node, slot], axis] - points[node, axis]
        _kernel_system(offsets, system)
        _eliminate(system, 0, NEAREST, weights[node, PARENTS:])
        _eliminate(system, NEAREST, PARENTS, weights[node, :PARENTS])
    return weights


@finite_kernel
def _kernel_system(offsets: Floats, system: Floats) -> None:
    """The kernel between the parents, and in the last column from them to the node, which is at zero."""
    farthest = 1e-30
    for axis in range(len(offsets)):
        farthest += offsets[axis, PARENTS - 1] ** 2
    for row in range(PARENTS):
        for column in range(PARENTS + 1):
            square = 0.0
            for axis in range(len(offsets)):
                square += (offsets[axis, row] - offsets[axis, column]) ** 2
            system[row, column] = _MEAN_VARIANCE + 1 / np.sqrt(1 + square / (_LENGTH**2 * farthest))
        system[row, row] += _RIDGE


@finite_kernel
def _eliminate(system: Floats, start: int, stop: int, weights: Floats) -> None:
    """Go on with Gauss-Jordan elimination, and write the solution for the first `stop` rows, summing to 1."""
    for pivot in range(start, stop):
        for row in range(PARENTS):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot + 1, PARENTS + 1):
                    system[row, column] -= factor * system[pivot, column]
    total = 0.0
    for row in range(stop):
        total += system[row, -1] / system[row, row]
    for row in range(stop):
        weights[row] = system[row, -1] / (system[row, row] * total)
