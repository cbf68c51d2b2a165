"""What stays put while features move: a level, a level for each snapshot, or a scaled standing pattern."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.surrogate.snapshots import Snapshots

# A richer background must cut what is left for the particles to this share.
_WORTHWHILE = 0.5
_REWEIGHTINGS = 8
_ROUNDS = 4
_NODES = 500


class Background(NamedTuple):
    """The constant `level` (C,), whether there is more to it, and the snapshots' `departures` (P, n, C)."""

    level: Floats
    varies: bool
    departures: Floats


def find_backgrounds(snapshots: Snapshots) -> list[Background]:
    """A constant level, and each richer background that leaves far less in the L1 norm.

    Only validation can choose between them: a travelling front also looks like a pattern with little left.
    """
    values, volumes = snapshots.values.astype(np.float64), snapshots.domain.volumes
    levelled = values - _ambient(snapshots)[:, None]
    found = [Background(snapshots.level, False, values - snapshots.level)]
    for departures in (levelled, _less_pattern(levelled, volumes)):
        if (volumes @ abs(departures)).sum() < _WORTHWHILE * (volumes @ abs(found[-1].departures)).sum():
            found.append(Background(snapshots.level, True, departures))
    return found


def _ambient(snapshots: Snapshots) -> Floats:
    """(P, C) each snapshot's most common value. If that jumps across a front, its least or its greatest."""
    terms = np.column_stack([snapshots.params, np.ones(len(snapshots))])

    def roughness(levels: Floats) -> float:
        return float(np.linalg.norm(levels - terms @ np.linalg.lstsq(terms, levels)[0]))

    best, slack = snapshots.levels, 1e-3 * np.ptp(snapshots.values)
    for levels in (snapshots.values.min(axis=1), snapshots.values.max(axis=1)):
        if roughness(levels) + slack < 0.1 * roughness(best):
            best = levels
    return best


def _less_pattern(values: Floats, volumes: Floats) -> Floats:
    """The snapshots less a level and a multiple of one pattern, found in turn by least absolute error."""
    _, nodes, components = values.shape
    some = slice(None, None, max(nodes // _NODES, 1) | 1)
    pattern, rest = np.median(values, axis=0), values
    for _ in range(_ROUNDS):
        size = np.ptp(pattern) or 1.0
        terms = np.dstack(
            [pattern / size, np.broadcast_to(np.eye(components), (nodes, components, components))]
        )
        factors = _least_absolute(terms[some], values[:, some], volumes[some])
        rest = values - (factors @ terms.reshape(-1, 1 + components).T).reshape(values.shape)
        strong = abs(factors[:, 0]) > 0.1 * size
        if strong.any():
            pattern = pattern + np.median(rest[strong] * (size / factors[strong, :1, None]), axis=0)
    return rest


def _least_absolute(terms: Floats, values: Floats, volumes: Floats) -> Floats:
    """The factors (P, T) on `terms` (n, C, T) that best fit each of `values` (P, n, C) in the L1 norm."""
    design, targets = terms.reshape(-1, terms.shape[2]), values.reshape(len(values), -1)
    weights = shares = np.broadcast_to(np.repeat(volumes / volumes.sum(), terms.shape[1]), targets.shape)
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * weights[:, None]
        factors = (np.linalg.pinv(weighted @ design) @ (weighted @ targets[..., None]))[..., 0]
        misses = abs(targets - factors @ design.T)
        typical = np.median(misses, axis=1, keepdims=True) + 1e-9 * (np.ptp(targets) or 1.0)
        weights = shares / np.maximum(misses / typical, 1)
    return factors
