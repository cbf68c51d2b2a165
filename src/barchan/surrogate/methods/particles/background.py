"""What stays put while features move: a level, a level for each snapshot, or scaled standing patterns."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.surrogate.snapshots import Snapshots

# A richer background must cut what is left for the particles to this share.
_WORTHWHILE = 0.5
# The steps of each L1 fit, the rounds of fitting for each pattern, and the nodes that those fits use.
_REWEIGHTINGS, _ROUNDS, _NODES = 8, 4, 500
# As a share of the features' range, a background that is this flat is gone.
_FLAT = 2e-3
# Features are small if most nodes stay within this share of their range.
_COMPACT = 0.05
# They have one sign if their sum is this share of the sum of their magnitudes.
_ONE_SIDED = 0.4
_ENVELOPE_STEPS = 8
# Each standing pattern takes this many snapshots to tell from the features that pass over it.
_SNAPSHOTS_A_PATTERN, _MOST_PATTERNS = 4, 3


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
    for departures in (levelled, _less_patterns(levelled, volumes)):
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


def _less_patterns(values: Floats, volumes: Floats) -> Floats:
    """The snapshots less a level and multiples of as many patterns as each halve the typical value left."""
    patterns = [np.median(values, axis=0)]
    before, (rest, factors) = values, _fit_patterns(values, volumes, patterns)
    for _ in range(1, min(len(values) // _SNAPSHOTS_A_PATTERN, _MOST_PATTERNS)):
        if not _halves(rest, before) or np.median(abs(rest)) < _FLAT * np.ptp(rest):
            break
        patterns.append(rest[np.median(abs(rest), axis=(1, 2)).argmax()])
        before, richer = rest, _fit_patterns(values, volumes, patterns)
        if _halves(richer[0], rest):
            rest, factors = richer
    return _less_envelope(rest, factors)


def _less_envelope(rest: Floats, factors: Floats) -> Floats:
    """Where small features of one sign linger, a median takes them for background; an envelope does not."""
    sign, noise = np.sign(rest.sum()), 5 * np.median(abs(rest)) + _FLAT * np.ptp(rest)
    if noise > _COMPACT * np.ptp(rest) or abs(rest.sum()) < _ONE_SIDED * abs(rest).sum():
        return rest
    columns, products = sign * rest.reshape(len(rest), -1), factors[:, :, None] * factors[:, None]
    for _ in range(_ENVELOPE_STEPS):
        undershot = np.flatnonzero(columns.min(axis=0) < -noise)
        weights = np.where(columns[:, undershot] > noise, 1e-4, 1.0)
        moments = (weights * columns[:, undershot]).T @ factors
        change = np.linalg.pinv(np.tensordot(weights.T, products, 1), hermitian=True) @ moments[..., None]
        columns[:, undershot] -= factors @ change[..., 0].T
    return sign * columns.reshape(rest.shape)


def _halves(rest: Floats, before: Floats) -> bool:
    return bool(np.median(abs(rest)) < _WORTHWHILE * np.median(abs(before)))


def _fit_patterns(values: Floats, volumes: Floats, patterns: list[Floats]) -> tuple[Floats, Floats]:
    """Fit `patterns` (n, C) and their multiples (P, r) in turn; return the rest and the multiples."""
    _, nodes, components = values.shape
    some = slice(None, None, max(nodes // _NODES, 1) | 1)
    levels = np.broadcast_to(np.eye(components), (nodes, components, components))
    for _ in range(_ROUNDS * len(patterns)):
        patterns[:] = [pattern / (np.ptp(pattern) or 1.0) for pattern in patterns]
        terms = np.dstack([*patterns, levels])
        factors = _least_absolute(terms[some], values[:, some], volumes[some])
        rest = values - (factors @ terms.reshape(-1, terms.shape[2]).T).reshape(values.shape)
        for index, factor in enumerate(factors.T[: len(patterns)]):
            strong = abs(factor) > 0.2 * abs(factor).max()
            if strong.any():
                change = np.median(rest[strong] / factor[strong, None, None], axis=0)
                patterns[index], rest = patterns[index] + change, rest - factor[:, None, None] * change
    return rest, factors[:, : len(patterns)]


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
