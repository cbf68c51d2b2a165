"""Solids that move over a fixed domain, where a field is NaN: filling them in, and predicting them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from barchan.geometry import Domain, Grid, Mesh
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.storage import stored
from barchan.surrogate.parameters import find_runs
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.shapes.unexplained import warn_if_unexplained
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import FITTED, Fold

# Only the zero level matters, so a node counts less once no boundary comes within this many cells of it.
_BAND = 3.0
# No node is put nearer to the wall than this many cells, so that a fit keeps it on its side.
_MARGIN = 0.1

# Fits snapshots as a field's would be, and gives the model, its folds and the sample that they are on.
Fitter = Callable[[Snapshots], tuple[OnlineModel, list[Fold], Snapshots]]


@stored("level_set", "mean nodes model error")
@dataclass(frozen=True, eq=False)
class LevelSet:
    """The distance to a solid in cells, negative inside: `model` at the `nodes`, elsewhere `mean` (n,).

    `error` is its root mean square error at the boundary on held-out runs, in cells.
    """

    mean: Floats
    nodes: Integers
    model: OnlineModel
    error: float

    @classmethod
    def fit(cls, domain: Domain, unit: Floats, solid: Booleans, fitter: Fitter) -> "LevelSet":
        """From the masks (P, n) at distinct parameters `unit` (P, Q)."""
        distances = np.array([_signed_distances(domain, mask) for mask in solid], np.float32)
        nodes = np.flatnonzero(np.ptp(distances, axis=0))
        band = Mesh.of_nodes(domain, nodes, 1 + np.square(abs(distances[:, nodes]).min(axis=0) / _BAND))
        snapshots = Snapshots(unit, distances[:, nodes, None], band, find_runs(unit), np.arange(len(unit)))
        model, folds, sample = fitter(snapshots)
        return cls(distances.mean(axis=0), nodes, model, _held_out_error(folds, sample))

    def __call__(self, params: Floats, nodes: Integers | None = None) -> Floats:
        """The distances (M, n) at `params` (M, Q) of the unit cube, at all nodes or at some."""
        if nodes is None:
            distances = np.tile(self.mean, (len(params), 1))
            distances[:, self.nodes] = self.model(params)[..., 0]
            return distances
        distances, varies = np.tile(self.mean[nodes], (len(params), 1)), np.isin(nodes, self.nodes)
        if varies.any():
            distances[:, varies] = self.model.at(np.searchsorted(self.nodes, nodes[varies]))(params)[..., 0]
        return distances

    def formula(self, point: Floats) -> Floats:
        """The distances (n,) at one `point` (Q,), for export."""
        places = np.arange(len(self.mean))
        places[self.nodes] = len(places) + np.arange(len(self.nodes))
        return np.concatenate([self.mean, self.model.formula(point)[:, 0]])[places]


def _held_out_error(folds: list[Fold], sample: Snapshots) -> float:
    mean, rows, misses, spreads = sample.values.mean(axis=0), [], [], []
    for fold in folds:
        for row in fold.split.rows[fold.split.kinds != FITTED]:
            true = sample.values[row]
            if (wall := abs(true) < 1).any():
                rows.append(row)
                misses.append(np.square(fold.model(sample.params[[row]])[0] - true)[wall].mean())
                spreads.append(np.square(mean - true)[wall].mean())
    if not rows:
        return np.nan
    warn_if_unexplained(np.sqrt(misses), np.sqrt(np.mean(spreads)), np.array(rows))
    return float(np.sqrt(np.mean(misses)))


def _nearest_outside(domain: Domain, mask: Booleans) -> tuple[Floats, Integers]:
    """For each node in `mask`, the distance in cells to the nearest that is not, and which that is."""
    from scipy.ndimage import distance_transform_edt
    from scipy.spatial import KDTree

    if isinstance(domain, Grid):
        distances, index = distance_transform_edt(mask.reshape(domain.shape), return_indices=True)
        return distances.ravel()[mask], np.ravel_multi_index(tuple(index), domain.shape).ravel()[mask]
    assert isinstance(domain, Mesh)
    distances, nearest = KDTree(domain.points[~mask]).query(domain.points[mask])
    nearest = np.flatnonzero(~mask)[nearest]
    return distances / domain.spacing[nearest], nearest


def _signed_distances(domain: Domain, solid: Booleans) -> Floats:
    """The wall lies halfway between a solid node and its neighbour."""
    from scipy.ndimage import gaussian_filter

    # Where a run has no solid, it is taken to have shrunk to nothing, just out of reach.
    distances = np.full(len(solid), _BAND)
    if solid.any():
        distances[solid] = 0.5 - _nearest_outside(domain, solid)[0]
        distances[~solid] = _nearest_outside(domain, ~solid)[0] - 0.5
    if isinstance(domain, Grid):
        # Smoothing takes the steps out of a sloping wall, but must leave each node on its side.
        smooth = gaussian_filter(distances.reshape(domain.shape), 1.0, mode="nearest").ravel()
        distances = np.where(solid, np.minimum(smooth, -_MARGIN), np.maximum(smooth, _MARGIN))
    return distances


def filled(domain: Domain, values: Floats, solid: Booleans) -> Floats:
    """The snapshots (P, n, C), with the nearest values carried into their `solid` nodes (P, n)."""
    values = values.copy()
    for snapshot, mask in zip(values, solid, strict=True):
        snapshot[mask] = snapshot[_nearest_outside(domain, mask)[1]]
    return values
