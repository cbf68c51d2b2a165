"""Splitting each snapshot into its separate features, by a watershed with persistence.

The parameters play no part, so one segmentation serves every fold.
"""

from typing import NamedTuple

import numpy as np

from barchan.geometry.stencils import Cloud
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import kernel, step
from barchan.surrogate.methods.particles.normalised import NormalisedSnapshots, frame_of
from barchan.surrogate.subsets import drawn_rows

# With more features than this, the field is a texture, and matching them would take long.
MOST_FEATURES = 16
# As shares of the largest departure of all: fainter nodes are background, and fainter peaks no features.
_FAINTEST_NODE, _FAINTEST_PEAK = 0.005, 0.03
# A peak is part of a higher one if the saddle between them reaches this share of it, as along a ring.
_SHALLOW_SADDLE = 0.7
# Moments leave out what is below this share of a feature's peak, so that its neighbours' tails do not count.
_TAIL = 0.1
# Enough, by dimension, to keep a random cloud of nodes connected.
_NEIGHBOURS = {1: 4, 2: 8, 3: 14}
# This many snapshots are enough to tell whether features are separate.
_TRIAL_SNAPSHOTS = 8


class Detections(NamedTuple):
    """The D features of one snapshot.

    Attributes
    ----------
    labels : array of shape (n,)
        The feature that each node belongs to, or -1.
    frames : array of shape (D, 2 d + 1)
    directions : array of shape (D, C)
        The mean of each feature's unit values: for a scalar, its sign.
    contacts : array of shape (D,)
        How much of its height a feature has where another, or the domain's edge, cuts it off.
    """

    labels: Integers
    frames: Floats
    directions: Floats
    contacts: Floats


def separate_features(snapshots: NormalisedSnapshots, points: Floats) -> list[Detections] | None:
    """Each snapshot's features; None unless there are usually a few. `points` are in the user's units."""
    neighbours, on_edge = _graph(snapshots, points)

    def labels(departure: Floats) -> Integers:
        heights = np.linalg.norm(departure, axis=1)
        noise = 4 * np.median(heights)
        nodes = np.flatnonzero(heights > max(_FAINTEST_NODE, min(noise, _TAIL * heights.max())))
        order = nodes[np.argsort(-heights[nodes], kind="stable")]
        return _watershed(departure, heights, order, neighbours, max(_FAINTEST_PEAK, min(noise, _TAIL)))

    trial = snapshots.departures[drawn_rows(len(snapshots.params), _TRIAL_SNAPSHOTS)]
    counts = [labels(departure).max() + 1 for departure in trial]
    if np.median(counts) < 1.5 or max(counts) > MOST_FEATURES:
        return None
    found = []
    for departure in snapshots.departures:
        owners = labels(departure)
        nodes = np.flatnonzero(owners >= 0)
        around = owners[neighbours[nodes]]
        cut = on_edge[nodes] | ((around >= 0) & (around != owners[nodes, None])).any(axis=1)
        found.append(_measure(snapshots, departure, owners, nodes[cut]))
    return found


def _graph(snapshots: NormalisedSnapshots, points: Floats) -> tuple[Integers, Booleans]:
    """Each node's neighbours (n, k), and whether it lies on a face of the domain's box."""
    points, places = points[:, snapshots.axes], snapshots.points
    period = snapshots.periods * snapshots.lengths
    ranks = np.column_stack([np.unique(axis, return_inverse=True)[1] for axis in points.T])
    sizes = ranks.max(axis=0) + 1.0
    # On a lattice, or a sample of one, indices find the neighbours however stretched the cells are.
    if sizes.prod() < len(points) ** 1.5:
        points, period = ranks.astype(np.float64), sizes * (period > 0)
    cloud = Cloud(points, tuple(period) if period.any() else None)
    count = min(_NEIGHBOURS[snapshots.ndim], len(points) - 1)
    neighbours = cloud.tree.query(cloud.points, range(2, count + 2))[1]
    reach = abs(places[neighbours] - places[:, None]).mean(axis=1)
    on_edge = (snapshots.box[:, 1] - abs(places) < reach / 2)[:, snapshots.periods == 0].any(axis=1)
    return neighbours, on_edge


@kernel
def _watershed(
    values: Floats, heights: Floats, order: Integers, neighbours: Integers, faintest: float
) -> Integers:
    """Labels (n,) for the nodes in `order` of falling height, highest peak first; -1 for the others."""
    # Each node points to a higher one of its feature, and a peak to itself.
    parents = np.full(len(heights), -1, dtype=np.int32)
    for node in order:
        parents[node], steepest = node, heights[node]
        for other in neighbours[node]:
            if parents[other] < 0 or _dot(values, node, other) <= 0:
                continue
            ours, theirs = _peak(parents, node), _peak(parents, other)
            low, high = (ours, theirs) if ours == node or heights[ours] < heights[theirs] else (theirs, ours)
            if heights[node] > min(_SHALLOW_SADDLE * heights[low], heights[low] - faintest):
                parents[low] = high
            elif heights[other] > steepest:
                parents[node] = theirs
            steepest = max(steepest, heights[other])
    labels, count = np.full(len(heights), -1, dtype=np.int32), 0
    for node in order:
        if parents[node] == node and heights[node] > faintest:
            labels[node], count = count, count + 1
    for node in order:
        labels[node] = labels[_peak(parents, node)]
    return labels


@step
def _dot(values: Floats, first: int, second: int) -> float:
    total = 0.0
    for component in range(values.shape[1]):
        total += values[first, component] * values[second, component]
    return total


@step
def _peak(parents: Integers, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def _measure(
    snapshots: NormalisedSnapshots, departure: Floats, owners: Integers, cut: Integers
) -> Detections:
    """The features that `owners` labels, which are cut off at the nodes `cut`."""
    heights, count = np.linalg.norm(departure, axis=1), min(owners.max() + 1, 2 * MOST_FEATURES)
    frames, directions = np.empty((count, 2 * snapshots.ndim + 1)), np.empty((count, departure.shape[1]))
    contacts = np.empty(count)
    for label in range(count):
        nodes = np.flatnonzero(owners == label)
        peak = heights[nodes].max()
        nodes = nodes[heights[nodes] > _TAIL * peak]
        volumes = snapshots.volumes[nodes]
        masses = (heights[nodes] - _TAIL * peak) * volumes
        frames[label] = frame_of(snapshots.points[nodes], volumes, masses, snapshots.periods)
        directions[label] = masses / heights[nodes] @ departure[nodes] / masses.sum()
        contacts[label] = heights[cut[owners[cut] == label]].max(initial=0) / peak
    return Detections(owners, frames, directions, contacts)
