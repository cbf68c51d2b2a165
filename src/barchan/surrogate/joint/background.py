"""What stays put while features move: a level, a level for each snapshot, or a scaled standing pattern."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.surrogate.snapshots import Snapshots

# A richer background must cut what is left for the particles to this share.
_WORTHWHILE = 0.5
_REWEIGHTINGS = 12


class Background(NamedTuple):
    """The constant `level` (C,), whether there is more to it, and the snapshots' `departures` (P, n, C)."""

    level: Floats
    varies: bool
    departures: Floats


def find_background(snapshots: Snapshots) -> Background:
    """The simplest background that leaves little else, in the L1 norm, which favours local features."""
    values, volumes = snapshots.values.astype(np.float64), snapshots.domain.volumes
    level = snapshots.level
    levelled = values - snapshots.levels[:, None]
    pattern = np.median(levelled, axis=0)
    patterned = np.array([_less_pattern(field, pattern, volumes) for field in levelled])
    best = Background(level, False, values - level)
    for departures in (levelled, patterned):
        if (volumes @ abs(departures)).sum() < _WORTHWHILE * (volumes @ abs(best.departures)).sum():
            best = Background(level, True, departures)
    return best


def _less_pattern(field: Floats, pattern: Floats, volumes: Floats) -> Floats:
    """A field (n, C) less a level and the multiple of `pattern` that fit it with least absolute error."""
    size = np.ptp(pattern) or 1.0
    terms = np.column_stack([pattern.ravel() / size, np.tile(np.eye(field.shape[1]), (len(field), 1))])
    shares = np.repeat(volumes, field.shape[1])
    rest, floor = (field - pattern).ravel(), 1e-6 * (np.ptp(field) or 1.0)
    for _ in range(_REWEIGHTINGS):
        weighted = terms.T * (shares / np.maximum(abs(rest), floor))
        rest = rest - terms @ np.linalg.lstsq(weighted @ terms, weighted @ rest)[0]
        floor = max(np.median(abs(rest)), 1e-9 * floor)
    return rest.reshape(field.shape)
