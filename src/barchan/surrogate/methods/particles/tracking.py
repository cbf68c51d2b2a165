"""Matching features across snapshots so that their paths are smooth in the parameters, not short.

The shortest matching, which is optimal transport's, swaps features that pass each other. This is multiple
hypothesis tracking instead: a search proposes tracks, and an integer program picks the best that share
no detection. The matching is unbalanced, so features may be born, fade, merge and leave.
"""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.surrogate.methods.particles.hypotheses import (
    APPEARANCE,
    Hypotheses,
    Sightings,
    posterior_means,
    search,
)
from barchan.surrogate.methods.particles.kernel_bank import CONSTANT_NOISES, Bank, kernel_bank
from barchan.surrogate.methods.particles.priors import within_seen
from barchan.surrogate.methods.particles.segmentation import Detections

# The hypotheses kept for each track, times the snapshots: few runs leave many matchings open, and many few.
_BEAM, _NARROWEST_BEAM = 1200, 6
# When the leftover detections yield no more, up to this many of the weakest tracks give theirs back.
_RELEASED = 2
_MOST_SEARCHES = 12
# In nats, the least that a track must gain to be believed, and a search to be followed by another.
_LEAST_GAIN = 3.0
# Fewer detections fit any smooth path.
_SHORTEST = 3
# How far a detection's appearance is off: at best, and for each unit of its contact.
_SHAPE_ERROR, _CONTACT_ERROR = 0.005, 0.15
# Appearances that are off by more than this are replaced by what the track's other detections predict.
_BLURRED = 0.02
# The chances that a detection belongs to no track, and that a feature is merged with another.
_CLUTTER, _MERGING = 0.2, 0.2
# This many detections estimate the density of all.
_REFERENCES = 200


class Track(NamedTuple):
    """One feature in P snapshots.

    Attributes
    ----------
    picks : array of shape (P,)
        The detection that it has to itself in each snapshot, or -1.
    hosts : array of shape (P,)
        That detection, or the one that it is merged in, or -1.
    frames : array of shape (P, 2 d + 1)
        Unwrapped round periodic axes, and regressed where it is not seen clearly.
    """

    picks: Integers
    hosts: Integers
    frames: Floats


class _Units(NamedTuple):
    """Between frames and descriptors of order one: centres, log spreads and the root of the height.

    The root, as in the Hellinger distance, stays smooth where a feature fades to nothing.
    """

    extent: Floats
    log_spread: Floats
    log_height: float

    @classmethod
    def of(cls, frames: Floats) -> "_Units":
        centres, log_spreads = np.hsplit(frames[:, :-1], 2)
        typical = np.median(log_spreads, axis=0)
        # Features that hardly move must not have their jitter magnified.
        extent = np.maximum(np.ptp(centres, axis=0), 10 * np.exp(typical))
        return cls(extent, typical, np.max(frames[:, -1] - log_spreads.sum(axis=1)))

    def descriptors(self, frames: Floats) -> Floats:
        centres, log_spreads = np.hsplit(frames[:, :-1], 2)
        roots = np.exp((frames[:, -1] - log_spreads.sum(axis=1) - self.log_height) / 2)
        return np.column_stack([centres / self.extent, log_spreads - self.log_spread, roots])

    def frames(self, descriptors: Floats) -> Floats:
        centres, log_spreads, rest = np.hsplit(descriptors, [len(self.extent), 2 * len(self.extent)])
        log_spreads = log_spreads + self.log_spread
        log_heights = 2 * np.log(np.maximum(rest[:, 0], 1e-9)) + self.log_height
        return np.column_stack([centres * self.extent, log_spreads, log_heights + log_spreads.sum(axis=1)])


def find_tracks(params: Floats, detections: list[Detections], periods: Floats) -> list[Track]:
    """The features that the detections show, the most often seen first."""
    if sum(len(each.frames) > 0 for each in detections) < _SHORTEST:
        return []
    units, bank = _Units.of(np.vstack([each.frames for each in detections])), kernel_bank(params)
    best = _best_hypotheses(params, bank, _sightings(detections, units), periods / units.extent)
    ndim = len(periods)
    trusted = best.variances < [1e-12, _BLURRED**2]
    trusted = trusted.repeat([ndim, best.descriptors.shape[2] - ndim], axis=2)
    paths = np.where(trusted, best.descriptors, posterior_means(params, bank, best, ndim))
    tracks = [
        Track(picks, hosts, within_seen(units.frames(path), picks >= 0))
        for picks, hosts, path in zip(best.picks, best.detections, paths, strict=True)
    ]
    return sorted(tracks, key=lambda track: np.count_nonzero(track.picks < 0))


