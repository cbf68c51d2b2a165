"""Sharing particles' masses among the nodes of a grid or mesh. Every particle's shares sum to one."""

from typing import cast

import numpy as np

from barchan.geometry.domain import Domain
from barchan.geometry.footprints import OFFSET, RAMP, WIDTH
from barchan.geometry.grid import Grid
from barchan.geometry.mesh import Mesh
from barchan.geometry.period import shortest_offsets
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel

# A smaller share comes from rounding, where a box's edge is a cell's edge.
_LEAST_SHARE = 1e-10
_MESH_BATCH = 20_000
_ByAxis = tuple[Floats, ...]


def deposit(points: Floats, masses: Floats, footprints: Floats, domain: Domain, periods: Floats) -> Floats:
    """(n_nodes,) the mass that falls to each node.

    Mass outside the domain goes round any axis that has one of the (d,) `periods`, or to the nearest nodes.
    """
    boxes = footprints.copy()
    boxes[:, OFFSET] += points
    if periods.any():
        middle = (domain.points.min(axis=0) + domain.points.max(axis=0)) / 2
        boxes[:, OFFSET] = middle + shortest_offsets(boxes[:, OFFSET] - middle, periods)
    if isinstance(domain, Grid):
        return _on_grid(boxes, masses, domain, periods)
    return _on_mesh(boxes, masses, cast(Mesh, domain))


def _on_grid(boxes: Floats, masses: Floats, grid: Grid, periods: Floats) -> Floats:
    # The kernel sees three rising axes: falling ones are mirrored, and missing ones come first with one node.
    signs = np.array([np.sign(edges[1] - edges[0]) for edges in grid.edges])
    boxes[:, OFFSET] *= signs
    missing = 3 - grid.ndim
    rising = [np.zeros(1)] * missing + [sign * axis for sign, axis in zip(signs, grid.axes, strict=True)]
    # A periodic axis has a copy on each side, whose cells stand for the same nodes.
    axes = tuple(
        np.concatenate([axis - period, axis, axis + period]) if period > np.ptp(axis) else axis
        for axis, period in zip(rising, [0.0] * missing + list(periods), strict=True)
    )
    nodes = tuple(np.arange(len(cells)) % len(axis) for cells, axis in zip(axes, rising, strict=True))
    edges = tuple((axis[1:] + axis[:-1]) / 2 for axis in axes)
    return _scatter(np.pad(boxes, ((0, 0), (0, 0), (missing, 0))), masses, axes, edges, nodes).ravel()


@kernel
def _scatter(
    boxes: Floats, masses: Floats, axes: _ByAxis, edges: _ByAxis, nodes: tuple[Integers, ...]
) -> Floats:
    totals = np.zeros((nodes[0][-1] + 1, nodes[1][-1] + 1, nodes[2][-1] + 1))
    shares = np.empty((3, max(len(axes[0]), len(axes[1]), len(axes[2]))))
    first, stop = np.empty(3, np.int64), np.empty(3, np.int64)
    for particle in range(len(masses)):
        for axis in range(3):
            box = boxes[particle, :, axis]
            first[axis], stop[axis] = _share_along(box, axes[axis], edges[axis], shares[axis])
        for i in range(first[0], stop[0]):
            for j in range(first[1], stop[1]):
                mass = masses[particle] * shares[0, i] * shares[1, j]
                for k in range(first[2], stop[2]):
                    totals[nodes[0][i], nodes[1][j], nodes[2][k]] += mass * shares[2, k]
    return totals


@kernel
def _share_along(box: Floats, nodes: Floats, edges: Floats, shares: Floats) -> tuple[int, int]:
    """Fill in the share of each cell along one axis; return the range of cells."""
    centre, wide, narrow = box[OFFSET], max(box[WIDTH], box[RAMP]), min(box[WIDTH], box[RAMP])
    if wide == 0:
        return _share_point(centre, nodes, shares)
    reach = (wide + narrow) / 2 * (1 - _LEAST_SHARE)
    first, last = _count_below(edges, centre - reach), _count_below(edges, centre + reach)
    before = 0.0
    for cell in range(first, last):
        up_to_edge = _fraction_below(edges[cell] - centre, wide, narrow)
        shares[cell], before = max(up_to_edge - before, 0.0), up_to_edge
    shares[last] = 1 - before
    return first, last + 1


@inline
def _share_point(position: float, nodes: Floats, shares: Floats) -> tuple[int, int]:
    """Share a point mass between the two nodes around it, which keeps its centre of mass."""
    above = _count_below(nodes, position)
    if above == 0 or above == len(nodes):
        end = max(above - 1, 0)
        shares[end] = 1.0
        return end, end + 1
    share = (position - nodes[above - 1]) / (nodes[above] - nodes[above - 1])
    shares[above] = share if _LEAST_SHARE < share < 1 - _LEAST_SHARE else round(share)
    shares[above - 1] = 1 - shares[above]
    return above - 1, above + 1


@inline
def _fraction_below(offset: float, wide: float, narrow: float) -> float:
    """The distribution function of the trapezoid that is one centred box convolved with another."""
    inside = max((wide + narrow) / 2 - abs(offset), 0.0)
    tail = inside * inside / (2 * wide * narrow) if inside < narrow else (inside - narrow / 2) / wide
    return tail if offset < 0 else 1 - tail


@kernel
def _count_below(rising: Floats, value: float) -> int:
    """`np.searchsorted`, which takes Numba seconds to compile."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        if rising[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


def _on_mesh(boxes: Floats, masses: Floats, mesh: Mesh) -> Floats:
    """Share each particle among the nodes by a hat function as wide as its footprint or the spacing."""
    from scipy.spatial import KDTree

    tree, steps = KDTree(mesh.points), mesh.spacing
    totals = np.zeros(len(steps))
    for start in range(0, len(masses), _MESH_BATCH):
        batch = slice(start, start + _MESH_BATCH)
        centres, sizes = boxes[batch, OFFSET], np.hypot(boxes[batch, WIDTH], boxes[batch, RAMP])
        distance, nearest = tree.query(centres)
        # A particle beyond the mesh is drawn at the nearest node, and a point mass on a node stays there.
        step = steps[nearest, None]
        centres = np.where(distance[:, None] > np.maximum(sizes, 2 * step), mesh.points[nearest], centres)
        step = np.where((distance == 0) & ~sizes.any(axis=1), 0, step.T).T
        reach = np.maximum(np.maximum(sizes, step), 1.5 * np.abs(centres - mesh.points[nearest]))
        covered = tree.query_ball_point(centres, reach.max(axis=1), p=np.inf)
        owners = np.repeat(np.arange(len(centres)), [len(nodes) for nodes in covered])
        nodes = np.concatenate(covered)
        heights = 1 - np.abs(mesh.points[nodes] - centres[owners]) / np.where(reach > 0, reach, 1)[owners]
        weights = np.where(heights > _LEAST_SHARE, heights, 0).prod(axis=1) * mesh.volumes[nodes]
        shares = weights / np.bincount(owners, weights)[owners]
        totals += np.bincount(nodes, masses[batch][owners] * shares, len(totals))
    return totals
