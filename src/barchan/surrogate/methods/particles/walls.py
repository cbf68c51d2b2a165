"""Finding the nodes that walls shield from the features, so that no particle shows through."""

import numpy as np
from scipy.spatial import KDTree

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import held_out_masks

# As shares of a snapshot's largest departure from its background: a feature touches a node above the
# first, and is there at full strength above the second.
_TRACE, _STRONG = 1e-4, 0.03


def reachable_nodes(snapshots: Snapshots) -> Integers | None:
    """The nodes that are not behind a wall; None if the snapshots show no wall.

    In the open, the features' reach fades out. At a wall it ends at a gap in the mesh, or at full strength.
    Walls are believed only if those found without some runs are never crossed in these runs.
    """
    strengths = np.array(
        [_strength(field, level) for field, level in zip(snapshots.values, snapshots.levels, strict=True)]
    )
    points = snapshots.domain.points
    faint, strong = np.count_nonzero(strengths > _TRACE), np.count_nonzero(strengths > _STRONG)
    fades = bool(faint > 1.5 * strong)
    shielded = _shielded(points, strengths.max(axis=0), fades)
    if not shielded.any():
        return None
    for mask in held_out_masks(snapshots.runs):
        foretold = _shielded(points, strengths[~mask].max(axis=0), fades)
        if (strengths[mask].max(axis=0)[foretold] > _STRONG).any():
            return None
    return np.flatnonzero(~shielded)


def _strength(field: Floats, level: Floats) -> Floats:
    departure = abs(field - level).max(axis=1)
    return (departure / (departure.max() or 1.0)).astype(np.float32)


def _shielded(points: Floats, strength: Floats, fades: bool) -> Booleans:
    """The untouched nodes whose nearest touched node stands at a wall."""
    shielded = np.zeros(len(points), dtype=bool)
    touched, untouched = np.flatnonzero(strength > _TRACE), np.flatnonzero(strength <= _TRACE)
    if len(untouched) == 0 or len(touched) < 2 * points.shape[1]:
        return shielded
    inside = KDTree(points[touched], balanced_tree=False)
    distances, nearest = inside.query(points[untouched])
    edge, owner = np.unique(nearest, return_inverse=True)
    clearance = np.full(len(edge), np.inf)
    np.minimum.at(clearance, owner, distances)
    gap = clearance > 1.5 * inside.query(points[touched[edge]], [2 * points.shape[1]])[0][:, 0]
    struck = (strength[touched[edge]] > _STRONG) & (gap | fades)
    if struck.any():
        shielded[untouched] = (gap | struck)[owner]
    return shielded