def _best_hypotheses(params: Floats, bank: Bank, sightings: list[Sightings], periods: Floats) -> Hypotheses:
    """Search among all detections, then among those left over, and then anew for the weakest track too."""
    width, unused = max(_BEAM // len(params), _NARROWEST_BEAM), np.ones(len(params), dtype=bool)
    pool: list[Hypotheses] = []

    def improved(offered: list[Sightings]) -> Hypotheses:
        # Start where the most features are seen clearly, and else near the middle of the runs.
        clear = np.array([np.sum(1 / (1 + each.variances[:, APPEARANCE] / _BLURRED)) for each in offered])
        if not pool or (np.count_nonzero(clear) >= _SHORTEST and (clear * unused).any()):
            root = int(np.argmax(clear * unused * (1 - 0.1 * np.square(params - 0.5).mean(axis=1))))
            unused[root] = False
            pool.append(search(params, bank, offered, periods, root, width))
        return _pack(Hypotheses._make(map(np.concatenate, zip(*pool, strict=True))))

    best, stalls = improved(sightings), 0
    for _ in range(_MOST_SEARCHES):
        settled = best.detections[np.argsort(best.gains)[stalls:]]
        before, best = best, improved(list(map(_unclaimed, sightings, settled.T)))
        stalls = 0 if best.gains.sum() > before.gains.sum() + _LEAST_GAIN else stalls + 1
        if stalls > _RELEASED:
            break
    return best


def _sightings(detections: list[Detections], units: _Units) -> list[Sightings]:
    """Each detection twice: as one feature, and as the place of a feature that is merged in it."""
    frames, directions, contacts = map(np.concatenate, zip(*(each[1:] for each in detections), strict=True))
    descriptors, ndim = units.descriptors(frames), len(units.extent)
    blurs = np.square(_CONTACT_ERROR * contacts) + _SHAPE_ERROR**2
    prices = _log_densities(descriptors[:, ndim:], blurs) + _log_densities(directions, blurs)
    spreads = np.square(np.exp(frames[:, ndim:-1]) / units.extent).mean(axis=1)
    counts = [len(each.frames) for each in detections]
    both = Sightings(
        np.tile(np.concatenate([np.arange(count) for count in counts]), 2),
        np.tile(np.hstack([descriptors, directions]), (2, 1)),
        np.column_stack([np.append(0 * spreads, spreads), np.append(blurs, np.inf * blurs)]),
        np.append(prices + np.log(_CLUTTER), np.full(len(prices), -np.log(_MERGING))),
    )
    rows = np.split(np.arange(len(frames)), np.cumsum(counts[:-1]))
    return [both.take(np.append(each, each + len(frames))) for each in rows]


def _log_densities(descriptors: Floats, variances: Floats) -> Floats:
    """(D,) the log density of each of `descriptors` (D, A) among the others, and at least 0.

    Where all features look alike, a likeness then earns a track nothing, and its path alone decides.
    """
    others = np.arange(0, len(variances), -(-len(variances) // _REFERENCES))
    squares = np.square(descriptors[:, None] - descriptors[others]).sum(axis=2)
    squares[others, np.arange(len(others))] = np.inf
    spreads = variances[:, None] + variances[others] + 2 * np.square(CONSTANT_NOISES)[:, None, None]
    densities = np.exp(-squares / (2 * spreads)) / (2 * np.pi * spreads) ** (descriptors.shape[1] / 2)
    return np.log1p(densities.mean(axis=2).max(axis=0))


def _unclaimed(sightings: Sightings, claimed: Integers) -> Sightings:
    merged = sightings.variances[:, APPEARANCE] == np.inf
    return sightings.take(np.flatnonzero(merged | ~np.isin(sightings.detections, claimed)))


def _pack(pool: Hypotheses) -> Hypotheses:
    """The hypotheses of the greatest total gain among which no detection is picked twice."""
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import coo_array

    pool = pool.take(
        np.flatnonzero((pool.gains > _LEAST_GAIN) & ((pool.picks >= 0).sum(axis=1) >= _SHORTEST))
    )
    if not len(pool.gains):
        return pool
    picks = pool.picks
    tracks, rows = np.nonzero(picks >= 0)
    claims = coo_array((np.ones(len(rows)), (picks[tracks, rows] * picks.shape[1] + rows, tracks)))
    # A limit on nodes, unlike one on time, gives the same answer on every machine.
    options = {"node_limit": 50, "presolve": False}
    result = milp(
        -pool.gains, integrality=1, bounds=(0, 1), constraints=LinearConstraint(claims, ub=1), options=options
    )
    return pool.take(np.flatnonzero(result.x > 0.5))
